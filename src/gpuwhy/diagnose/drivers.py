"""Rules about the driver."""

from __future__ import annotations

from collections.abc import Iterator

from gpuwhy.diagnose.conflicts import Conflict, Outcome
from gpuwhy.diagnose.setup import Runtime, Setup
from gpuwhy.knowledge import cuda
from gpuwhy.model.facts import Kind, Origin
from gpuwhy.model.report import RuledOut
from gpuwhy.model.version import compare, parse, short


def judge(setup: Setup) -> Iterator[Outcome]:
    yield from _parts(setup)
    for runtime in setup.runtimes:
        yield from _age(setup, runtime)
    if setup.driver_answers and not (setup.at("container") or setup.at("cluster")):
        yield RuledOut("driver-missing", "The machine has a working driver.")
    elif setup.driver and setup.driver.origin is Origin.STATED:
        yield RuledOut("driver-missing", f"Driver {setup.driver.value} is installed.")
    for gpu in setup.gpus:
        record = cuda.capability_record(gpu.capability)
        if (
            setup.driver
            and record
            and record.last_driver
            and parse(setup.driver.value)[0] > int(record.last_driver) + 9
        ):
            yield Conflict(
                "gpu-too-old",
                f"Driver {setup.driver.value} no longer supports {gpu}",
                f"The last branch for {record.family} GPUs is {record.last_driver}.",
                (setup.driver, gpu.fact),
                data={"capability": gpu.capability, "last_driver": record.last_driver},
                alone=setup.driver.origin is Origin.GIVEN,
            )


def _parts(setup: Setup) -> Iterator[Outcome]:
    kernel, library = setup.one(Kind.DRIVER, "kernel"), setup.one(Kind.DRIVER, "library")
    if not (kernel and library):
        return
    if compare(kernel.value, library.value) == 0:
        yield RuledOut("driver-mismatch", f"The kernel module and libcuda are both {kernel.value}.")
    else:
        yield Conflict(
            "driver-mismatch",
            f"The driver's libraries ({library.value}) and its kernel module ({kernel.value}) are different releases",
            facts=(library, kernel),
            data={"kernel": kernel.value, "library": library.value},
            alone=True,
        )


def _age(setup: Setup, runtime: Runtime) -> Iterator[Outcome]:
    driver, level = setup.driver, setup.driver_level
    known = driver or level
    floor = cuda.driver_floor(runtime.version, setup.driver_os)
    if known is None or floor is None:
        return
    release = short(runtime.version)
    # A forward-compatibility libcuda reports a higher level than the kernel module's version suggests.
    if level and (not driver or (level.evidence != driver.evidence and level.origin >= driver.origin)):
        known = level
        too_old = compare(level.value, short(release, 1 if parse(release) >= (11,) else 2)) < 0
        behind = compare(level.value, release) < 0
    else:
        too_old = compare(known.value, floor) < 0
        behind = compare(known.value, cuda.full_driver(runtime.version, setup.driver_os) or floor) < 0
    name = f"Driver {driver.value}" if driver else f"The driver, which supports CUDA {known.value},"
    user = f"{runtime.owner}, which uses CUDA {release}" if runtime.owner else f"CUDA {release}"
    data = {"cuda": runtime.version, "floor": floor, "package": runtime.owner.partition(" ")[0]}
    facts = (known, runtime.fact)
    if too_old:
        detail = f"CUDA {release} needs driver {floor} or later."
        yield Conflict(
            "driver-too-old", f"{name} is too old for {user}", detail, facts, data=data, alone=runtime.certain
        )
    elif behind:
        full = cuda.full_driver(runtime.version, setup.driver_os) or ""
        detail = (
            f"It runs that release's machine code, but its PTX and newer calls need driver {full or 'a later one'}."
        )
        data["floor"] = full
        yield Conflict("driver-too-old", f"{name} is older than {user}", detail, facts, data=data, hint="driver-behind")
    elif runtime.certain or not setup.brings_cuda:
        subject = f"Driver {driver.value}" if driver else "The driver"
        yield RuledOut("driver-too-old", f"{subject} supports CUDA {release}.")
