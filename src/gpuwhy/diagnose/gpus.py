"""Rules about whether a build has code for a GPU."""

from __future__ import annotations

from collections.abc import Iterator

from gpuwhy.diagnose.builds import Build
from gpuwhy.diagnose.conflicts import Conflict, Outcome
from gpuwhy.diagnose.setup import Gpu, Runtime, Setup
from gpuwhy.knowledge import cuda
from gpuwhy.knowledge.gpus import newest_possible
from gpuwhy.model.facts import Kind, Origin
from gpuwhy.model.report import RuledOut
from gpuwhy.model.version import compare, parse, short

_LAST_DROPPED = (7, 0)  # by CUDA 13; before that it was the newest GPU that builds lacked
_NEWEST = (10, 0)  # the generation that most programs in use predate
_RECENT, _AGED = (8, 0), (6, 2)  # No build has dropped a GPU from the first on; most now lack those up to the second.


def judge(setup: Setup) -> Iterator[Outcome]:
    if not setup.gpus:
        yield from _ambiguous_names(setup)
    verdicts = [_without_echoes(setup, list(_judge_gpu(setup, gpu))) for gpu in setup.gpus]
    # A log may name GPUs that played no part, so beside a GPU that works, one that doesn't is no alarm by itself.
    mixed = any(not any(isinstance(o, Conflict) and not o.hint for o in outcomes) for outcomes in verdicts)
    newer = len(setup.gpus) > 1 and any(parse(gpu.capability) > _AGED for gpu in setup.gpus)
    for gpu, outcomes in zip(setup.gpus, verdicts, strict=True):
        for outcome in outcomes:
            if isinstance(outcome, Conflict) and outcome.hint == "gpu-age" and outcome.cause == "gpu-too-old" and newer:
                continue
            if isinstance(outcome, Conflict):
                # On a machine, programs take the first GPU unless told otherwise.
                used = gpu.fact.origin >= Origin.GIVEN or gpu.fact.get("first")
                yield outcome._replace(alone=False) if mixed and not used else outcome
            elif len(verdicts) == 1:
                yield outcome


def _without_echoes(setup: Setup, outcomes: list[Outcome]) -> list[Outcome]:
    """torchvision and its like lack the GPUs that their torch lacks, and are mended with it."""
    companions = {build.package for build in setup.builds if build.fact.get("companion")}
    told = {it.cause for it in outcomes if isinstance(it, Conflict) and it.alone and it.data.get("package") == "torch"}
    return [
        it
        for it in outcomes
        if not (isinstance(it, Conflict) and it.cause in told and it.data.get("package") in companions)
    ]


def _ambiguous_names(setup: Setup) -> Iterator[Outcome]:
    for fact in setup.all(Kind.GPU):
        if (newest := newest_possible(fact.value)) and parse(newest) <= _AGED:
            summary = f"The build has no code for a GPU as old as {fact.value}"
            yield Conflict("gpu-too-old", summary, facts=(fact,), hint="gpu-age")


def _judge_gpu(setup: Setup, gpu: Gpu) -> Iterator[Outcome]:
    with_archs = [build for build in setup.builds if build.archs and build.cuda != "none"]
    for build in with_archs:
        yield from _by_archs(build, gpu)
    for runtime in setup.runtimes:
        yield from _by_toolkit(setup, runtime, gpu, listed=any(str(build) == runtime.owner for build in with_archs))
    yield from _by_cudnn(setup, gpu)
    yield from _by_flags(setup, gpu)
    yield from _by_compiler(setup, gpu)
    data = {"capability": gpu.capability}
    if parse(gpu.capability) >= _NEWEST and not setup.runtimes:
        summary, detail = f"The program's CUDA libraries are older than {gpu}", "Those that it ships must be replaced."
        yield Conflict("gpu-too-new", summary, detail, (gpu.fact,), data=data, hint="gpu-newer-than-libraries")
    if parse(gpu.capability) >= _RECENT:
        summary = f"The build is too old for {gpu}"
        yield Conflict(
            "gpu-too-new", summary, "It has no code for a GPU this recent.", (gpu.fact,), data=data, hint="gpu-age"
        )
    elif parse(gpu.capability) <= (_LAST_DROPPED if _recent_software(setup) else _AGED):
        summary = f"The build has no code for a GPU as old as {gpu}"
        yield Conflict("gpu-too-old", summary, facts=(gpu.fact,), data=data, hint="gpu-age")


def _recent_software(setup: Setup) -> bool:
    python = setup.one(Kind.PYTHON)
    return python is not None and parse(python.value) >= (3, 10)


