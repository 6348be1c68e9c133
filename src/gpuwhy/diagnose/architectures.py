"""Reads errors that name a GPU architecture: is the GPU too new, too old, or not the one named at all?"""

from __future__ import annotations

from gpuwhy.diagnose.reading import Reading
from gpuwhy.diagnose.setup import Gpu, Setup
from gpuwhy.knowledge import cuda
from gpuwhy.model.version import compare, parse, short

_LONG_DROPPED = (5,)  # No toolkit that lacks a capability below this is still in use for being too old.


def _gpu_of(reading: Reading, setup: Setup) -> Gpu:
    capability = reading.fact.get("capability")
    name = next((gpu.name for gpu in setup.gpus if gpu.capability == capability), "")
    return Gpu(name, capability, reading.fact)


def unsupported(reading: Reading, setup: Setup) -> Reading:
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


def rejected(reading: Reading, setup: Setup) -> Reading:
    """A compiler refused an architecture. Is that this GPU's, or just one in the build's list?"""
    asked, nvcc = reading.fact.get("capability"), setup.nvcc
    record = cuda.capability_record(short(asked))
    toolkit = f"CUDA {short(nvcc.value)}" if nvcc else "This toolkit"
    verdict = cuda.toolkit_targets(nvcc.value, short(asked)) if nvcc else None
    if verdict == "yes" and nvcc and "." in nvcc.value and nvcc.subject != "nvcc" and asked == short(asked):
        says = f"The build uses another nvcc than the CUDA {nvcc.value} that is installed"
        detail = f"That release knows architecture {asked}. Another, often /usr/bin/nvcc, is found first."
        return reading.meaning("toolkit-mismatch", says, detail, nvcc, cuda_needed=nvcc.value)
    dropped = verdict == "too-old" if verdict in ("too-old", "too-new") else _probably_dropped(asked, setup)
    gpus = [gpu for gpu in setup.gpus if gpu.capability == short(asked)]
    if nvcc:
        beyond = "too-old" if dropped else "too-new"
        gpus += [gpu for gpu in setup.gpus if cuda.toolkit_targets(nvcc.value, gpu.capability) == beyond]
    if gpus and dropped:
        detail = f"The last toolkit for it is {record.last}." if record and record.last else ""
        return reading.meaning("gpu-too-old", f"{toolkit} has dropped {gpus[0]}", detail, gpus[0].fact, nvcc)
    if not gpus and (dropped or setup.gpus):
        says = f"{toolkit} {'has dropped' if dropped else 'lacks'} architecture {asked}, which the build asks for"
        return reading.meaning("build-arch-flags", says, "Only the build's list of architectures is at fault.", nvcc)
    detail = f"That needs CUDA {record.first} or later." if record else ""
    if gpus:
        says = f"The compiler in use is too old for {gpus[0]}"
        return reading.meaning("gpu-too-new", says, detail, gpus[0].fact, nvcc)
    says = f"The compiler in use is too old for architecture {asked}"
    return reading.but(
        says=says, detail=f"{detail} If that isn't your GPU's, drop it from the build's list.", likely=True
    )


def _probably_dropped(asked: str, setup: Setup) -> bool:
    """With no toolkit named, the driver shows whether one that is too new for this architecture could be in use."""
    record = cuda.capability_record(short(asked))
    if record is None or record.last is None:
        return parse(asked) < _LONG_DROPPED
    return parse(asked) < _LONG_DROPPED or not setup.driver_level or compare(setup.driver_level.value, record.last) > 0
