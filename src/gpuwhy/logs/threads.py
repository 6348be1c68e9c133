"""Tells who is speaking in an issue thread."""

from __future__ import annotations

import re

from gpuwhy.logs.text import Text
from gpuwhy.model.pattern import lazy

_WHO = r"@?(?P<who>[A-Za-z][\w-]{0,38})"
_WHEN = r"(?:on \w+ \d|\d+ \w+ ago|an? \w+ ago|last \w+|yesterday|this |now)"
_HEADER = lazy(
    rf"(?:#+ |\*\*|Open |Closed )?{_WHO}(?:\*\*)?"
    rf"(?:\s(?:commented|opened|replied)\s{_WHEN}| (?:wrote|said|commented):$| · \w+ · )"
    r"|\[(?P<bracketed>[a-z][a-z_-]{1,30}\d{0,4})\]$",
    re.MULTILINE,
)


def speakers(text: Text) -> dict[int, str]:
    """The lines (by index) at which a speaker starts. Empty unless the text is a thread."""
    if not any(sign in text.string for sign in ("commented", "opened ", "replied", "wrote:", "said:", " · ", "]\n")):
        return {}
    found = {index: _HEADER.match(text.string, start) for index, start in enumerate(text.starts[:-1])}
    turns = {index: header["who"] or header["bracketed"] for index, header in found.items() if header}
    if len(turns) == 1 and found[min(turns)]["bracketed"]:  # type: ignore[index]
        return {}  # One bracketed word is a section of some tool's output.
    return turns
