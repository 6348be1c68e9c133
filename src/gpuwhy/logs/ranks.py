"""Tells which rank, host and GPU wrote a line, and when."""

from __future__ import annotations

import re
from typing import NamedTuple

from gpuwhy.model.pattern import lazy

_RANK = lazy(
    r"\[(?:rank|default) ?(\d+)\]|-- Process (\d+) terminated|\[\d+,(\d+)\]<std"
    r"|\b(?:(?:local_)?rank ?[=:_] ?|(?:on|from) rank |(?-i:Rank )|Worker_(?:DP\d+_)?[A-Z]P)(\d{1,6})\b(?!:[\w\[])",
    re.IGNORECASE,
)
_LABEL = lazy(r"\s*(\d{1,4}): ")  # srun --label
_HOST = lazy(
    r"([a-z][\w.-]*):\d+:\d+ \[\d+\] |^(?!python)(?:slurmstepd-)?([a-z][a-z\d-]{0,30}\d|(?:\d+\.){3}\d+): "
    r"|\d\d:\d\d:\d\d\S* (\S+) kernel:| ON (\S+) CANCELLED"
    r"|srun: error: ([\w.-]+): |pid=\d+, ip=([\d.]+)|^\[pod/([\w.-]+)/|hostname=([\w.-]+)| on node ([\w.-]+)"
)
_GPU = lazy(r"\(PCI:([\w:.]+)\)|\b(?:GPU |cuda:|on device |current device: )(\d{1,2})\b(?![:.]\d)|:\d+ \[(\d+)\] ")
_MEMBER = lazy(r"\b([a-z][\w.-]{0,80}):\d+:\d+ \[\d+\] [^\n]{0,60}comm \S+ rank (\d+)|host : (\S+)\nrank : (\d+)")
_JOB_HOST = lazy(
    r"executed on host\(s\) <(?:\d+\*)?([\w.-]+)>,"
    r"|^(?:SLURM_(?:JOB_)?NODELIST ?[=:]|Running on (?:host|node):?) ?([\w.-]+)$",
    re.MULTILINE,
)
_FILE_RANK = lazy(r"(?:rank|worker|task|proc)[-_.]?(\d+)|attempt_\d+[/\\](\d+)[/\\]", re.IGNORECASE)
_FILE_HOST = lazy(r"(?<![a-z])((?:node|host|gpu|cn|nid|dgx|compute|ip)[-_]?\d+(?:-\d+)*)", re.IGNORECASE)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TIME = lazy(
    rf"(?:(\d\d)[-/](\d\d)[ T]|[IWEF](\d\d?)(\d\d) |({'|'.join(_MONTHS)}) +(\d\d?) )(\d\d:\d\d:\d\d(?:\.\d+)?)"
)


class Writer(NamedTuple):
    rank: int | None
    host: str | None
    gpu: str | None


def writer_of(before: str, after: str) -> Writer:
    """Who wrote the message that starts between two parts of a line. Ranks collide mid-line, so the nearest wins."""
    earlier = [*_RANK.finditer(before)]
    rank = earlier[-1] if earlier else _LABEL.match(before) or _RANK.search(after)
    line = before + after
    return Writer(int(_group(rank) or 0) if rank else None, _group(_HOST.search(line)), _group(_GPU.search(line)))


def writer_of_file(name: str) -> Writer:
    """What a log's name says, in a folder of files per rank or node."""
    rank = _group(_FILE_RANK.search(name))
    hosts = _FILE_HOST.findall(name)
    return Writer(None if rank is None else int(rank), hosts[-1] if hosts else None, None)


def hosts_of_ranks(text: str) -> dict[int, str]:
    """The hosts that NCCL's start-up lines and torchrun's summary give for ranks."""
    return {int(found[2] or found[4]): found[1] or found[3] for found in _MEMBER.finditer(text)}


def host_of_job(text: str) -> str | None:
    """The one host that a scheduler or a batch script says the job ran on."""
    return _group(_JOB_HOST.search(text))


def time_of(line: str) -> str | None:
    """A line's time as `MM-DD hh:mm:ss`, which sorts. Many loggers leave the year out."""
    found = _TIME.search(line, 0, 200)
    if found is None:
        return None
    month = _MONTHS.index(found[5]) + 1 if found[5] else int(found[1] or found[3])
    return f"{month:02}-{int(found[2] or found[4] or found[6]):02} {found[7]}"


def _group(found: re.Match[str] | None) -> str | None:
    return found[found.lastindex] if found and found.lastindex else None
