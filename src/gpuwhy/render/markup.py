"""Pieces of Markdown in which no text can mention anyone, link, become markup or leave its block."""

from __future__ import annotations

import re
from collections.abc import Iterable

from gpuwhy.render.safe import printable

_WORD = re.compile(r"\(?`[^`]+`[.,;:)]*(?!\S)|\S+")
_PUNCTUATED = re.compile(r"""([("']{0,3})(.+?)([.,;:!?)"']{0,4})""")
# Words and numbers that GitHub leaves as they are. `GH-1` would link to an issue.
_PLAIN = re.compile(r"(?!.*[Gg][Hh]-\d)(?:[^\W_]|(?<=[^\W_])['’/-](?=[^\W_])|(?<=\d)[.,](?=[\dx])|[×…%]|\+\+)+")


def prose(text: str) -> str:
    """One line of running text. Whatever is not a plain word goes in a code span, where GitHub acts on nothing.

    A backslash would not do: mentions and links are made after escapes are read.
    """
    line = " ".join(map(_word, _WORD.findall(printable(text))))
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", line)  # or it would start a list


def code(text: str) -> str:
    text = printable(text).strip()
    ticks = "`" * (_longest_run(text) + 1)
    space = " " * ("`" in text)
    return f"{ticks}{space}{text}{space}{ticks}" if text else ""


def block(lines: Iterable[str], language: str = "text") -> str:
    body = "\n".join(map(printable, lines))
    fence = "`" * max(3, _longest_run(body) + 1)
    return f"{fence}{language}\n{body}\n{fence}"


def folded(summary: str, body: str) -> str:
    """`summary` is our own text: it is HTML there, not Markdown."""
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _word(word: str) -> str:
    before, core, after = _PUNCTUATED.fullmatch(word).groups()  # type: ignore[union-attr]
    if not _PLAIN.fullmatch(core):
        core = code(core[1:-1] if re.fullmatch("`[^`]+`", core) else core)
    return before + core + after


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
