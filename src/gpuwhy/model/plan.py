"""The answer that `fix` gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from gpuwhy.model.report import Finding, Fix, Report, plain


class Repair(NamedTuple):
    fix: Fix
    clears: tuple[str, ...]  # the summaries of findings


@dataclass(frozen=True)
class Plan:
    """`repairs` are proved together, in order, and need no root. `remaining` would be left after them."""

    report: Report
    repairs: tuple[Repair, ...] = ()
    remaining: tuple[Finding, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The JSON form: that of `check`'s report, with two more keys."""
        repairs = [{**plain(repair.fix), "clears": list(repair.clears)} for repair in self.repairs]
        return {**self.report.to_dict(), "plan": repairs, "remaining": plain(self.remaining)}
