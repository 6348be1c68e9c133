"""The catalogue of messages that programs print. `docs/contributing.md` describes a record."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from gpuwhy.knowledge.store import table

Message = dict[str, Any]

_PIECE = re.compile(r"\\w\+ \)|\\w\*|\\.|\[(?:\\.|[^\]\\])+\]| [?*+]?|…|(?<!\?P)<(?:version|path)>")
_SHORTHAND = {
    r"\w+ )": r"\w{1,60}\b\s?)",  # With its space optional, a repeated word could split a long one in every way.
    r"\w*": r"\w{0,200}",
    "…": r"[\s\S]{0,300}?",
    "<version>": r"\d{1,6}(?:\.\d{1,6}){0,3}",
    "<path>": r"""[^\s'"`,;()\[\]{}<>]{1,400}?""",
}


def messages() -> dict[str, Message]:
    records: dict[str, Message] = table("messages")["message"]
    return records


@cache
def by_anchor(general: bool) -> dict[str, list[str]]:
    """The names of the known messages, or of the general turns of phrase, that each anchor calls for."""
    index: dict[str, list[str]] = {}
    for name, message in messages().items():
        if message.get("general", False) == general:
            for anchor in [message["anchor"]] if isinstance(message["anchor"], str) else message["anchor"]:
                index.setdefault(anchor, []).append(name)
    return index


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """A record's pattern. A space also matches a line break or nothing, as wrapping adds one and pasting drops one."""
    expanded = _PIECE.sub(lambda piece: r"\s?" if piece[0][0] == " " else _SHORTHAND.get(piece[0], piece[0]), pattern)
    return re.compile(expanded, re.IGNORECASE | re.MULTILINE | re.ASCII)
