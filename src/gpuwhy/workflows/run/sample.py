"""Looks now and then at a job's processes: which programs they are, with what variables, and what they have mapped."""

from __future__ import annotations

import os
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

_MAPPED = re.compile(rb" (/dev/nvidia\S*|/[^\n]*\.so[.\d]*)$", re.MULTILINE)
_MOST_PROCESSES = 64  # in one look
_MOST_PROGRAMS = 64
_SHORTEST, _LONGEST = 0.002, 2.0  # seconds between looks
_SHARE = 0.01  # of one processor, once the job is under way


class Sighting(NamedTuple):
    """One program, over all the processes that ran it."""

    real: str
    called: str  # its first argument
    cwd: str
    environ: Mapping[str, str]  # of the last of them to start
    mapped: frozenset[str]  # libraries, and the GPU's device nodes
    elsewhere: bool = False  # in a container of its own


def initial_environ(pid: int | str) -> dict[str, str]:
    """The variables that a process was started with. Empty where /proc doesn't tell."""
    entries = (entry.partition("=") for entry in os.fsdecode(_read(pid, "environ")).split("\0"))
    return {name: value for name, sign, value in entries if sign}


def sight(pid: int) -> Sighting | None:
    with suppress(OSError):
        real, cwd = (os.readlink(f"/proc/{pid}/{name}") for name in ("exe", "cwd"))
        called = os.fsdecode(_read(pid, "cmdline").partition(b"\0")[0])
        environ, mapped = initial_environ(pid), frozenset(map(os.fsdecode, _MAPPED.findall(_read(pid, "maps"))))
        elsewhere = not os.path.samefile(f"/proc/{pid}/root", "/")
        if called and mapped and real == os.readlink(f"/proc/{pid}/exe"):  # Else it changed as we looked.
            return Sighting(real, called, cwd, environ, mapped, elsewhere)
    return None


def _read(pid: int | str, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
    except OSError:
        return b""


def _family(pid: int) -> Iterator[int]:
    found = [pid]
    for parent in found:
        yield parent
        if len(found) < _MOST_PROCESSES:
            with suppress(OSError):
                for thread in os.listdir(f"/proc/{parent}/task")[:_MOST_PROCESSES]:
                    found += map(int, _read(parent, f"task/{thread}/children").split())
        del found[_MOST_PROCESSES:]


class Sampler(threading.Thread):
    """Looks often while the job is young, when libraries load and most failures happen, and ever more rarely after."""

    def __init__(self, job: int) -> None:
        super().__init__(daemon=True)
        self._job = job
        self._ours = _read("self", "cmdline")  # The job is a copy of us until it has started.
        self._programs: dict[tuple[str, str], Sighting] = {}
        self._known: set[tuple[int, str]] = set()
        self._ended = threading.Event()

    def run(self) -> None:
        started = time.monotonic()
        while self._ours:
            before = time.thread_time()
            self._look()
            age, cost = time.monotonic() - started, time.thread_time() - before
            if self._ended.wait(max(_SHORTEST, min(age / 20, _LONGEST), min(cost / _SHARE, age / 4))):
                return

    def stop(self) -> None:
        self._ended.set()
        self.join(1)

    def sightings(self) -> list[Sighting]:
        """In the order in which they last started."""
        return list(self._programs.values())

    def _look(self) -> None:
        seen = set()
        for pid in _family(self._job):
            if _read(pid, "cmdline") != self._ours and (new := sight(pid)):
                seen.add((pid, new.real))
                self._add(new, (pid, new.real) not in self._known)
        self._known = seen

    def _add(self, new: Sighting, just_started: bool) -> None:
        key = (new.real, new.called)
        if re.search(r"^[^/]*[: ]", new.called):  # A worker that renames itself overwrites its variables too.
            key, just_started = next((each for each in self._programs if each[0] == new.real), key), False
        old = self._programs.get(key, new)
        if just_started:
            self._programs.pop(key, None)
            # The same program with another search path is another case.
            same = all(old.environ.get(name) == new.environ.get(name) for name in ("LD_LIBRARY_PATH", "LD_PRELOAD"))
            old = new._replace(mapped=old.mapped) if same else new
        self._programs[key] = old._replace(mapped=old.mapped | new.mapped)
        if len(self._programs) > _MOST_PROGRAMS:
            del self._programs[min(self._programs, key=lambda key: len(self._programs[key].mapped))]
