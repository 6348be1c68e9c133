"""Asks `compat` as the command line does."""

import contextlib
import io
import json
import shlex

from gpuwhy.cli.main import main


def output(line):
    """The exit status, and all that was printed."""
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        status = main(["compat", *shlex.split(line)])
    return status, printed.getvalue()


def ask(line):
    status, text = output(f"{line} --json")
    report = json.loads(text)
    assert status == (report["verdict"] != "none")
    return report


def outcome(line):
    """The first cause, or else the verdict."""
    report = ask(line)
    return report["findings"][0]["cause"] if report["findings"] else report["verdict"]


def install(line):
    return ask(line)["facts"]["install"].splitlines()
