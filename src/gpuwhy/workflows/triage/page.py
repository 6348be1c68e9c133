"""The table as one HTML page that needs no script and no other file."""

from __future__ import annotations

import html
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, timedelta

from gpuwhy.render.safe import printable
from gpuwhy.workflows.triage.table import Row, Triage
from gpuwhy.workflows.triage.words import headline, outcome

_MOST_NODES = 50
_MOST_DAYS = 62
_SHADES = 4
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>gpuwhy triage</title>
<style>
:root { color-scheme: light dark; --rule: #8884; --faint: #8881 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.35rem } h2 { font-size: 1.05rem; margin: 2rem 0 .5rem }
.suspect { border-left: 4px solid #b3261e; background: #b3261e18; padding: .5rem .8rem; margin: .5rem 0 }
.note { opacity: .75; font-size: .87rem }
.scroll { overflow-x: auto } .pair { display: flex; flex-wrap: wrap; gap: 0 4rem } .pair > * { min-width: 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25rem .9rem .25rem 0; vertical-align: top; white-space: nowrap }
.list tbody tr { border-top: 1px solid var(--rule) }
#jobs td:last-child { font: .82rem/1.7 ui-monospace, monospace; min-width: 22rem }
#jobs td:last-child, #jobs td:first-child { white-space: normal; overflow-wrap: anywhere }
#jobs td:first-child { min-width: 12rem }
#picture { border-collapse: separate; border-spacing: 2px }
#picture td { min-width: 1.9rem; padding: .25rem 0; text-align: center; border-radius: 3px; background: var(--faint) }
#picture thead th { font-size: .78rem; font-weight: normal; padding: 0; text-align: center; vertical-align: bottom }
#picture tbody th { position: sticky; left: 0; background: Canvas }
#picture td:last-child { background: none; font-weight: bold; padding: .25rem .6rem }
#picture .s1 { background: #fde0c5; color: #000 } #picture .s2 { background: #f7a76c; color: #000 }
#picture .s3 { background: #cf4420; color: #fff } #picture .s4 { background: #8c1210; color: #fff }
</style>
"""


def as_html(triage: Triage) -> str:
    parts = [_HEAD, f"<h1>{_safe(headline(triage))}</h1>"]
    parts += [f'<p class="suspect">Check <b>{_safe(node)}</b>: {_safe(why)}.</p>' for node, why in triage.suspects]
    if triage.faults:
        parts += ["<h2>GPU faults by node and day</h2>", _picture(triage), '<div class="pair">']
        parts.append(_list("groups", "By node", ("Node", "GPU", "Day", "Cause", "Jobs"), _group_cells(triage)))
        parts += [_list("causes", "By cause", ("Cause", "Jobs"), triage.count("fault").items()), "</div>"]
    jobs = sorted(triage.jobs, key=lambda row: (not row.fault, not row.text))
    titles = ("Job", "Outcome", "Node", "GPU", "Rank", "Day", "First failure")
    parts.append(_list("jobs", "Every job", titles, map(_job_cells, jobs)))
    parts.append('<p class="note">* The log has no timestamp there, so this is the day on which its file last changed.')
    parts.append("For a job&#39;s evidence and fix, run <code>gpuwhy explain JOB</code>.</p>\n</html>\n")
    return "\n".join(parts).encode("ascii", "xmlcharrefreplace").decode()  # whatever the terminal's encoding


def _safe(value: object) -> str:
    return "" if value is None else html.escape(printable(str(value)))


def _group_cells(triage: Triage) -> list[Sequence[object]]:
    return [(group.node or "not known", group.gpu, group.day, group.cause, group.jobs) for group in triage.groups]


def _job_cells(row: Row) -> Sequence[object]:
    day = row.day and row.day + "*" * (row.day_from == "file")
    text = " ".join(filter(None, [row.text, *row.skipped]))
    return row.job, ", ".join([outcome(row), *row.other_causes]), row.node, row.gpu, row.rank, day, text


def _list(name: str, heading: str, titles: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head = "".join(f'<th scope="col">{title}</th>' for title in titles)
    body = "\n".join("<tr>" + "".join(f"<td>{_safe(cell)}</td>" for cell in row) + "</tr>" for row in rows)
    table = f'<table id="{name}" class="list"><thead><tr>{head}</tr></thead><tbody>\n{body}\n</tbody></table>'
    return f'<section><h2>{heading}</h2><div class="scroll">{table}</div></section>'


def _picture(triage: Triage) -> str:
    cells: dict[tuple[str | None, str | None], Counter[str]] = {}
    for group in triage.groups:
        cells.setdefault((group.node, group.day), Counter())[group.cause] += group.jobs
    totals = Counter(row.node for row in triage.faults)
    known = list(triage.count("node"))
    nodes: list[str | None] = [*known[:_MOST_NODES], *[None] * (None in totals)]
    days = _days(sorted(triage.count("day")))
    most = max((causes.total() for (node, _), causes in cells.items() if node), default=1)
    rows = [
        f'<tr><th scope="row">{_safe(node or "not known")}</th>'
        + "".join(_cell(cells.get((node, day.isoformat())), day, most if node else 0) for day in days)
        + f"<td>{totals[node]}</td></tr>"
        for node in nodes
    ]
    head = "".join(map(_day_title, days, [None, *days]))
    note = "Each cell counts the jobs whose first failure was on that node. Point at one for its causes."
    if len(known) > _MOST_NODES or len(triage.count("day")) > _MOST_DAYS:
        note += f" At most the worst {_MOST_NODES} nodes and the last {_MOST_DAYS} days with faults are drawn."
    return (
        f'<div class="scroll"><table id="picture"><thead><tr><th></th>{head}<th scope="col">All</th></tr></thead>'
        f'<tbody>{"".join(rows)}</tbody></table></div><p class="note">{note}</p>'
    )


def _days(with_faults: list[str]) -> list[date]:
    """Every day in the span if it is short, so that quiet days show; else the latest of those with faults."""
    days = [date.fromisoformat(day) for day in with_faults]
    if days and (span := (days[-1] - days[0]).days + 1) <= _MOST_DAYS:
        return [days[0] + timedelta(offset) for offset in range(span)]
    return days[-_MOST_DAYS:]


def _day_title(day: date, previous: date | None) -> str:
    year = f"{day.year}<br>" if previous is None or previous.year != day.year else ""
    month = f"<b>{day:%b}</b><br>" if year or previous is None or previous.month != day.month else ""
    return f'<th scope="col" title="{day}">{year}{month}{day.day}</th>'


def _cell(causes: Counter[str] | None, day: date, most: int) -> str:
    """`most` is 0 in the row of unknown nodes, which is many nodes and must not look like a bad one."""
    if not causes:
        return "<td></td>"
    shade = -(-_SHADES * causes.total() // max(most, _SHADES)) if most else 0
    title = ", ".join(f"{jobs} {cause}" for cause, jobs in causes.most_common())
    return f'<td class="s{shade}" title="{day}: {_safe(title)}">{causes.total()}</td>'
