"""Find the root cause in a log, a traceback or a whole issue thread. Several paths, or a folder, are one job."""

from __future__ import annotations

import argparse

from gpuwhy.api.explain import facts_of_files, judge
from gpuwhy.cli.output import add_format, show
from gpuwhy.cli.progress import ProgressBar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="logs, folders or archives; - or none for standard input")
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    with ProgressBar("Reading") as bar:
        facts = facts_of_files(args.paths or ["-"], bar)
    return show(judge(facts), args.format)
