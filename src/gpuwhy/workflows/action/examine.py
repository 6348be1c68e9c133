"""Finds the GPU failures in a thread: one answer for each person who shows a new one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from gpuwhy.api import check, explain
from gpuwhy.api.join import judge_snapshot
from gpuwhy.logs.reader import read_logs
from gpuwhy.logs.sources import open_data
from gpuwhy.model.errors import InputError
from gpuwhy.model.facts import Fact
from gpuwhy.model.machine import Machine
from gpuwhy.model.report import Report
from gpuwhy.workflows.action.thread import Speaker
from gpuwhy.workflows.snapshot.store import open_snapshot

_MOST_ANSWERS = 3


class Answer(NamedTuple):
    login: str
    report: Report
    machine: Machine | None = None
    refusal: str = ""  # why their snapshot could not be used


def examine(speakers: Iterable[Speaker]) -> list[Answer]:
    answers: list[Answer] = []
    for speaker in speakers:
        answer = _answer(speaker)
        if answer.report.verdict != "none" and _adds_to(answers, answer):
            answers.append(answer)
            if len(answers) == _MOST_ANSWERS:
                break
    return answers


def _answer(speaker: Speaker) -> Answer:
    facts: list[Fact] = []
    for name, text in speaker.posts:
        with suppress(InputError):  # It is empty.
            facts += read_logs(open_data(text, name))
    alone = explain.judge(facts)
    if speaker.snapshot is None:
        return Answer(speaker.login, alone)
    try:
        machine = open_snapshot(speaker.snapshot.document, "What was posted")
    except InputError as refusal:
        return Answer(speaker.login, alone, refusal=str(refusal))
    report = check.judge(machine) if alone.verdict == "none" else judge_snapshot(machine, facts)
    return Answer(speaker.login, report, machine)


def _adds_to(answers: Sequence[Answer], answer: Answer) -> bool:
    """A "me too", or a helper who mentions the error, adds nothing. Another cause does, and so does a snapshot."""
    told = {finding.cause for each in answers for finding in each.report.findings}
    new = {finding.cause for finding in answer.report.findings if finding.severity != "optional"} - told
    return bool(not answers or new or answer.machine or answer.refusal)
