"""`gpuwhy.explain` and `gpuwhy.explain_files`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from gpuwhy.diagnose.engine import diagnose
from gpuwhy.logs.reader import read_logs
from gpuwhy.logs.sources import Progress, open_data, open_paths
from gpuwhy.model.facts import Fact, Kind
from gpuwhy.model.report import Report


def explain(text: str | bytes, *, name: str = "log") -> Report:
    """Diagnose a log, a traceback or an issue thread. Bytes may be any file that `gpuwhy explain` reads.

    `name` is what the evidence calls the text. Raises InputError if there is no text to read.
    """
    return judge(read_logs(open_data(text, name)))


def explain_files(paths: Iterable[str | os.PathLike[str]] | str | os.PathLike[str]) -> Report:
    """Diagnose files, folders and archives as one job. Raises InputError if none of them is a readable log."""
    return judge(facts_of_files([paths] if isinstance(paths, (str, os.PathLike)) else paths))


def facts_of_files(paths: Iterable[str | os.PathLike[str]], progress: Progress | None = None) -> list[Fact]:
    skipped: list[Fact] = []

    def skip(name: str, why: str) -> None:
        skipped.append(Fact(Kind.UNCHECKED, name, f"It {why}"))

    return [*read_logs(open_paths([os.fspath(path) for path in paths], progress, skip)), *skipped]


def judge(facts: Sequence[Fact]) -> Report:
    return diagnose(facts)
