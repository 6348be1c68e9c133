"""Decides which causes a set of readings proves, and folds everything else under them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from gpuwhy.diagnose.conflicts import Conflict
from gpuwhy.diagnose.judgement import Judge, Judgement
from gpuwhy.diagnose.order import same_run
from gpuwhy.diagnose.reading import Reading
from gpuwhy.knowledge.causes import causes
from gpuwhy.knowledge.libraries import libraries
from gpuwhy.model.facts import Evidence, Fact, Origin, Scope
from gpuwhy.model.report import Finding, Severity

_SEVERITIES: tuple[Severity, ...] = ("fatal", "degraded", "optional")
_MOST_LINES = 10


class Draft:
    """A finding, while its evidence and symptoms are gathered."""

    def __init__(self, cause: str, reading: Reading | None, conflict: Conflict | None, scope: Scope) -> None:
        self.cause = cause
        self.scope = scope
        self.readings = [reading] if reading else []  # those that show the cause
        self.symptoms: list[Reading] = []
        self.conflict = conflict
        self.severity: Severity = reading.event.severity if reading else "fatal"
        self.subject = (conflict.subject if conflict else "") or (reading.event.subject if reading else "")
        if not cause.startswith(("library-", "cudnn-", "system-")) and self.subject not in ("cuda", "cudnn"):
            self.subject = ""

    @property
    def measured(self) -> bool:
        facts = [reading.fact for reading in self.readings] or (self.conflict.facts if self.conflict else ())
        return any(fact.origin >= Origin.MEASURED for fact in facts)

    @property
    def retold(self) -> bool:
        return bool(self.readings) and all("retold" in reading.data for reading in self.readings)

    @property
    def side_part(self) -> bool:
        """Whether only a part that few programs use is affected, so that it explains no other failure."""
        library = libraries().get(self.subject)
        return self.cause == "profiler-permission" or bool(library and library.optional)

    def take(self, readings: Iterable[Reading]) -> None:
        for reading in readings:
            self.symptoms.append(reading)
            self.severity = min(self.severity, reading.event.severity, key=_SEVERITIES.index)

    def explains(self, reading: Reading) -> bool:
        """Whether a reading that proves nothing itself is a symptom of this cause."""
        scope, event = reading.fact.scope, reading.event
        if not self.scope._replace(run=None, host=None).agrees(scope):
            return False
        if self.cause in event.causes:
            return not self.side_part or event.subject == self.subject
        return not event.likely and self.severity == "fatal" and not self.side_part and same_run(self.scope, scope)

    def leads_to(self, other: Draft) -> bool:
        cause = causes()[self.cause]
        if other.measured or (self.side_part and other.subject != self.subject):
            return False  # What is seen on a machine is a fault of its own, whatever else is wrong.
        near = same_run(self.scope, other.scope) or (cause.host and self.scope._replace(run=None).agrees(other.scope))
        return near and (other.cause in cause.leads_to or "any" in cause.leads_to)

    def repeats(self, other: Draft) -> bool:
        """Whether two drafts are one fault. A toolkit's libraries go missing together."""
        if self.cause != other.cause or not self.scope._replace(run=None, host=None).agrees(other.scope):
            return False
        if (
            self.measured
            and other.measured
            and not self.subject
            and self.cause.startswith(("package-", "cpu-", "gpu-too"))
        ):
            return self.finding().data.get("package") == other.finding().data.get("package")
        records = [libraries().get(draft.subject) for draft in (self, other)]
        together = all(record and record.toolkit and not record.optional for record in records)
        return self.subject == other.subject or together or (not self.measured and "" in (self.subject, other.subject))

    def finding(self) -> Finding:
        conflict, shown = self.conflict, self.readings
        data = {key: value for reading in reversed(shown) for key, value in reading.data.items()}
        summary, detail = (shown[0].event.says, shown[0].event.detail) if shown else ("", "")
        symptoms = self.symptoms
        if conflict:
            data |= conflict.data
            if conflict.summary and shown and len(shown[0].event.causes) > 1:
                shown, symptoms = [], [*shown, *symptoms]
            # What was seen on a machine is more exact than what its state suggests.
            exact = shown and (shown[0].data.get("event") in _SPEAK_FOR_THEMSELVES or self.measured)
            if conflict.summary and not exact:
                summary, detail = conflict.summary, conflict.detail
            elif not conflict.summary:
                detail = conflict.detail
        if files := dict.fromkeys(reading.data["file"] for reading in self.readings if "file" in reading.data):
            data["files"] = " ".join(files)
        facts = [reading.fact for reading in shown] + [fact for reading in shown[:1] for fact in reading.support]
        evidence = lines_of([*facts, *(conflict.facts if conflict else ())])
        seen = {line[:2] for line in evidence if line.line}
        led_to = tuple(line for line in lines_of(reading.fact for reading in symptoms) if line[:2] not in seen)
        subject = self.subject or None
        return Finding(
            self.cause, summary, subject, self.severity, detail, evidence, led_to, scope=self.scope, data=data
        )


