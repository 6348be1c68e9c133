"""Fixes for a machine: each finding's, and the plan that clears as many as can be cleared together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpuwhy.diagnose.setup import Setup
from gpuwhy.model.facts import Fact
from gpuwhy.model.machine import Machine
from gpuwhy.model.plan import Plan, Repair
from gpuwhy.model.report import Finding, Report
from gpuwhy.repair.case import Case
from gpuwhy.repair.commands import as_fix
from gpuwhy.repair.fixes import attach
from gpuwhy.repair.log_case import LogCase
from gpuwhy.repair.machine_case import Judged, fault_of, remains
from gpuwhy.repair.place import Tools
from gpuwhy.repair.search import search
from gpuwhy.repair.steps import Change, Module, NewEnvironment, Step, Variable

# Another build has other needs, so these are settled before any library.
_OF_A_BUILD = ("cpu-only-build", "gpu-too-new", "gpu-too-old", "driver-too-old", "package-mismatch")
_MOST_CHANGES = 12


class Route(NamedTuple):
    """Changes in order, each with the findings that it clears, from one state of a machine to another."""

    start: Judged
    changes: tuple[tuple[Change, tuple[Finding, ...]], ...]
    end: Judged

    @property
    def steps(self) -> list[Step]:
        return [step for change, _ in self.changes for step in change.steps]

    @property
    def cleared(self) -> list[Finding]:
        return [finding for _, findings in self.changes for finding in findings]


def with_machine_fixes(machine: Machine, facts: Sequence[Fact]) -> Report:
    return _with_fixes(Judged(machine, Tools(), facts))


def _with_fixes(judged: Judged) -> Report:
    return attach(judged.report, judged.case)


def with_joined_fixes(report: Report, log: Sequence[Fact], machine: Machine, facts: Sequence[Fact]) -> Report:
    """For a log that was judged with its machine: a fault that the machine shows too is tried on the machine."""
    if not report.findings:
        return report
    judged = Judged(machine, Tools(), facts)

    def case_of(finding: Finding) -> Case:
        same = (each for each in judged.report.findings if each.cause == finding.cause)
        if twin := next((each for each in same if set(each.evidence) & set(finding.evidence)), None):
            return judged.case(twin)
        return LogCase(finding, Setup([*log, *facts], finding.scope._replace(rank=None)), judged.place)

    return attach(report, case_of)


def route_from(start: Judged, only_variables: bool = False) -> Route:
    """Take the least invasive proved change that needs no root, and judge again, until none is left."""
    changes: list[tuple[Change, tuple[Finding, ...]]] = []
    now, stuck = start, set[object]()
    while len(changes) < _MOST_CHANGES:
        waiting = [finding for finding in now.report.findings if fault_of(finding) not in stuck]
        if not waiting:
            break
        finding = min(waiting, key=lambda each: (each.severity == "optional", each.cause not in _OF_A_BUILD))
        if change := _change_for(now.case(finding), only_variables):
            then = now.after(change.steps)
            changes.append((change, tuple(each for each in now.report.findings if not remains(each, then.report))))
            now = then
        stuck.add(fault_of(finding))
    return Route(start, tuple(changes), now)


def _change_for(case: Case, only_variables: bool) -> Change | None:
    for change in search(case):
        if only_variables and change.kind != "path":
            break
        here = not any(isinstance(step, NewEnvironment) for step in change.steps)
        allowed = not only_variables or all(isinstance(step, (Variable, Module)) for step in change.steps)
        if change.proved and change.risk != "needs-admin" and here and allowed:
            return change
    return None


def plan_of(route: Route) -> Plan:
    now, repairs = route.start, []
    for change, findings in route.changes:
        repairs.append(Repair(as_fix(change, now.place), tuple(finding.summary for finding in findings)))
        now = now.after(change.steps)
    report = _with_fixes(route.start)
    return Plan(report, tuple(repairs), _with_fixes(route.end).findings if repairs else report.findings)


def variables_of(route: Route) -> list[Variable]:
    """What a route does to variables. A module comes to the folder that it would add."""
    path = route.start.place.search_path
    steps = [Variable(path, "prepend", (step.folder,)) if isinstance(step, Module) else step for step in route.steps]
    return [step for step in steps if isinstance(step, Variable)]
