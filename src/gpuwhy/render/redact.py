"""Replaces what is private in a set of texts, the same way in each, so that they still fit together."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable

from gpuwhy.render.private import Private, find_addresses, find_private, is_private

_STAND_INS = {"secret": "REDACTED{}", "uuid": "{:08d}-0000-0000-0000-000000000000"}
_CASELESS = ("user", "host", "email", "hidden")
_SHORT = 4  # A name shorter than this is too like a word to be replaced in running text.
_HOME = re.compile(r"(?<![\w./-])(?:/home|/Users|[A-Za-z]:\\Users)[/\\](user\d+)(?!\w)", re.IGNORECASE)


class Redactor:
    """Learns the private words of `texts`, adds those already `known`, and gives each a numbered stand-in.

    A word that is private in one place is replaced in every place: `/home/ada` gives away `/scratch/ada_runs` too.
    Two words never share a stand-in, so paths and hosts that differed still differ. `keep` are words to leave alone.
    """

    def __init__(self, texts: Iterable[str], known: Iterable[Private] = (), keep: Iterable[str] = ()) -> None:
        self._corpus = "\n".join(texts)
        self._lowered = self._corpus.lower()
        self._keep = {word.lower() for word in keep}
        self._counts: Counter[str] = Counter()
        self._stand_ins: dict[str, str] = {}
        self._patterns: dict[str, str] = {}
        for item in (*filter(is_private, known), *find_private(self._corpus), *find_addresses(self._corpus)):
            self._learn(item)
        longest_first = sorted(self._patterns, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(self._patterns.__getitem__, longest_first)) or "(?!)")

    def text(self, text: str) -> str:
        return self._pattern.sub(self._replace, text)

    def names(self) -> set[str]:
        """The users, hosts and hidden words that are replaced, in lower case."""
        return {key for key, stand_in in self._stand_ins.items() if stand_in.startswith(_CASELESS)}

    def command(self, command: str) -> str:
        """As `text`, but the first user's home and name become variables, so that its owner can still run it."""
        if (home := os.environ.get("HOME", "").rstrip("/")) and self.text(home) != home:
            command = re.sub(rf"(?<![\w./-]){re.escape(home)}(?![\w.-])", _variable, command)
        command = self.text(command)
        if re.search(r"[A-Za-z]:\\", command):
            powershell = "$env:" in command or command.startswith("& ")
            home = "$env:USERPROFILE" if powershell else "%USERPROFILE%"
            if powershell:  # Only double quotes expand a variable.
                command = re.sub(r"'([^'\"$`]*)'", lambda found: _requote(found[0]), command)
            return _HOME.sub(lambda found: home if found[1].lower() == "user1" else found[0], command)
        return re.sub(r"(?:(?<![\w./-])/(?:home|Users)/|(?<=/))user1(?![A-Za-z0-9])", _variable, command)

    def _learn(self, item: Private) -> None:
        kind, text = item.kind, item.text
        key = text.lower() if kind in _CASELESS else text
        if kind == "secret" and key in self._patterns:  # A short one is replaced in each setting that shows it.
            if (pattern := _pattern(item, False)) not in self._patterns[key]:
                self._patterns[key] += f"|{pattern}"
            return
        if key in self._stand_ins or text.lower() not in self._lowered:
            if kind == "host" and key not in self._stand_ins:
                self._learn_short_name(key, None)
            return
        self._stand_ins[key] = self._new_stand_in(item)
        self._patterns[key] = _pattern(item, only_as_home=key in self._keep)
        if kind == "host":
            self._learn_short_name(key, self._stand_ins[key])
        elif kind == "user" and "@" in key and is_private(name := Private(kind, key.partition("@")[0])):
            self._learn(name)

    def _learn_short_name(self, host: str, stand_in: str | None) -> None:
        """`node07.example.org` is also `node07`. A first part with no digit, as in `login.example.org`, is a word."""
        short = Private("host", host.partition(".")[0])
        if short.text != host and is_private(short) and (stand_in is None or re.search(r"[\d-]", short.text)):
            self._learn(short)

    def _new_stand_in(self, item: Private) -> str:
        prefix = re.match("(?:MIG-|GPU-)*", item.text)[0] if item.kind == "uuid" else ""  # type: ignore[index]
        while True:
            self._counts[item.kind] += 1
            stand_in = prefix + _STAND_INS.get(item.kind, item.kind + "{}").format(self._counts[item.kind])
            if stand_in.lower() not in self._lowered:
                return stand_in

    def _replace(self, found: re.Match[str]) -> str:
        word = found[0]
        if word in self._stand_ins:
            return self._stand_ins[word]
        # Where case counts, `Ada` and `ada` are two folders.
        return self._stand_ins.get(word.lower(), "redacted").capitalize()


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


def _requote(quoted: str) -> str:
    return f'"{quoted[1:-1]}"' if _HOME.search(quoted) else quoted
