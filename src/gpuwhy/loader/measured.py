"""Facts as a machine gives them."""

from __future__ import annotations

from gpuwhy.model.facts import Evidence, Fact, Kind, Origin


def measured(kind: Kind, subject: str, value: str, seen: tuple[str, str] | None, /, **details: object) -> Fact:
    """`seen` is where it was read and what was there. Empty details are left out."""
    known = {key: str(detail) for key, detail in details.items() if detail not in (None, "")}
    return Fact(kind, subject, value, known, Origin.MEASURED, evidence=seen and Evidence(seen[0], None, seen[1]))


def event(name: str, source: str, text: str, /, **details: object) -> Fact:
    return measured(Kind.EVENT, name, "", (source, text), **details)


def unchecked(what: str, why: str) -> Fact:
    return measured(Kind.UNCHECKED, what, why, None)
