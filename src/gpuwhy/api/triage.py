"""Many jobs' logs in one table."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from gpuwhy.model.errors import InputError
from gpuwhy.workflows.triage.cluster import examine_on_cluster
from gpuwhy.workflows.triage.jobs import find_jobs
from gpuwhy.workflows.triage.local import examine_locally
from gpuwhy.workflows.triage.table import Row, Triage, with_one_name_per_node

__all__ = ["Triage", "triage"]


def triage(
    paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Triage:
    """Explain every job in the files and folders named, and count the faults by cause, node, GPU and day.

    The work is done by `workers` processes on this machine, or by the Dask cluster at the address `scheduler`.
    `progress` is told the jobs done and their total. A job that can't be read is a row, not an error.
    """
    names = [os.fspath(path) for path in ([paths] if isinstance(paths, (str, os.PathLike)) else paths)]
    if not names or "-" in names:
        raise InputError("triage needs files or folders of logs. For one log on standard input, use: gpuwhy explain -")
    if workers is not None and (workers < 1 or scheduler):
        raise InputError("--workers is a number of local processes: 1 or more, and not together with --scheduler.")
    jobs = find_jobs(names)
    rows: dict[str, Row] = {}
    for row in examine_on_cluster(jobs, scheduler) if scheduler else examine_locally(jobs, workers):
        rows[row.job] = row
        if progress:
            progress(len(rows), len(jobs))
    return Triage(with_one_name_per_node([rows[job.name] for job in jobs]))
