"""A plan of repairs, for a terminal."""

from __future__ import annotations

from gpuwhy.model.plan import Plan
from gpuwhy.model.report import Report
from gpuwhy.render import words
from gpuwhy.render.page import Page
from gpuwhy.render.text import render_text


def render_plan(plan: Plan, width: int = 100, colour: bool = False, unicode: bool = True) -> str:
    """With nothing to carry out, it is the report itself, whose findings have their advice."""
    if not plan.repairs:
        return render_text(plan.report, width, colour, unicode)
    page = Page(max(width, 50), colour, one_source=False)
    for number, (fix, clears) in enumerate(plan.repairs, 1):
        page.gap()
        for summary in clears:
            page.headline("✗", "bad", summary)
        page.gap()
        page.entry(f"Step {number}" if len(plan.repairs) > 1 else "Fix", f"{fix.summary} {words.fix_labels(fix)}")
        for command in fix.commands:
            page.command(command)
    text = page.text(unicode)
    if plan.remaining:
        rest = Report("diagnosed", plan.remaining)
        text += f"\n\nThis would leave:\n\n{render_text(rest, width, colour, unicode)}"
    return text
