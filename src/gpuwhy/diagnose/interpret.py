"""Reads each event in its setup. Most mean what their record says; those here depend on other facts."""

from __future__ import annotations

from collections.abc import Callable

from gpuwhy.diagnose import graphs, loading
from gpuwhy.diagnose.libraries import cudnn_need, needs_exact_cudnn
from gpuwhy.diagnose.reading import Reading
from gpuwhy.diagnose.setup import Gpu, Setup
from gpuwhy.knowledge import cuda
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


def _gpu_of(reading: Reading, setup: Setup) -> Gpu:
    capability = reading.fact.get("capability")
    name = next((gpu.name for gpu in setup.gpus if gpu.capability == capability), "")
    return Gpu(name, capability, reading.fact)


def _capability_unsupported(reading: Reading, setup: Setup) -> Reading:
    """The program gave the GPU's capability, and perhaps those that it was built for."""
    gpu = _gpu_of(reading, setup)
    oldest, newest, archs = (reading.fact.get(key) for key in ("oldest", "newest", "archs"))
    if archs or newest:
        support = cuda.arch_support(archs.split() or [oldest, newest], gpu.capability)
        if support == "native" or (newest and support == "gap"):
            return reading.but(
                role="notice", says=f"Code for capability {short(gpu.capability, 1)}.0 runs on {gpu.capability} too."
            )
        too_old = support == "too-old" or (support == "gap" and parse(gpu.capability) < (8,))
    else:
        too_old = bool(oldest) or parse(gpu.capability) < (7, 5)
    built = (
        f"capabilities {', '.join(archs.split())}" if archs else f"capability {oldest} to {newest}" if newest else ""
    )
    detail = f"It was built for {built}." if built else f"It needs capability {oldest} or later." * bool(oldest)
    says = f"This build has no code for {gpu}: the GPU is too {'old' if too_old else 'new'} for it"
    return reading.meaning("gpu-too-old" if too_old else "gpu-too-new", says, detail)


def _arch_rejected(reading: Reading, setup: Setup) -> Reading:
    """A compiler refused an architecture. Is that this GPU's, or just one in the build's list?"""
    asked = reading.fact.get("capability")
    record = cuda.capability_record(short(asked))
    nvcc = setup.nvcc
    toolkit = f"CUDA {short(nvcc.value)}" if nvcc else "This toolkit"
    verdict = nvcc and cuda.toolkit_targets(nvcc.value, short(asked))
    dropped = (
        verdict == "too-old"
        if verdict in ("too-old", "too-new")
        else bool(record and record.last and parse(asked) < (7,))
    )
    gpus = [gpu for gpu in setup.gpus if gpu.capability == short(asked)]
    if nvcc:
        gpus += [
            gpu
            for gpu in setup.gpus
            if cuda.toolkit_targets(nvcc.value, gpu.capability) == ("too-old" if dropped else "too-new")
        ]
    if gpus and dropped:
        detail = f"The last toolkit for it is {record.last}." if record and record.last else ""
        return reading.meaning("gpu-too-old", f"{toolkit} has dropped {gpus[0]}", detail, gpus[0].fact, nvcc)
    if not gpus and (dropped or setup.gpus):
        fate = "has dropped" if dropped else "lacks"
        says = f"{toolkit} {fate} architecture {asked}, which the build asks for"
        return reading.meaning("build-arch-flags", says, "Only the build's list of architectures is at fault.", nvcc)
    detail = f"That needs CUDA {record.first} or later." if record else ""
    if gpus:
        return reading.meaning(
            "gpu-too-new", f"The compiler in use is too old for {gpus[0]}", detail, gpus[0].fact, nvcc
        )
    says = f"The compiler in use is too old for architecture {asked}"
    return reading.but(
        says=says, detail=f"{detail} If that isn't your GPU's, drop it from the build's list.", likely=True
    )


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
    "capability-unsupported": _capability_unsupported,
    "arch-rejected": _arch_rejected,
    "library-not-found": loading.file_not_found,
    "library-unloadable": loading.unloadable,
    "dependency-not-found": loading.dependency_not_found,
    "symbol-missing": loading.symbol_missing,
    "symbol-version-missing": loading.version_missing,
    "no-gpu-kernel": graphs.placement,
    "cannot-colocate": graphs.colocation,
}
