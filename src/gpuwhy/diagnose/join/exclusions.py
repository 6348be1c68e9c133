"""What a machine's state adds to the judging of a log."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gpuwhy.diagnose.conflicts import Conflict
from gpuwhy.diagnose.judgement import Judge, Judgement
from gpuwhy.model.facts import Fact, Kind, Origin, Scope
from gpuwhy.model.machine import Machine
from gpuwhy.model.report import Finding, RuledOut

_NOT_LOADING = ("library-missing", "library-off-path", "library-wrong-version", "library-unloadable")


class JoinedJudge(Judge):
    """Judges a log in a machine's state. The machine's own faults are matched apart, so none of them counts here."""

    def __init__(self, log: Sequence[Fact], facts: Sequence[Fact], machine: Machine, faults: Sequence[Finding]) -> None:
        super().__init__([*log, *(fact for fact in facts if fact.kind is not Kind.EVENT)])
        self._present = {fault.cause for fault in faults}
        self._excluded = {item.cause: item for item in _excluded(machine, facts, faults)}

    def at(self, scope: Scope) -> Judgement:
        setup, conflicts, ruled_out = super().at(scope)
        conflicts = [each._replace(alone=False) if _measured(each) else each for each in conflicts]
        conflicts = [
            each
            for each in conflicts
            if not _measured(each) or (each.cause not in self._present and each.cause not in self._excluded)
        ]
        excluded = {cause: item for cause, item in (self._excluded | ruled_out).items() if cause not in self._present}
        return Judgement(setup, conflicts, excluded)


def _measured(conflict: Conflict) -> bool:
    return any(fact.origin >= Origin.MEASURED for fact in conflict.facts)


def _excluded(machine: Machine, facts: Sequence[Fact], faults: Sequence[Finding]) -> Iterator[RuledOut]:
    """Never gpu-not-visible: a program can hide the GPUs from itself, and a job may have been given none."""
    host, driver = machine.host, machine.host.driver
    stub = any(fault.cause == "driver-stub" for fault in faults)
    if host.mode == "here" and driver.state == "answered" and not driver.init_status and host.gpus and not stub:
        for cause in ("driver-missing", "driver-mismatch", "driver-stub", "container-runtime"):
            yield RuledOut(cause, "The driver starts and lists the GPU.")
    builds = [build for build in machine.builds if build.framework and build.cuda != "none"]
    loaded = any(fact.kind is Kind.LIBRARY_LOADED and fact.subject != "cuda" for fact in facts)
    unsure = any(fact.kind is Kind.UNCHECKED for fact in facts) or any(f.cause in _NOT_LOADING for f in faults)
    # What a native program opens by itself is not known.
    if builds and loaded and machine.program.python and not unsure:
        for cause in _NOT_LOADING:
            yield RuledOut(cause, f"Every library that {' and '.join(build.package for build in builds)} needs loads.")
