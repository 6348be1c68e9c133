"""Replaces what is private in a set of texts, the same way in each, so that they still fit together."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from gpuwhy.render.private import Private, find_addresses, find_private, is_private

_STAND_INS = {"secret": "REDACTED{}", "uuid": "{:08d}-0000-0000-0000-000000000000"}
_CASELESS = ("user", "owner", "host", "email", "hidden")
_SHORT = 4  # A name shorter than this is too like a word to be replaced in running text.
_WINDOWS_HOME = re.compile(r"[a-z]:\\Users\\user1(?!\w)", re.IGNORECASE)
_FOR_CMD = re.compile(r'^(?:set |call |")|conda|mamba|forge|python_embed')


class Redactor:
    """Learns the private words of `texts`, adds those already `known`, and gives each a numbered stand-in.

    A word that is private in one place is replaced in every place: `/home/ada` gives away `/scratch/ada_runs` too.
    Two words never share a stand-in, so paths and hosts that differed still differ. `keep` are words to leave alone.
    """

    def __init__(self, texts: Iterable[str], known: Iterable[Private] = (), keep: Iterable[str] = ()) -> None:
        self._corpus = "\n".join(texts)
        self._lowered = _lower(self._corpus)
        self._keep = {word.lower() for word in keep}
        self._counts: Counter[str] = Counter()
        self._stand_ins: dict[str, str] = {}
        self._patterns: dict[str, set[tuple[str, re.Pattern[str]]]] = {}  # a word in lower case -> keys and settings
        for item in (*filter(is_private, known), *find_private(self._corpus), *find_addresses(self._corpus)):
            self._learn(item)

    def text(self, text: str) -> str:
        parts, done = [], 0
        for start, end, key in sorted(self._places(text), key=lambda place: (place[0], -place[1], place[2])):
            if start >= done:
                stand_in = self._stand_ins[key]
                # Where case counts, `Ada` and `ada` are two folders.
                parts += [text[done:start], stand_in if text[start:end] == key else stand_in.capitalize()]
            done = max(done, end)
        return "".join([*parts, text[done:]])

    def names(self) -> set[str]:
        """The users, hosts and hidden words that are replaced, in lower case."""
        return {key for key, stand_in in self._stand_ins.items() if stand_in.startswith(_CASELESS)}

    def command(self, command: str) -> str:
        """As `text`, but the first user's home and name become variables, so that its owner can still run it."""
        if (home := os.environ.get("HOME", "").rstrip("/")) and self.text(home) != home:
            command = re.sub(rf"(?<![\w./-]){re.escape(home)}(?![\w.-])", _variable, command)
        command = self.text(command)
        if re.search(r"[A-Za-z]:\\", command):
            return _on_windows(command)
        return re.sub(r"(?:(?<![\w./-])/(?:home|Users)/|(?<=/))user1(?![A-Za-z0-9])", _variable, command)

    def _places(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Each word is sought as plain text first: one pattern for thousands of hosts would take minutes."""
        lowered = _lower(text)
        for word, patterns in self._patterns.items():
            start = lowered.find(word)
            while start >= 0:
                yield from ((start, start + len(word), key) for key, each in patterns if each.match(text, start))
                start = lowered.find(word, start + 1)

    def _learn(self, item: Private) -> None:
        kind, word = item.kind, _lower(item.text)
        key = word if kind in _CASELESS else item.text
        if key in self._stand_ins:
            if kind == "secret" and len(key) < 2 * _SHORT:  # A short one is replaced in each setting that shows it.
                self._patterns[word].add((key, re.compile(_pattern(item, only_as_home=False))))
            return
        if word not in self._lowered:
            if kind == "host":
                self._learn_short_name(key, any_word=True)
            return
        if kind == "owner":
            if re.match(r"user\d", word) or any(self._places(item.text)):
                return
            self._counts["user"] = max(self._counts["user"], 1)  # It may be a project, so it must not become $USER.
            item = item._replace(kind="user")
        self._stand_ins[key] = self._new_stand_in(item)
        self._patterns.setdefault(word, set()).add((key, re.compile(_pattern(item, only_as_home=key in self._keep))))
        if kind == "host":
            self._learn_short_name(key, any_word=False)
        elif kind == "user" and "@" in key and is_private(name := Private(kind, key.partition("@")[0])):
            self._learn(name)

    def _learn_short_name(self, host: str, any_word: bool) -> None:
        """`node07.example.org` is also `node07`. A first part with no digit, as in `login.example.org`, is a word."""
        short = Private("host", host.partition(".")[0])
        if short.text != host and is_private(short) and (any_word or re.search(r"[\d-]", short.text)):
            self._learn(short)

    def _new_stand_in(self, item: Private) -> str:
        prefix = re.match("(?:MIG-|GPU-)*", item.text)[0] if item.kind == "uuid" else ""  # type: ignore[index]
        while True:
            self._counts[item.kind] += 1
            stand_in = prefix + _STAND_INS.get(item.kind, item.kind + "{}").format(self._counts[item.kind])
            if stand_in.lower() not in self._lowered:
                return stand_in


def _lower(text: str) -> str:
    return text.replace("İ", "i").lower()  # That letter alone would grow longer.


def _pattern(item: Private, only_as_home: bool) -> str:
    kind, text = item.kind, item.text
    word = re.escape(text)
    if kind == "secret":
        return word if len(text) >= 2 * _SHORT else f"(?<={re.escape(item.after)}){word}"
    if kind == "hidden" and not only_as_home:
        return f"(?i:{word})"
    if kind not in _CASELESS:
        return rf"(?<!\d)(?<!\d\.)(?<!\.so\.)(?<!==){word}(?!\.?\d)"
    if only_as_home:
        return rf"(?i:(?:(?<=home/)|(?<=users[/\\])){word})(?![\w.-])"
    if len(text) < _SHORT and text.isalpha():
        return rf"(?i:(?<=[/\\@=]){word}(?![\w.-])|(?<![\w.-]){word}(?=@))"
    after = r"(?![A-Za-z0-9])" if text[-1].isdigit() else "(?![A-Za-z])"
    return rf"(?<![A-Za-z])(?i:{word}){after}"


def _variable(found: re.Match[str]) -> str:
    before, after = found.string[: found.start()], found.string[found.end() :]
    name = "USER" if found[0] == "user1" else "HOME"
    variable = f"${{{name}}}" if after.startswith("_") else f"${name}"
    return f"'\"{variable}\"'" if before.count("'") % 2 else variable


def _on_windows(command: str) -> str:
    """Commands are written for cmd where conda or a portable Python is in use, and otherwise for PowerShell."""
    if "$env:" not in command and not command.startswith("& ") and _FOR_CMD.search(command):
        return _WINDOWS_HOME.sub("%USERPROFILE%", command)
    # Only double quotes expand a variable, and only `&` runs one.
    command = re.sub(rf"'({_WINDOWS_HOME.pattern}[^'\"$`]*)'", r'"\1"', command, flags=re.IGNORECASE)
    return "& " * bool(_WINDOWS_HOME.match(command)) + _WINDOWS_HOME.sub("$env:USERPROFILE", command)
