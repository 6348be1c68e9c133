"""The `gpuwhy` command: picks a subcommand, and turns errors into a message and an exit status."""

from __future__ import annotations

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from functools import partial

from gpuwhy import __version__
from gpuwhy.model.errors import InputError

# Each is a module of this package with `add_arguments(parser)` and `run(args) -> int`, imported only when chosen.
COMMANDS = {
    "explain": "find the root cause in a log, a traceback or an issue thread",
    "check": "diagnose an environment before anything runs (the default)",
    "which": "show which file a library loads from, and its true version",
    "compat": "say whether versions would work together, and what they need",
    "fix": "find the smallest repair, and apply or undo it",
    "run": "run a command, and explain it if the GPU fails",
    "snapshot": "save an environment in one file that is safe to share",
    "diff": "compare snapshots, the likely culprit first",
    "triage": "put many jobs' logs in one table",
    "causes": "list the root causes, or explain one",
}
BAD_INPUT = 2


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help", "--version")):
        arguments.insert(0, "check")
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")  # A legacy console must not crash on a log's characters.
    try:
        status = _dispatch(arguments[0], arguments[1:])
        sys.stdout.flush()
    except InputError as error:
        from gpuwhy.render.safe import printable

        print("gpuwhy:", *map(printable, str(error).splitlines()), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if os.environ.get("GPUWHY_DEBUG"):
            raise
        # Status 1 would pass for a diagnosis.
        print(
            f"gpuwhy: internal error ({type(error).__name__}). Please report it; GPUWHY_DEBUG=1 shows where.",
            file=sys.stderr,
        )
        return BAD_INPUT
    return status


def start() -> int:
    """The console script. Start-up makes many objects and no garbage, so the collector is held back."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    return status


def _dispatch(name: str, rest: list[str]) -> int:
    if name not in COMMANDS:
        if os.path.exists(name):
            raise InputError(f"{name} is not a command. To diagnose that log, run: gpuwhy explain {name}")
        _overview().parse_args([name])
    command = __import__(f"gpuwhy.cli.{name}", fromlist=["run"])
    # Adding an argument makes a formatter, which imports shutil unless it is given a width.
    unmeasured = partial(argparse.HelpFormatter, width=80)
    parser = argparse.ArgumentParser(prog=f"gpuwhy {name}", description=command.__doc__, formatter_class=unmeasured)
    command.add_arguments(parser)
    parser.formatter_class = argparse.HelpFormatter
    status: int = command.run(parser.parse_args(rest))
    return status


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpuwhy",
        description="Tells you why your GPU code won't run, shows the evidence, and gives the smallest fix.",
        epilog="Exit status: 0 no GPU fault; 1 a fault, named or not (for diff, a difference that matters); "
        "2 bad usage or unreadable input. run returns its command's.",
    )
    parser.add_argument("--version", action="version", version=f"gpuwhy {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