def _by_archs(build: Build, gpu: Gpu) -> Iterator[Outcome]:
    support = cuda.arch_support(build.archs, gpu.capability)
    # Its libraries may have dropped an old GPU that the build itself still has code for.
    if support == "native" and not build.guessed and parse(gpu.capability) > _AGED:
        yield RuledOut("gpu-too-old", f"{build} has code for {gpu}.")
    if support in ("native", "ptx"):
        return
    if support == "gap":
        support = "too-new" if parse(gpu.capability) >= _RECENT else "too-old"
    listed = ", ".join(dict.fromkeys(arch.removesuffix("+PTX") for arch in sorted(build.archs, key=parse)))
    # A program is built by its user, so where its toolkit knows the GPU, only the flags are at fault.
    by_flags = build.fact.get("native") and build.cuda and cuda.toolkit_targets(build.cuda, gpu.capability) == "yes"
    yield Conflict(
        "build-arch-flags" if by_flags else f"gpu-{support}",
        f"{build} has no code for {gpu}",
        f"It was built for capabilities {listed}.",
        (build.fact, gpu.fact),
        data={"package": build.package, "capability": gpu.capability},
        alone=not build.guessed,
    )


def _by_toolkit(setup: Setup, runtime: Runtime, gpu: Gpu, listed: bool) -> Iterator[Outcome]:
    record = cuda.capability_record(gpu.capability)
    if record is None:
        return
    release, owner = short(runtime.version), runtime.owner
    user = f"{owner}, built with CUDA {release}," if owner else f"CUDA {release}"
    facts = (runtime.fact, gpu.fact)
    data = {"package": owner.partition(" ")[0], "capability": gpu.capability, "cuda": runtime.version}
    first = cuda.first_toolkit_to_run(gpu.capability) or record.first
    targets = cuda.toolkit_targets(runtime.version, gpu.capability)
    building = not owner and runtime.fact.origin is Origin.GIVEN
    if targets == "too-old" and record.last:
        detail = f"The last toolkit for {record.family} GPUs is {record.last}."
        if not listed:
            yield Conflict("gpu-too-old", f"{user} has dropped {gpu}", detail, facts, data=data, alone=runtime.certain)
    elif targets == "too-new" and (building or compare(release, first) < 0):
        detail = f"That GPU needs CUDA {record.first if building else first} or later."
        if not building:
            detail += " Older code that loads through PTX starts slowly, and is reported to fail or give wrong numbers."
        # Before Ampere, much of an older build did work, so there it takes a failure to raise the alarm.
        alone = runtime.certain and (building or parse(gpu.capability) >= _RECENT)
        yield Conflict("gpu-too-new", f"{user} is too old for {gpu}", detail, facts, data=data, alone=alone)
    elif targets == "too-new":
        detail = f"Its compilers and some libraries know that GPU only from CUDA {record.first}."
        for hint in ("gpu-age", "gpu-newer-than-libraries"):
            yield Conflict("gpu-too-new", f"{user} is older than {gpu}", detail, facts, data=data, hint=hint)
    elif targets == "yes" and runtime.certain and listed:
        yield RuledOut("gpu-too-new", f"CUDA {release} supports {gpu}.")


def _by_cudnn(setup: Setup, gpu: Gpu) -> Iterator[Outcome]:
    cudnn = setup.one(Kind.CUDNN, "loaded") or (None if setup.brings_cuda else setup.one(Kind.CUDNN))
    first = cuda.first_cudnn(gpu.capability)
    if cudnn and first and compare(cudnn.value, first) < 0:
        summary, detail = f"cuDNN {cudnn.value} is too old for {gpu}", f"That GPU needs cuDNN {first} or later."
        yield Conflict("gpu-too-new", summary, detail, (cudnn, gpu.fact), data={"capability": gpu.capability})
    oldest = cudnn and cuda.cudnn_oldest_capability(cudnn.value)
    if cudnn and oldest and parse(gpu.capability) < parse(oldest):
        yield Conflict(
            "gpu-too-old",
            f"cuDNN {cudnn.value} has dropped {gpu}",
            f"It runs on capability {oldest} and later.",
            (cudnn, gpu.fact),
            "cudnn",
            {"capability": gpu.capability, "cudnn": cudnn.value},
            alone=cudnn.subject == "loaded" or cudnn.origin is Origin.GIVEN,
        )


def _by_compiler(setup: Setup, gpu: Gpu) -> Iterator[Outcome]:
    """The framework may know the GPU while the nvcc that built its extensions doesn't."""
    nvcc = setup.one(Kind.CUDA, "nvcc")
    if nvcc and nvcc.origin is Origin.PRINTED and cuda.toolkit_targets(nvcc.value, gpu.capability) == "too-new":
        summary = f"nvcc {short(nvcc.value)} can't compile for {gpu}"
        yield Conflict(
            "gpu-too-new", summary, facts=(nvcc, gpu.fact), data={"capability": gpu.capability}, hint="gpu-age"
        )


def _by_flags(setup: Setup, gpu: Gpu) -> Iterator[Outcome]:
    flags = setup.all(Kind.VARIABLE, "gencode")
    archs = [flag.value for flag in flags]
    if not flags or cuda.arch_support(archs, gpu.capability) == "native":
        return
    if setup.nvcc is None or cuda.toolkit_targets(setup.nvcc.value, gpu.capability) == "yes":
        yield Conflict(
            "build-arch-flags",
            f"The build's flags leave out {gpu}",
            f"It compiles for {', '.join(archs)}.",
            (flags[0], gpu.fact),
            data={"capability": gpu.capability},
        )
