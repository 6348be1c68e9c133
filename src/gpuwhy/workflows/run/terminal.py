"""A pseudo-terminal that stands in for ours as a job's output.

The job keeps the real terminal for input and as its controlling one, so keys, Ctrl-C and Ctrl-Z never pass through us.
"""

from __future__ import annotations

import fcntl
import os
import termios
from contextlib import suppress

from gpuwhy.workflows.run.relay import Relay

_OUTPUT_MODES = 1


def open_like(real: int) -> tuple[int, int]:
    """The end that we read, and the job's."""
    modes = termios.tcgetattr(real)
    modes[_OUTPUT_MODES] &= ~termios.OPOST  # The real terminal will turn \n into \r\n.
    source, inlet = os.openpty()
    termios.tcsetattr(inlet, termios.TCSANOW, modes)
    _copy_size(real, source)
    return source, inlet


def _copy_size(real: int, source: int) -> bool:
    size, old = (fcntl.ioctl(descriptor, termios.TIOCGWINSZ, bytes(8)) for descriptor in (real, source))
    fcntl.ioctl(source, termios.TIOCSWINSZ, size)
    return size != old


class Mirror:
    """Keeps the two terminals alike."""

    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._real = relay.streams[0]
        self._modes = termios.tcgetattr(relay.source)
        self._processed = termios.tcgetattr(self._real)[_OUTPUT_MODES] & termios.OPOST

    def resize(self) -> bool:
        """Whether the job's terminal got a new size."""
        with self._relay.closing, suppress(OSError):
            return self._relay.open and _copy_size(self._real, self._relay.source)
        return False

    def pass_modes_on(self) -> None:
        """curses sets the keyboard's modes through standard output, and means the real terminal's."""
        with self._relay.closing, suppress(termios.error):
            if self._relay.open and (modes := termios.tcgetattr(self._relay.source)) != self._modes:
                self._modes = list(modes)
                modes[_OUTPUT_MODES] |= self._processed
                termios.tcsetattr(self._real, termios.TCSANOW, modes)
