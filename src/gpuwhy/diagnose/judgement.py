"""Runs the state rules, once for each scope."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpuwhy.diagnose import access, drivers, given, gpus, libraries, packages
from gpuwhy.diagnose.conflicts import Conflict
from gpuwhy.diagnose.setup import Setup
from gpuwhy.model.facts import Fact, Scope
from gpuwhy.model.report import RuledOut

_RULES = (drivers.judge, gpus.judge, libraries.judge, packages.judge, access.judge, given.judge)


class Judgement(NamedTuple):
    setup: Setup
    conflicts: list[Conflict]
    ruled_out: dict[str, RuledOut]


class Judge:
    def __init__(self, facts: Sequence[Fact]) -> None:
        self._facts = facts
        self._known: dict[Scope, Judgement] = {}
        self._scopes_in: dict[str | None, set[Scope]] = {}
        for fact in facts:
            self._scopes_in.setdefault(fact.scope.source, set()).add(fact.scope._replace(host=None, rank=None))

    def at(self, scope: Scope) -> Judgement:
        scope = scope._replace(rank=None)
        if scope.source and all(map(scope.agrees, self._scopes_in.get(scope.source, ()))):
            scope = scope._replace(source=None, run=None)  # It sees the same facts, so logs can share a judgement.
        if scope not in self._known:
            setup = Setup(self._facts, scope)
            outcomes = [outcome for rule in _RULES for outcome in rule(setup)]
            conflicts = [outcome for outcome in outcomes if isinstance(outcome, Conflict)]
            # One build may clear a cause that another build has.
            standing = {conflict.cause for conflict in conflicts if not conflict.hint and conflict.summary}
            ruled_out = {o.cause: o for o in reversed(outcomes) if isinstance(o, RuledOut) and o.cause not in standing}
            self._known[scope] = Judgement(setup, conflicts, ruled_out)
        return self._known[scope]
