"""Compare snapshots."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpuwhy.model.errors import InputError
from gpuwhy.model.machine import Machine
from gpuwhy.model.report import Unchecked
from gpuwhy.workflows.diff.compare import Comparison, compare
from gpuwhy.workflows.snapshot.store import load_snapshots


def diff(*paths: str | os.PathLike[str]) -> Comparison:
    """Compare a good snapshot with a bad one or, given more or a folder of them, group those that are equal.

    Among many, a file that can't be read is listed and passed over. Raises InputError if fewer than two can be.
    """
    files = [file for path in paths for file in _files(os.fspath(path))]
    unreadable: list[Unchecked] = []
    comparison = compare(_machines(files, unreadable))
    if sum(len(group.files) for group in comparison.groups) < 2:
        advice = "Give two snapshots or more, as in: gpuwhy diff GOOD BAD"
        raise InputError(unreadable[0].why if unreadable else advice)
    return replace(comparison, unreadable=tuple(unreadable))


def _files(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    try:
        names = [entry.name for entry in os.scandir(path) if entry.is_file() and not entry.name.startswith(".")]
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    # node2 comes before node10
    names.sort(key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(20), name))
    return [os.path.join(path, name) for name in names]


def _machines(files: Sequence[str], unreadable: list[Unchecked]) -> Iterator[tuple[str, Machine]]:
    for file in files:
        try:
            machines = load_snapshots(file)
        except InputError as error:
            unreadable.append(Unchecked(file, str(error)))
            continue
        for number, machine in enumerate(machines, 1):
            yield f"{file}#{number}" if len(machines) > 1 else file, machine
