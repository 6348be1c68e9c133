"""Joins the logs of one job. A thousand ranks say much the same, so each thing is kept once, where it came first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable

from gpuwhy.model.facts import Fact, Kind

MOST_PER_SUBJECT = 200
_VARYING = ("time", "by", "gpu", "asked", "free", "total")
_IN_OWN_WORDS = ("program-error", "unrecognised")


def identity(fact: Fact) -> Hashable:
    """What makes two facts the same thing said twice, whoever said it and when."""
    lasting = tuple(item for item in fact.details.items() if item[0] not in _VARYING)
    words = fact.evidence.text if fact.evidence and fact.subject in _IN_OWN_WORDS else ""
    return fact.kind, fact.subject, fact.value, lasting, fact.origin, fact.scope.run, fact.scope.speaker, words


def join_logs(logs: Iterable[list[Fact]]) -> list[Fact]:
    kept: dict[Hashable, Fact] = {}
    per_subject: Counter[tuple[Kind, str]] = Counter()
    for facts in logs:
        for fact in facts:
            key = identity(fact)
            if key in kept:
                kept[key] = _merged(kept[key], fact)
            elif per_subject[fact.kind, fact.subject] < MOST_PER_SUBJECT:
                per_subject[fact.kind, fact.subject] += 1
                kept[key] = fact
    return list(kept.values())


def _merged(known: Fact, new: Fact) -> Fact:
    if known.kind not in (Kind.EVENT, Kind.HARMLESS):
        return known if known.scope.host == new.scope.host else known._replace(scope=known.scope._replace(host=None))
    first = new if new.get("time") and new.get("time") < known.get("time") else known
    times = sum(fact.evidence.times for fact in (known, new) if fact.evidence)
    return first._replace(evidence=first.evidence and first.evidence._replace(times=times))
