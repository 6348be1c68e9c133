"""Rewrites whole the few kinds of text whose raw bytes can't be searched or counted in lines."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Iterator

from gpuwhy.logs.input.sniff import wide_encoding
from gpuwhy.logs.input.stream import CHUNK, Stream

_PROGRESS_MARKS = (b"%", b"it/s", b"s/it", b"B/s", b"ETA", b"\b")


def searchable(stream: Stream, head: bytes) -> Stream:
    """The same text with ASCII as ASCII and `\\n` at the ends of lines."""
    if encoding := wide_encoding(head):
        stream = _from_chunks(_to_utf8(stream.chunks(), encoding))
    elif head.startswith(codecs.BOM_UTF8):
        stream.read(len(codecs.BOM_UTF8))
    if b"\n" not in stream.peek(4096).rstrip() and _ends_lines_with_cr(stream.peek(CHUNK)):
        stream = _from_chunks(chunk.replace(b"\r", b"\n") for chunk in stream.chunks())
    return stream


def _from_chunks(chunks: Iterable[bytes]) -> Stream:
    filled = filter(None, chunks)
    return Stream(lambda size: next(filled, b""))


def _to_utf8(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    for chunk in chunks:
        yield decoder.decode(chunk).encode()


def _ends_lines_with_cr(head: bytes) -> bool:
    """A progress bar also has only `\\r`, but it redraws a single line."""
    if b"\n" in head.rstrip() or b"\r" not in head:
        return False
    parts = [part for part in head.split(b"\r", 200)[:200] if part.strip()]
    forms = {part.translate(None, b"0123456789 ") for part in parts}
    bars = sum(any(mark in part for mark in _PROGRESS_MARKS) for part in parts)
    return bars * 2 < len(parts) and not (head.startswith(b"\r") and len(forms) * 2 < len(parts))
