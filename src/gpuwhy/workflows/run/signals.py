"""Gives the job each signal exactly once.

The job shares our process group, so Ctrl-C and `kill -- -GROUP` reach it directly, while `kill PID` reaches only us.
Nothing in a signal says which of the two it was. A witness in the same group does: it gets the one kind only.
"""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress

ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
PASSED_ON = (*ENDING, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGXCPU, signal.SIGABRT, signal.SIGTSTP)
_PATIENCE = 0.1  # A scheduler signals a job's processes one by one.
# Its input ends only if we are killed outright, and whoever did that meant the job. bash would ignore SIGQUIT (3).
_SCRIPT = 'ulimit -c 0; trap "exit 3" QUIT; read line; kill -KILL "$1"'


class Witness:
    def __init__(self, job: int) -> None:
        self._job = job
        self._pid = self._lifeline = 0
        self._felt: dict[int, float] = {}  # signal -> when
        self._start()

    def _start(self) -> None:
        with suppress(OSError):
            theirs, ours = os.pipe()
            quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
            command = ["sh", "-c", _SCRIPT, "sh", str(self._job)]
            try:
                actions = [(os.POSIX_SPAWN_DUP2, theirs, 0), *quiet]
                self._pid = os.posix_spawn("/bin/sh", command, {}, file_actions=actions, setsigmask=())
                self._lifeline = ours
            finally:
                os.close(theirs)
                if not self._pid:
                    os.close(ours)

    def dismiss(self, reaped: bool = False) -> None:
        if self._pid:
            if not reaped:
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)
            os.close(self._lifeline)
            self._pid = 0

    def shared(self, numbers: set[int]) -> set[int]:
        """Those of these signals, which we just got, that the job got too."""
        if not self._pid:
            return numbers & {signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP} if _in_foreground() else set()
        now = time.monotonic()
        while not any(self._felt.get(number, -_PATIENCE) > now - _PATIENCE for number in numbers):
            late = time.monotonic() > now + _PATIENCE
            if not self.look_after() and late:
                return set()
            time.sleep(0.002)
        self._felt.clear()
        return numbers  # It dies of the first of several, so the others are taken to have come the same way.

    def look_after(self) -> bool:
        """Note the signal that has killed or stopped the witness, if one has, and put another in its place."""
        pid, status = os.waitpid(self._pid, os.WNOHANG | os.WUNTRACED) if self._pid else (0, 0)
        if pid:
            stopped = os.WIFSTOPPED(status)
            number = os.WSTOPSIG(status) if stopped else abs(os.waitstatus_to_exitcode(status))
            self.dismiss(reaped=not stopped)
            if stopped or os.WIFSIGNALED(status) or number == signal.SIGQUIT:  # Else the shell itself is at fault.
                self._start()
            self._felt[number] = time.monotonic()
        return bool(pid)


def _in_foreground() -> bool:
    for descriptor in (0, 1, 2):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False


class Inbox:
    """Turns signals into bytes on a pipe. One that was ignored when we started stays so, for the job to inherit."""

    def __init__(self) -> None:
        self.descriptor, outlet = os.pipe()
        for descriptor in (self.descriptor, outlet):
            os.set_blocking(descriptor, False)
        self.caught = [number for number in PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
        self.caught += (signal.SIGCHLD, signal.SIGCONT, signal.SIGWINCH)
        signal.set_wakeup_fd(outlet, warn_on_full_buffer=False)
        for number in self.caught:
            signal.signal(number, _note)

    def take(self) -> set[int]:
        try:
            return set(os.read(self.descriptor, 4096))
        except BlockingIOError:
            return set()

    def restore(self) -> None:
        signal.set_wakeup_fd(-1)
        for number in self.caught:
            signal.signal(number, signal.SIG_DFL)


def _note(number: int, frame: object) -> None:
    """Python has written the number to the pipe."""


def suffer(number: int) -> None:
    """Stop or die by a signal, as the job did, so that whoever waits for us sees what they would have."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))  # Keep the job's core.
    handler = None if number in (signal.SIGKILL, signal.SIGSTOP) else signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)
    if handler is not None:
        signal.signal(number, handler)
