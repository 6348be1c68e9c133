"""Takes text out of panels drawn with box characters, as rich, typer and uv draw them."""

from __future__ import annotations

import re
from itertools import groupby, pairwise
from typing import NamedTuple

from gpuwhy.logs.input.unwrap import Row, starts_a_line

# A launcher may have put its prefix before the box.
_PREFIX = r"((?:[^│┃║╭╰┌└┏┗╔╚├┡╠]{0,80}[:\])>] ?)?) *"
_RULE = re.compile(_PREFIX + r"[╭╰┌└┏┗╔╚├┡╠][─━═┬┴┼┳┻╇╦╩╬]{2,}(?: (.*?) [─━═]+)?[╮╯┐┘┓┛╗╝┤┩╣]? *$")
_TITLE = re.compile(_PREFIX + r"[╭┌┏╔][─━═] (.*?) [─━═]+[╮┐┓╗]? *$")
_SIDES = re.compile(_PREFIX + r"[│┃║] ?(.*)")


class _Inside(NamedTuple):
    number: int
    prefix: str
    text: str
    width: int  # of the room between the borders; 0 without a right border


def unbox(rows: list[Row]) -> list[Row]:
    result: list[Row] = []
    for boxed, group in groupby(((row, _inside(*row)) for row in rows), key=lambda pair: pair[1] is not None):
        if boxed:
            result += _rejoin([inside for _, inside in group if inside])
        else:
            result += [(number, _title(text)) for (number, text), _ in group]
    return result


def _title(text: str) -> str:
    match = None if text.isascii() or len(text) > 500 else _TITLE.match(text) or _RULE.match(text)
    return match[1] + (match[2] or "") if match else text


def _inside(number: int, text: str) -> _Inside | None:
    match = None if text.isascii() else _SIDES.match(text.rstrip())
    if not match:
        return None
    if match[2].endswith(("│", "┃", "║")):
        room = match[2][:-1].removesuffix(" ")
        return _Inside(number, match[1], room.rstrip(), len(room))
    return _Inside(number, match[1], match[2], 0)


def _rejoin(rows: list[_Inside]) -> list[Row]:
    wraps = [_wraps(row, rest) for row, rest in pairwise(rows)]
    # A box that breaks lines between words fills a row only by chance, or with a word that is longer than the row.
    by_words = any(wrapped and len(row.text) < row.width - 1 for row, wrapped in zip(rows, wraps, strict=False))
    lines = [(rows[0].number, [rows[0].prefix, rows[0].text])]
    for row, rest, wrapped in zip(rows, rows[1:], wraps, strict=False):
        if wrapped:
            mid_word = len(row.text) == row.width and not (by_words and " " in row.text.strip())
            lines[-1][1].append(rest.text if mid_word else " " + rest.text)
        else:
            lines.append((rest.number, [rest.prefix, rest.text]))
    return [(number, "".join(parts)) for number, parts in lines]


def _wraps(row: _Inside, rest: _Inside) -> bool:
    """Whether the next row's first word was left out of this one for lack of room."""
    if not (row.width and row.text and rest.text) or row.prefix != rest.prefix or "│" in row.text + rest.text:
        return False
    if starts_a_line(rest.text) or rest.text.startswith(("  ", "❱")):
        return False
    return len(row.text) + 1 + len(rest.text.split(" ", 1)[0]) > row.width