_SPEAK_FOR_THEMSELVES = ("library-not-found", "cudnn-refused", "out-of-memory", "symbol-missing", "arch-rejected")


def lines_of(facts: Iterable[Fact]) -> tuple[Evidence, ...]:
    """The evidence of facts, each line once."""
    lines: dict[tuple[object, ...], Evidence] = {}
    for fact in facts:
        if line := fact.evidence:
            lines.setdefault(line[:2] if line.line else line[:3], line)
    return tuple(lines.values())[:_MOST_LINES]


def _conflict_for(reading: Reading, judgement: Judgement) -> Conflict | None:
    """The conflict that best explains a reading: a sure one before a hint, then by the reading's own ranking."""
    event = reading.event
    usable = [
        conflict
        for conflict in judgement.conflicts
        if conflict.cause in event.causes
        and (not conflict.hint or (conflict.hint in event.settled_by and conflict.cause not in judgement.ruled_out))
        and not (event.subject and conflict.subject and event.subject != conflict.subject)
    ]
    return min(usable, key=lambda c: (bool(c.hint), not c.summary, event.causes.index(c.cause)), default=None)


def _likeliest(reading: Reading, judgement: Judgement) -> str | None:
    """The cause to name for want of a better one, unless the setup is known to exclude it."""
    first = reading.event.causes[0]
    if not reading.event.likely:
        left = [cause for cause in reading.event.causes if cause not in judgement.ruled_out]
        return left[0] if len(left) == 1 and len(reading.event.causes) > 2 else None
    if first in judgement.ruled_out:
        setup = judgement.setup
        # What a program printed outranks what a person says.
        if any(setup.at(place) for place in ("colab", "kaggle")) and "gpu-not-visible" in reading.event.causes:
            return "gpu-not-visible"
        sure = first != "driver-too-old" or all(r.certain and r.fact.origin > Origin.STATED for r in setup.runtimes)
        if first == "out-of-memory" or (setup.driver_answers and sure):
            return None
    return first


def resolve(readings: Sequence[Reading], judge: Judge) -> tuple[list[Draft], list[Reading]]:
    """The faults that GPU failures show, in order, and the failures that stay open."""
    drafts: list[Draft] = []
    waiting = []
    for reading in readings:
        if len(reading.event.causes) > 1:
            waiting.append(reading)
        else:
            conflict = _conflict_for(reading, judge.at(reading.fact.scope))
            drafts.append(Draft(reading.event.causes[0], reading, conflict, reading.fact.scope))
    waiting = _fold(waiting, drafts)
    for by_conflict in (True, False):
        for reading in sorted(waiting, key=lambda reading: (not reading.event.likely, len(reading.event.causes))):
            if not any(reading is other for other in waiting):
                continue
            judgement = judge.at(reading.fact.scope)
            conflict = _conflict_for(reading, judgement) if by_conflict else None
            if cause := (conflict and conflict.cause) if by_conflict else _likeliest(reading, judgement):
                drafts.append(Draft(cause, reading, conflict, reading.fact.scope))
                waiting = _fold([other for other in waiting if other is not reading], drafts[-1:])
    position = {id(reading): index for index, reading in enumerate(readings)}
    drafts.sort(key=lambda draft: position[id(draft.readings[0])])
    return drafts, waiting


def _fold(readings: Iterable[Reading], drafts: Sequence[Draft]) -> list[Reading]:
    """Put each reading under the draft that explains it, and return those left."""
    left = []
    for reading in readings:
        able = [draft for draft in drafts if draft.explains(reading)]
        if draft := min(able, key=lambda draft: draft.cause not in reading.event.causes, default=None):
            draft.take([reading])
        else:
            left.append(reading)
    return left


def merge(drafts: Sequence[Draft]) -> list[Draft]:
    """Report each cause once, under the cause that led to it if there is one. The worst come first."""
    kept: list[Draft] = []
    for draft in drafts:
        if twin := next((other for other in kept if other.repeats(draft)), None):
            twin.readings += draft.readings
            twin.conflict = twin.conflict or draft.conflict
            twin.take(draft.symptoms)
            twin.severity = min(twin.severity, draft.severity, key=_SEVERITIES.index)
        else:
            kept.append(draft)
    for draft in kept[::-1]:  # Where two could each have led to the other, the earlier did.
        if root := next((other for other in kept if other is not draft and other.leads_to(draft)), None):
            root.take([*draft.readings, *draft.symptoms])
            kept.remove(draft)
    # What a person only mentions in passing comes after what they pasted.
    return sorted(kept, key=lambda draft: (_SEVERITIES.index(draft.severity), draft.retold))
