"""Reads each event in its setup. Most mean what their record says; those here depend on other facts."""

from __future__ import annotations

from collections.abc import Callable

from gpuwhy.diagnose import architectures, graphs, loading
from gpuwhy.diagnose.libraries import cudnn_need, needs_exact_cudnn
from gpuwhy.diagnose.reading import Reading
from gpuwhy.diagnose.setup import Setup
from gpuwhy.knowledge.packages import canonical
from gpuwhy.knowledge.releases import find_release
from gpuwhy.knowledge.statuses import status_by_number
from gpuwhy.model.facts import Fact, Kind
from gpuwhy.model.version import compare, parse, satisfies, short


def interpret(fact: Fact, setup: Setup) -> Reading:
    reading = Reading.of(fact)
    rule = _RULES.get(fact.subject)
    return rule(reading, setup) if rule else reading


def _status_number(reading: Reading, setup: Setup) -> Reading:
    api = reading.fact.get("api")
    if api == "cudnn":
        release = (known := setup.one(Kind.CUDNN)) and known.value
    else:
        release = next((runtime.version for runtime in setup.runtimes), None)
    status = status_by_number(api, int(reading.fact.get("number")), release)
    if not status.event:
        return reading.but(role="notice", says=f"{status.label} is no error.")
    return Reading.of(reading.fact, status.event, status=status.label)


def _cudnn_refused(reading: Reading, setup: Setup) -> Reading:
    found, compiled = reading.fact.get("cudnn"), reading.fact.get("cudnn_compiled")
    if not (found and compiled):
        return reading
    build = next((build for build in setup.builds if build.cuda not in ("", "none")), None)
    # Only a build that insists on its own minor refuses a higher one.
    newer = compare(short(found), short(compiled)) > 0
    exact = (newer and parse(found)[0] == parse(compiled)[0]) or bool(
        build and needs_exact_cudnn(build.package, build.version)
    )
    release = next((short(runtime.version) for runtime in setup.runtimes), "")
    return reading.meaning(
        "cudnn-version-mismatch",
        f"cuDNN {found} is too {'new' if newer else 'old'} for this {f'{build} ' if build else ''}build",
        f"It was compiled against {compiled} and needs {cudnn_need(compiled, exact)}"
        + f", built for CUDA {release}" * bool(release)
        + ".",
        package=build.package if build else "",
        cuda=release,
        exact="yes" * exact,
    )


def _no_device(reading: Reading, setup: Setup) -> Reading:
    """On WSL, a Linux driver installed over the Windows one gives the same answer as a hidden GPU."""
    return reading.but(likely=False) if setup.at("wsl") else reading


def _no_wheel(reading: Reading, setup: Setup) -> Reading:
    """pip found nothing. Is that this Python, or an index that it wasn't told about?"""
    package, version = canonical(reading.fact.get("package")), reading.fact.get("version")
    python = setup.one(Kind.PYTHON)
    release = find_release(package, version.partition("+")[0]) if version else None
    if python and release and not satisfies(python.value, release.python):
        says = f"{package} {version} has no build for Python {short(python.value)}"
        return reading.meaning("python-unsupported", says, f"It needs Python {release.python}.", python)
    if "+" in version and not any(fact.get("variants") for fact in setup.all(Kind.EVENT, "no-wheel")):
        return Reading.of(reading.fact, "program-error")
    return reading


_RULES: dict[str, Callable[[Reading, Setup], Reading]] = {
    "status-number": _status_number,
    "no-wheel": _no_wheel,
    "cudnn-refused": _cudnn_refused,
    "capability-unsupported": architectures.unsupported,
    "arch-rejected": architectures.rejected,
    "no-device": _no_device,
    "library-not-found": loading.file_not_found,
    "library-unloadable": loading.unloadable,
    "dependency-not-found": loading.dependency_not_found,
    "symbol-missing": loading.symbol_missing,
    "symbol-version-missing": loading.version_missing,
    "no-gpu-kernel": graphs.placement,
    "cannot-colocate": graphs.colocation,
}
