"""Rules about whether a process can get at a GPU: hidden, held or full."""

from __future__ import annotations

from collections.abc import Iterator

from gpuwhy.diagnose.conflicts import Conflict, Outcome
from gpuwhy.diagnose.setup import Setup
from gpuwhy.knowledge.causes import event
from gpuwhy.model.facts import Fact, Kind, Origin
from gpuwhy.model.report import RuledOut

_MIB_PER = {"gib": 1024, "b": 2**-20}
_NEARLY_FULL = 0.1  # of the memory is left


def judge(setup: Setup) -> Iterator[Outcome]:
    yield from _hidden(setup)
    yield from _occupied(setup)
    yield from _clues(setup)
    yield from _places(setup)


def _hidden(setup: Setup) -> Iterator[Outcome]:
    variable = setup.variable("CUDA_VISIBLE_DEVICES")
    if variable is None or any(fact.origin is Origin.GIVEN for fact in setup.all(Kind.GPU)):
        return
    first = variable.value.split(",")[0].strip()
    count = len({fact.subject for fact in setup.all(Kind.GPU) if fact.subject})
    measured = variable.origin is Origin.MEASURED
    data = {"variable": variable.value}
    setting = f"CUDA_VISIBLE_DEVICES={variable.value!r}"
    if not first or first.startswith("-") or first in ("NoDevFiles", "none", "void"):
        yield Conflict("gpu-not-visible", f"{setting} hides every GPU", facts=(variable,), data=data, alone=measured)
    elif first.isascii() and first.isdigit() and 0 < len(first) < 4 and int(first) >= max(count, 1):
        if count:
            detail = f"GPUs are numbered from 0, and there {'is only one' if count == 1 else f'are {count}'}."
            yield Conflict("gpu-not-visible", f"{setting} names no GPU", detail, (variable,), data=data, alone=measured)
        elif not measured:
            detail = "GPUs are numbered from 0, so on a machine with one, this hides it."
            yield Conflict(
                "gpu-not-visible", f"{setting} may name no GPU", detail, (variable,), data=data, hint="driver-answers"
            )


def _occupied(setup: Setup) -> Iterator[Outcome]:
    sized = [(fact, memory) for fact in setup.all(Kind.GPU) if (memory := _memory(fact))]
    if full := [fact for fact, (free, total) in sized if free < total * _NEARLY_FULL]:
        free, total = next(memory for fact, memory in sized if fact is full[0])
        detail = (
            f"Only {free:.0f} MiB of {total:.0f} MiB is free."
            + f" It is held by {full[0].get('holders')}." * bool(full[0].get("holders"))
        )
        yield Conflict("out-of-memory", "The GPU's memory is already taken", detail, (full[0],))
    elif any(fact.get("at_failure") and free > total / 2 for fact, (free, total) in sized):
        yield RuledOut("out-of-memory", "More than half of the GPU's memory was free when it failed.")
    modes = [fact for fact, _ in sized if fact.get("compute_mode")]
    if held := [fact for fact in modes if fact.get("compute_mode").lower() != "default"]:
        yield Conflict("gpu-busy", "The GPU is in exclusive mode, so it serves one process at most", facts=(held[0],))
    elif modes:
        yield RuledOut("gpu-busy", "The GPU's compute mode lets processes share it.")


def _memory(fact: Fact) -> tuple[float, float] | None:
    """Free and total MiB."""

    def size(key: str) -> float:
        number = fact.get(key).rstrip("GMiBgmb")
        return float(number) * _MIB_PER.get(fact.get(key)[len(number) :].lower(), 1)

    try:
        total = size("total_mib")
        return (size("free_mib") if fact.get("free_mib") else total - size("used_mib")), total
    except ValueError:
        return None


def _clues(setup: Setup) -> Iterator[Outcome]:
    for fact in setup.all(Kind.EVENT):
        record = event(fact.subject)
        if record.role == "clue" and record.causes:
            yield Conflict(record.causes[0], "", record.says, (fact,), data={"clue": fact.subject})


def _places(setup: Setup) -> Iterator[Outcome]:
    if login := setup.at("login-node"):
        detail = "Login nodes have no GPU; jobs get one from the scheduler."
        yield Conflict("gpu-not-visible", "The program runs on a login node", detail, (login,))
    if hosted := setup.at("colab") or setup.at("kaggle"):
        summary = "The notebook has no GPU attached"
        yield Conflict(
            "gpu-not-visible", summary, "Its accelerator setting decides that.", (hosted,), hint="hosted-notebook"
        )
        yield RuledOut("driver-missing", "A hosted notebook gets its driver with its GPU.")
    container = setup.at("container") or setup.at("kubernetes")
    if container and setup.at("wsl"):
        detail = "Under WSL, only the NVIDIA runtime passes the GPU into a container."
        yield Conflict("container-runtime", "", detail, (container,), hint="in-container")
    if container and setup.driver_answers:
        detail = "The host's driver works, so the container was not given the GPU or has lost it."
        for cause in ("gpu-not-visible", "container-runtime"):
            yield Conflict(cause, "", detail, (container, setup.driver_answers), hint="in-container")
    if setup.driver_answers:
        detail = "The machine's driver is loaded and answers."
        for cause in ("gpu-not-visible", "driver-state", "container-runtime"):
            yield Conflict(cause, "", detail, (setup.driver_answers,), hint="driver-answers")
