"""Examines jobs on an existing Dask cluster, whose workers have gpuwhy and see the logs at the same paths."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from queue import Empty, SimpleQueue
from typing import Any

from gpuwhy.model.errors import InputError
from gpuwhy.workflows.triage.examine import examine, unreadable
from gpuwhy.workflows.triage.jobs import Job
from gpuwhy.workflows.triage.table import Row

CONNECT_SECONDS = 10.0
NO_WORKERS_SECONDS = 120.0  # long enough for a cluster that starts workers on demand


def examine_on_cluster(jobs: Sequence[Job], address: str) -> Iterator[Row]:
    """Rows as they are ready. Dask gives a lost worker's jobs to another."""
    with _connect(address) as client:
        waiting = dict(zip(client.map(examine, jobs, pure=False), jobs, strict=True))
        finished: SimpleQueue[Any] = SimpleQueue()
        for future in waiting:
            future.add_done_callback(finished.put)
        last_sign_of_life = time.monotonic()
        while waiting and time.monotonic() - last_sign_of_life < NO_WORKERS_SECONDS:
            try:
                future = finished.get(timeout=min(1, NO_WORKERS_SECONDS))
            except Empty:
                if not _has_workers(client):
                    continue
            else:
                if row := _result(future, waiting[future]):
                    del waiting[future]
                    yield row
                else:
                    future.add_done_callback(finished.put)
            last_sign_of_life = time.monotonic()
        for job in waiting.values():
            yield unreadable(job, f"The cluster had no workers for {NO_WORKERS_SECONDS:g} s. Start one, and try again.")


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it with: pip install 'gpuwhy[dask]'") from None
    connect: Any = Client
    try:
        return connect(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that `dask scheduler` printed, "
            "or leave --scheduler out to use this machine."
        ) from None


def _has_workers(client: Any) -> bool:
    try:
        return bool(client.nthreads())
    except Exception:  # The scheduler is gone too; Dask reports that in many ways.
        return False


def _result(future: Any, job: Job) -> Row | None:
    """None if the row was lost with its worker before it could be fetched, and is being made again."""
    try:
        row: Row = future.result(timeout=CONNECT_SECONDS)
    except Exception as error:  # The job killed every worker that took it, or they lack gpuwhy.
        if not future.done():
            return None
        return unreadable(job, f"The cluster could not examine it ({error!r}). Try it without --scheduler.")
    return row
