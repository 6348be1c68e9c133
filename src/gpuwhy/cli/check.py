"""Diagnose an environment before anything runs: what its builds need, what would really load, and the driver."""

from __future__ import annotations

import argparse

from gpuwhy.cli.output import add_format, show
from gpuwhy.cli.target import add_target, machine_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    from gpuwhy.api.check import judge

    return show(judge(machine_of(args)), args.format)
