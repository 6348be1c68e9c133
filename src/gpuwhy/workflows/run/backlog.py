"""Output on its way to the observer. The job never waits for it: if it falls far behind, the oldest is dropped."""

from __future__ import annotations

import threading
from collections import deque

_BLOCK = 32 << 10
_MOST_BLOCKS = 256


class Backlog:
    def __init__(self) -> None:
        self.dropped = 0  # bytes
        self._blocks: deque[bytes] = deque()
        self._open = bytearray()
        self._ended = False
        self._changed = threading.Condition()

    def add(self, data: bytes) -> None:
        with self._changed:
            self._open += data
            if len(self._open) >= _BLOCK:
                self._seal()

    def end(self) -> None:
        with self._changed:
            self._ended = True
            self._seal()

    def take(self) -> bytes:
        """The next block, when there is one. Empty at the end."""
        with self._changed:
            self._changed.wait_for(lambda: self._blocks or self._ended)
            return self._blocks.popleft() if self._blocks else b""

    def _seal(self) -> None:
        if self._open:
            self._blocks.append(bytes(self._open))
            self._open.clear()
        if len(self._blocks) > _MOST_BLOCKS:
            self.dropped += len(self._blocks.popleft())
        self._changed.notify()
