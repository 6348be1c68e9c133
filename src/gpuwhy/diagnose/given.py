"""Rules for parts that were only named. On a machine or in a log, these faults show as failures of their own."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

from gpuwhy.diagnose.conflicts import Conflict, Outcome
from gpuwhy.diagnose.libraries import same_file_names
from gpuwhy.diagnose.setup import Setup
from gpuwhy.knowledge import cuda
from gpuwhy.knowledge.eras import major_suffices
from gpuwhy.knowledge.releases import Release, find_release
from gpuwhy.knowledge.supply import cudnn_for
from gpuwhy.model.facts import Fact, Kind, Origin
from gpuwhy.model.version import parse, satisfies, short


def judge(setup: Setup) -> Iterator[Outcome]:
    named = [
        (fact, release)
        for fact in _given(setup, Kind.PACKAGE)
        if (release := find_release(fact.subject, fact.value, setup.os or "linux"))
    ]
    for fact, release in named:
        yield from _python(setup, fact, release)
        yield from _toolkit_range(setup, release)
        yield from _variant(setup, fact, release)
    yield from _two_cupys(setup)
    yield from _clashing_pins(setup)
    yield from _cudnn_for_toolkit(setup)
    yield from _driver_for_gpu(setup)


def span(clauses: str) -> str:
    """Clauses in words: `>=11.2,<12` is `11.2 or a later 11.x`, and `>=3.7,<=3.9` is `3.7 to 3.9`."""
    bounds = {clause.rstrip("0123456789.*"): clause.lstrip("<>=!") for clause in clauses.split(",")}
    gaps = [clause[2:] for clause in clauses.split(",") if clause.startswith("!=")]
    if exact := bounds.get("=="):
        return exact if "." in exact else f"{exact}.x"
    first, last = bounds.get(">=", ""), bounds.get("<=", "")
    if first and last:
        return (first if first == last else f"{first} to {last}") + (f" (not {', '.join(gaps)})" if gaps else "")
    if first and bounds.get("<") == str(parse(first)[0] + 1):
        return f"{first} or a later {short(first, 1)}.x"
    return f"{first} or later" if first and len(bounds) == 1 else clauses


def first_driver(capability: str, os: str) -> str:
    """The oldest driver branch that knows a GPU: the one that came with its first toolkit. Empty if not recorded."""
    record = cuda.capability_record(capability)
    return short((record and cuda.full_driver(record.first, os)) or "", 1)


def _given(setup: Setup, kind: Kind) -> list[Fact]:
    return [fact for fact in setup.all(kind) if fact.origin is Origin.GIVEN]


def _python(setup: Setup, package: Fact, release: Release) -> Iterator[Outcome]:
    python = setup.one(Kind.PYTHON)
    if python and not satisfies(python.value, release.python):
        yield Conflict(
            "python-unsupported",
            f"{release.package} {package.value} has no build for Python {short(python.value)}",
            f"It has builds for Python {span(release.python)}.",
            (package, python),
            data={"package": release.package, "python": python.value, "pythons": release.python},
            alone=True,
        )


def _toolkit_range(setup: Setup, release: Release) -> Iterator[Outcome]:
    """Within a major the runtime keeps its name, but other libraries don't, and a build may need a later minor."""
    for build in setup.builds:
        for toolkit in _given(setup, Kind.CUDA) if build.package == release.package and not build.bundled else ():
            if same_file_names(build.cuda, toolkit.value) and not satisfies(toolkit.value, release.toolkits):
                yield Conflict(
                    "library-wrong-version",
                    f"{build} needs CUDA {span(release.toolkits)}, and {short(toolkit.value)} is installed",
                    "The other releases of that major name some libraries differently, or lack what it calls.",
                    (build.fact, toolkit),
                    "cusolver" if build.package.startswith("tensorflow") else "cudart",
                    {"package": build.package, "cuda": build.cuda, "installed": toolkit.value},
                    alone=True,
                )


def _variant(setup: Setup, package: Fact, release: Release) -> Iterator[Outcome]:
    """torchvision and torchaudio refuse a torch that was built with another CUDA."""
    for build in setup.builds:
        if not (release.variant and build.package in release.pins and build.cuda not in ("", "none")):
            continue
        own = "" if release.variant == "cpu" else f"{release.variant[2:-1]}.{release.variant[-1]}"
        parts = 1 if major_suffices(release) else 2
        if short(own, parts) != short(build.cuda, parts) and satisfies(build.version, release.pins[build.package]):
            kind = f"built with CUDA {own}" if own else "a CPU build"
            yield Conflict(
                "package-mismatch",
                f"{release.package} {package.value} is {kind}, and {build} is built with CUDA {short(build.cuda)}",
                "Both must come from the same index.",
                (package, build.fact),
                data={"package": release.package, "needs": build.package},
                alone=True,
            )


def _two_cupys(setup: Setup) -> Iterator[Outcome]:
    cupys = [fact for fact in _given(setup, Kind.PACKAGE) if fact.subject.startswith("cupy-cuda")]
    if len(cupys) > 1:
        summary = f"{cupys[0].subject} and {cupys[1].subject} overwrite each other"
        detail = "An environment can hold only one CuPy."
        yield Conflict("package-mismatch", summary, detail, tuple(cupys[:2]), alone=True)


def _clashing_pins(setup: Setup) -> Iterator[Outcome]:
    """Two packages that ask for different releases of a third, which was not named."""
    by_package: dict[str, list[Fact]] = {}
    for pin in _given(setup, Kind.REQUIREMENT):
        by_package.setdefault(pin.get("package"), []).append(pin)
    for name, pins in by_package.items():
        for one, other in combinations(pins, 2) if not setup.package(name) else ():
            if one.subject != other.subject and (
                _excludes(one.value, other.value) or _excludes(other.value, one.value)
            ):
                yield Conflict(
                    "package-mismatch",
                    f"{one.subject} needs {name}{one.value}, and {other.subject} needs {name}{other.value}",
                    facts=(one, other),
                    data={"package": one.subject, "needs": name, "clauses": one.value},
                    alone=True,
                )


def _excludes(pin: str, clauses: str) -> bool:
    return pin.startswith("==") and not satisfies(pin, clauses)


def _cudnn_for_toolkit(setup: Setup) -> Iterator[Outcome]:
    if any(build.cudnn for build in setup.builds):
        return  # The build says more: which of the two is wrong.
    for toolkit in _given(setup, Kind.CUDA):
        for cudnn in _given(setup, Kind.CUDNN):
            if (exist := cudnn_for(toolkit.value)) and not satisfies(cudnn.value, exist):
                yield Conflict(
                    "cudnn-version-mismatch",
                    f"There is no cuDNN {cudnn.value} for CUDA {short(toolkit.value)}",
                    f"NVIDIA built cuDNN {span(exist)} for it.",
                    (cudnn, toolkit),
                    "cudnn",
                    {"cudnn": cudnn.value, "cuda": toolkit.value},
                    alone=True,
                )


def _driver_for_gpu(setup: Setup) -> Iterator[Outcome]:
    driver = setup.driver
    for gpu in setup.gpus if driver and driver.origin is Origin.GIVEN else ():
        branch = first_driver(gpu.capability, setup.driver_os)
        if driver and branch and parse(driver.value)[0] < int(branch):
            yield Conflict(
                "driver-too-old",
                f"Driver {driver.value} is older than {gpu}",
                f"That GPU needs driver {branch} or later.",
                (driver, gpu.fact),
                data={"floor": branch, "capability": gpu.capability},
                alone=True,
            )
