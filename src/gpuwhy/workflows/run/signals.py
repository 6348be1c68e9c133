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
# Its input ends only if we are killed outright, and whoever did that meant the job.
_SCRIPT = 'ulimit -c 0; read line; kill -KILL "$1"'


class Witness:
    def __init__(self, job: int) -> None:
        self._job = job
        self._pid = self._lifeline = 0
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
        deadline = time.monotonic() + _PATIENCE
        while not (felt := self.felt()) and time.monotonic() < deadline:
            time.sleep(0.002)
        # It dies of the first of several, so the others are taken to have come the same way.
        return numbers if felt in numbers else set()

    def felt(self) -> int:
        """The signal that killed or stopped the witness since we last asked, or 0. Another then takes its place."""
        pid, status = os.waitpid(self._pid, os.WNOHANG | os.WUNTRACED) if self._pid else (0, 0)
        if not pid:
            return 0
        stopped = os.WIFSTOPPED(status)
        self.dismiss(reaped=not stopped)
        self._start()
        return os.WSTOPSIG(status) if stopped else os.WTERMSIG(status) or -1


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
