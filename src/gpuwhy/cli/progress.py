"""A progress bar on standard error, for work that turns out to be long, on a terminal only."""

from __future__ import annotations

import os
import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

PATIENCE = 0.7  # seconds of work before the bar appears


class ProgressBar:
    """A context manager, and the callback that moves the bar: `bar(done, total)`. It leaves nothing on the screen."""

    def __init__(self, label: str, *, in_bytes: bool = True) -> None:
        self._label = label
        self._in_bytes = in_bytes
        self._wanted = sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._next_draw = time.monotonic() + PATIENCE
        self._bar: Progress | None = None

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar:
            self._bar.stop()

    def __call__(self, done: int, total: int | None) -> None:
        if not self._wanted or time.monotonic() < self._next_draw:
            return
        if self._bar is None:
            self._bar = self._make()
            self._bar.add_task(self._label, total=total, completed=done)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total, refresh=True)
        self._next_draw = time.monotonic() + 0.1

    def _make(self) -> Progress:
        from rich import progress
        from rich.console import Console

        count = progress.DownloadColumn() if self._in_bytes else progress.MofNCompleteColumn()
        # No thread to redraw it: `triage` may start processes while it shows.
        return progress.Progress(
            *("{task.description}", progress.BarColumn(), count, progress.TimeRemainingColumn()),
            console=Console(stderr=True),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
        )
