"""An event, as understood in its setup."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from gpuwhy.knowledge.causes import Event, Role, event
from gpuwhy.knowledge.libraries import library_of_stem
from gpuwhy.model.facts import Fact
from gpuwhy.model.report import Severity
from gpuwhy.model.template import fill


def _subject(template: str, data: Mapping[str, str]) -> str:
    """A library that a message names, by the name that findings use. In a message, "CUDA" is the runtime."""
    name = fill(template, data).lower()
    library = library_of_stem("cudart" if name == "cuda" else name) if "{" in template else None
    return library.name if library else name


class Reading(NamedTuple):
    fact: Fact
    event: Event  # with its sentences filled in
    data: Mapping[str, str]  # what a repair starts from
    support: tuple[Fact, ...] = ()

    @classmethod
    def of(cls, fact: Fact, name: str | None = None, **more: str) -> Reading:
        """A fact read as its own event, or as the one named."""
        data = {**fact.details, **more}
        record = event(name or fact.subject)
        filled = record._replace(
            says=fill(record.says, data),
            detail=fill(record.detail, data),
            subject=data.get("subject") or _subject(record.subject, data),
            severity=cast(Severity, data.get("severity", record.severity)),
            role=cast(Role, data.get("role", record.role)),
        )
        return cls(fact, filled, data | {"event": name or fact.subject})

    def meaning(self, cause: str, says: str, detail: str = "", *support: Fact | None, **data: str) -> Reading:
        """The same event, now known to prove one cause."""
        proved = self.event._replace(causes=(cause,), says=says, detail=detail, likely=False)
        return Reading(self.fact, proved, {**self.data, **data}, tuple(filter(None, support)))

    def but(self, **changes: Any) -> Reading:
        return self._replace(event=self.event._replace(**changes))
