"""The answer that `which` gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from gpuwhy.model.report import SCHEMA, plain


class PassedOver(NamedTuple):
    path: str
    version: str | None
    why: str


@dataclass(frozen=True)
class Resolution:
    """`path` has links resolved. It is None where loading would fail, and `problem` then says why."""

    library: str
    path: str | None = None
    version: str | None = None
    via: str | None = None
    passed_over: tuple[PassedOver, ...] = ()
    loaded_for: str | None = None  # the package whose way of loading it was followed
    problem: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""
        return {"schema": SCHEMA, **plain(self)}
