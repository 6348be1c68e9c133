"""Decodes lines that are not UTF-8. One log often mixes it with the code page of a Windows console."""

from __future__ import annotations

import re

# The bytes of everyday words in each code page. The one that accounts for most of a text wins; the earlier, in a tie.
_TYPICAL = (
    ("cp949", rb"(?:[\xb0-\xc8][\xa1-\xfe])+"),
    ("gb18030", rb"(?:[\xa1\xa3\xb0-\xd7][\xa1-\xfe]){2,}"),
    ("cp932", rb"(?:[\x81-\x83\x88-\x97][\x40-\x7e\x80-\xfc]){2,}"),
    ("cp1251", rb"[\xc0-\xff]{3,}|(?<![\w\x80-\xff])[\xc0-\xff]{1,2}(?= [\xc0-\xff])"),
    ("cp866", rb"[\x80-\xaf\xe0-\xef]{3,}"),
    ("cp950", rb"(?:[\xa1\xa4-\xc6][\x40-\x7e\xa1-\xfe]){2,}"),
    ("cp850", rb"(?<=[A-Za-z ])[\x81-\x84\x87-\x8a\xa1\xa2\xa4](?=[A-Za-z .])|(?<=[a-z])[\x94\xe1](?=[a-z])"),
)
# Hangul has the codes of the first two thirds of common Chinese, so a few bytes of it may well be Chinese.
_ENOUGH_HANGUL = 16
_ASCII = bytes(range(128))


def decode_mixed(data: bytes) -> str:
    lines = data.split(b"\n")
    legacy = {index for index, line in enumerate(lines) if _is_legacy(line)}
    encoding = _guess(b"\n".join(lines[index] for index in sorted(legacy)))
    return "\n".join(
        line.decode(encoding if index in legacy else "utf-8", "replace") for index, line in enumerate(lines)
    )


def _is_legacy(line: bytes) -> bool:
    """UTF-8 with a character cut in two, as when ranks collide in a progress bar, is still UTF-8."""
    kept = line.decode(errors="ignore").encode()
    return len(line) - len(kept) > 0 and _high(kept) < 0.7 * _high(line)


def _guess(data: bytes) -> str:
    sample = data[: 1 << 16]
    best, most = "cp1252", 0.6 * _high(sample)
    for encoding, pattern in _TYPICAL:
        score = _high(b"".join(re.findall(pattern, sample)))
        if score > most and (encoding != "cp949" or score >= _ENOUGH_HANGUL):
            best, most = encoding, score
    return best


def _high(data: bytes) -> int:
    return len(data.translate(None, _ASCII))
