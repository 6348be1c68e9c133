"""One run of the Action: from the runner's variables to a comment, and what the runner is told."""

from __future__ import annotations

import json
import os
import re
import secrets
from collections.abc import Mapping
from typing import NamedTuple

from gpuwhy.model.errors import InputError
from gpuwhy.model.machine import Machine
from gpuwhy.render.safe import printable
from gpuwhy.workflows.action.comment import WITHDRAWN, write_comment
from gpuwhy.workflows.action.examine import examine
from gpuwhy.workflows.action.github import ApiError, GitHub
from gpuwhy.workflows.action.thread import is_ours, speakers
from gpuwhy.workflows.snapshot.store import load_snapshot

_GONE = 410


class Outcome(NamedTuple):
    result: str  # created, updated, unchanged, dry-run or silent
    why: str
    verdict: str = "none"
    causes: str = ""
    comment: str = ""


def main(environ: Mapping[str, str]) -> int:
    try:
        outcome = _run(environ)
    except (InputError, ApiError) as error:
        print(f"::error::{printable(str(error)).replace('%', '%25')}")
        return 1
    print(outcome.why)
    if outcome.result == "dry-run":
        # The runner obeys commands in whatever a step prints, and this quotes strangers.
        word = secrets.token_hex(16)
        print(f"::stop-commands::{word}\n{outcome.comment}\n::{word}::")
        _append(environ.get("GITHUB_STEP_SUMMARY"), f"{outcome.comment}\n")
    outputs = {"result": outcome.result, "verdict": outcome.verdict, "causes": outcome.causes}
    _append(environ.get("GITHUB_OUTPUT"), "".join(f"{name}={value}\n" for name, value in outputs.items()))
    return 0


def _run(environ: Mapping[str, str]) -> Outcome:
    github = GitHub(_required(environ, "GITHUB_API_URL"), _required(environ, "GITHUB_TOKEN"))
    repository, dry = _required(environ, "GITHUB_REPOSITORY"), _is_on(environ.get("INPUT_DRY_RUN", ""))
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repository, re.ASCII):
        raise InputError("GITHUB_REPOSITORY must be OWNER/NAME.")
    number = _issue_number(environ)
    if number is None:
        return Outcome("silent", "This event is not about an issue.")
    good = _known_good(environ)

    # The event's copy of the issue may be out of date: runs wait their turn.
    issues = f"/repos/{repository}/issues"
    try:
        issue = github.call("GET", f"{issues}/{number}")
    except ApiError as error:
        if error.status != _GONE:
            raise
        return Outcome("silent", "The issue was deleted.")
    if issue.get("state") != "open" or issue.get("locked") or issue.get("pull_request"):
        return Outcome("silent", "This is closed, locked or a pull request.")
    if issue.get("number", number) != number or not _is_in(repository, issue.get("repository_url")):
        return Outcome("silent", "The issue was moved.")
    comments = list(github.pages(f"{issues}/{number}/comments"))
    ours = next(filter(is_ours, comments), None)

    answers = examine(speakers(issue, comments))
    if not answers and not ours:
        return Outcome("silent", "The issue shows no GPU failure.")
    text = write_comment(answers, (issue.get("user") or {}).get("login", ""), good) if answers else WITHDRAWN
    causes = dict.fromkeys(each.cause for answer in answers for each in answer.report.findings)
    found = answers[0].report.verdict if answers else "none", " ".join(causes), text
    if dry:
        return Outcome("dry-run", "A dry run. This would be the comment:", *found)
    if ours is None:
        github.call("POST", f"{issues}/{number}/comments", {"body": text})
        return Outcome("created", "Posted a comment.", *found)
    if ours["body"].replace("\r\n", "\n").strip() == text:
        return Outcome("unchanged", "The comment is up to date.", *found)
    github.call("PATCH", f"{issues}/comments/{int(ours['id'])}", {"body": text})
    return Outcome("updated", "Updated the comment.", *found)


def _is_in(repository: str, url: str | None) -> bool:
    return url is None or url.lower().endswith(f"/{repository.lower()}")


def _issue_number(environ: Mapping[str, str]) -> int | None:
    """None if the event is about anything but an issue."""
    if given := environ.get("INPUT_ISSUE", "").strip().removeprefix("#"):
        if not re.fullmatch("[0-9]{1,12}", given):
            raise InputError("The input `issue` must be an issue's number.")
        return int(given)
    try:
        with open(_required(environ, "GITHUB_EVENT_PATH"), "rb") as file:
            issue = json.load(file).get("issue")
        return int(issue["number"]) if issue and not issue.get("pull_request") else None
    except (OSError, ValueError, KeyError, AttributeError):
        raise InputError("The file at GITHUB_EVENT_PATH can't be read as an event.") from None


def _known_good(environ: Mapping[str, str]) -> Machine | None:
    if not (given := environ.get("INPUT_KNOWN_GOOD", "").strip()):
        return None
    path = os.path.join(environ.get("GITHUB_WORKSPACE", ""), given)
    if not os.path.exists(path):
        raise InputError(f"The known-good snapshot {given} is not there. Put actions/checkout before this step.")
    return load_snapshot(path)


def _required(environ: Mapping[str, str], name: str) -> str:
    if not (value := environ.get(name, "").strip()):
        raise InputError(f"{name} is not set. This runs as a step of a GitHub workflow, which sets it.")
    return value


def _is_on(value: str) -> bool:
    """A misspelt `true` must not post for real."""
    if value.strip().lower() not in ("", "true", "false"):
        raise InputError("The input `dry-run` must be true or false.")
    return value.strip().lower() == "true"


def _append(path: str | None, text: str) -> None:
    if path:
        with open(path, "a", encoding="utf-8") as file:
            file.write(text)
