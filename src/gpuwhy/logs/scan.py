"""Finds the parts of a log that are worth reading."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from gpuwhy.logs.input.clean import Line, clean_lines
from gpuwhy.logs.sources import Source

__all__ = ["Line", "Passage", "Scan"]

OPENING = 256 << 10
_LOOKAHEAD = 32 << 10  # enough to finish the opening's last line


class Passage(NamedTuple):
    lines: list[Line]  # consecutive
    complete: bool  # the log's opening, which is read whole, rather than a window around an anchor


class Scan:
    """One pass over a source: its first `opening` bytes whole, and then the lines around anchors.

    `anchors` are lower-case ASCII literals, found in any case.
    """

    def __init__(self, source: Source, anchors: Collection[str], opening: int = OPENING) -> None:
        self.source = source
        self.anchors = anchors
        self.opening = opening
        self.repeats: dict[int, int] = {}  # after the pass: line number -> later lines like it, only counted

    def passages(self) -> Iterator[Passage]:
        chunks = iter(self.source.chunks)
        parts, size = [], 0
        while size < self.opening + _LOOKAHEAD and (chunk := next(chunks, None)) is not None:
            parts.append(chunk)
            size += len(chunk)
        head = b"".join(parts)
        if size <= self.opening:
            yield Passage(clean_lines(head), True)
            return
        from gpuwhy.logs.input.engines import finder
        from gpuwhy.logs.input.windows import Windows, after

        end = after(head, self.opening - 1, 0)
        yield Passage(clean_lines(head[:end]), True)
        for number, data in Windows(finder(frozenset(self.anchors)), head, end, self.repeats).cut(chunks):
            yield Passage(clean_lines(data, number), False)
