"""Joins the logs of one job. A thousand ranks say much the same, so each thing is kept once, where it came first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable

from gpuwhy.model.facts import Fact, Kind
from gpuwhy.model.version import short

MOST_PER_SUBJECT = 200
_VARYING = ("time", "by", "retold", "handled", "gpu", "asked", "free", "total")
_IN_OWN_WORDS = ("program-error", "unrecognised")


def identity(fact: Fact) -> Hashable:
    """What makes two facts the same thing said twice, whoever said it and when."""
    lasting = tuple(item for item in fact.details.items() if item[0] not in _VARYING)
    words = fact.evidence.text if fact.evidence and fact.subject in _IN_OWN_WORDS else ""
    return fact.kind, fact.subject, fact.value, lasting, fact.origin, fact.scope.run, fact.scope.speaker, words


def join_logs(logs: Iterable[list[Fact]]) -> list[Fact]:
    kept: dict[Hashable, Fact] = {}
    per_subject: Counter[tuple[Kind, str]] = Counter()
    setups: list[dict[str, str]] = []
    for facts in logs:
        for fact in _apart_from_other_setups(facts, setups):
            key = identity(fact)
            if key in kept:
                kept[key] = _merged(kept[key], fact)
            elif per_subject[fact.kind, fact.subject] < MOST_PER_SUBJECT:
                per_subject[fact.kind, fact.subject] += 1
                kept[key] = fact
    return list(kept.values())


def _apart_from_other_setups(facts: list[Fact], setups: list[dict[str, str]]) -> list[Fact]:
    """Logs that plainly come from different setups are kept apart, as different people's are in a thread."""
    marks = {
        fact.kind.value: short(fact.value) or fact.value for fact in facts[::-1] if fact.kind in (Kind.PYTHON, Kind.OS)
    }
    if names := [fact.get("name") for fact in facts if fact.kind is Kind.ENVIRONMENT and fact.get("name")]:
        marks["conda"] = names[0]
    if not marks:
        return facts
    known = next((setup for setup in setups if all(setup.get(key, mark) == mark for key, mark in marks.items())), None)
    if known is None:
        setups.append(known := {})
    known.update(marks)
    name = f"setup {setups.index(known)}"
    return [
        fact if fact.scope.speaker is not None else fact._replace(scope=fact.scope._replace(speaker=name))
        for fact in facts
    ]


def _merged(known: Fact, new: Fact) -> Fact:
    if known.kind not in (Kind.EVENT, Kind.HARMLESS):
        return known if known.scope.host == new.scope.host else known._replace(scope=known.scope._replace(host=None))
    first = new if new.get("time") and new.get("time") < known.get("time") else known
    times = sum(fact.evidence.times for fact in (known, new) if fact.evidence)
    return first._replace(evidence=first.evidence and first.evidence._replace(times=times))
