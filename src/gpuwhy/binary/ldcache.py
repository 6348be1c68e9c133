"""`/etc/ld.so.cache`, in the new layout, the old one, or the old followed by the new."""

from __future__ import annotations

import struct
from typing import NamedTuple

from gpuwhy.binary.data import Malformed, c_string, take, unpack

_OLD, _NEW = b"ld.so-1.7.0", b"glibc-ld.so.cache1.1"


class CacheEntry(NamedTuple):
    name: str
    path: str


def read_cache(data: bytes) -> list[CacheEntry]:
    """The entries in the file's order, which puts a name's preferred copy first."""
    start = 0
    if data.startswith(_OLD):
        (count,) = unpack("=I", data, 12)
        strings = 16 + 12 * count
        start = (strings + 7) & ~7
        if not data.startswith(_NEW, start):
            return _entries(data, "=4xII", 16, count, strings)
    elif not data.startswith(_NEW):
        raise Malformed("not a loader cache")
    return _entries(data, "=4xII12x", start + 48, unpack("=I", data, start + 20)[0], start)


def _entries(data: bytes, layout: str, offset: int, count: int, strings: int) -> list[CacheEntry]:
    rows = struct.iter_unpack(layout, take(data, offset, count * struct.calcsize(layout)))
    return [CacheEntry(c_string(data, strings + name), c_string(data, strings + path)) for name, path in rows]
