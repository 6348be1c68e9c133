"""Facts: what a log, a machine or a line of flags says, with where it holds and how we know."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum, IntEnum
from types import MappingProxyType
from typing import NamedTuple

NO_DETAILS: Mapping[str, str] = MappingProxyType({})


class Origin(IntEnum):
    """How a fact is known. A higher origin outranks a lower one."""

    INFERRED = 0  # from a path, a file name or a release record
    STATED = 1  # a person wrote it
    PRINTED = 2  # a program printed it
    MEASURED = 3  # read from a machine
    GIVEN = 4  # a flag


class Kind(str, Enum):
    """What a fact is about. Each comment gives `subject`; `value`; the keys of `details`."""

    OS = "os"  # -; linux, windows or macos
    # container, kubernetes, wsl, colab, kaggle, notebook, cluster, login-node, modules, jetson, distributed or
    # container-with-gpus; -
    PLACE = "place"
    PYTHON = "python"  # -; version
    # -; conda, venv, uv, portable or system; prefix, name, python (the interpreter's path), installer
    ENVIRONMENT = "environment"
    VARIABLE = "variable"  # name; value
    DRIVER = "driver"  # empty, or `kernel` or `library` where the two parts are known apart; version
    DRIVER_CUDA = "driver-cuda"  # -; the newest CUDA that the driver supports in full (nvidia-smi's banner)
    GPU = "gpu"  # index, if known; name; capability, free_mib, total_mib, compute_mode, holders
    # empty for a toolkit that is installed, `nvcc` for the compiler in use, `runtime` for what the program runs on;
    # version; path
    CUDA = "cuda"
    CUDNN = "cudnn"  # empty if installed, `loaded` if the program gets this one; version; path
    COMPILER = "compiler"  # gcc, clang or msvc; version (`_MSC_VER` for msvc)
    GLIBC = "glibc"  # -; version
    PACKAGE = "package"  # normalised distribution name; version, with any `+local`; installer, build, path
    # What a package's binaries need. Distribution name; version; cuda (`none` in a CPU build), cudnn (compiled
    # against), archs (`6.0 7.5 9.0a 9.0+PTX`), bundled (`yes` if it brings its own CUDA libraries)
    BUILD = "build"
    REQUIREMENT = "requirement"  # the package that asks; clauses (`==2.7.0`); package (the one asked for)
    LIBRARY_FILE = "library-file"  # A copy on disk. Library (`cudnn`); path; file (the name it serves), version
    LIBRARY_LOADED = "library-loaded"  # library; the file name asked for; path, version, needed_by
    # Something happened, or on a machine would. Name of a record in `knowledge/data/events`; -; what the record's
    # text uses, and `severity` or `subject` to override the record's
    EVENT = "event"
    HARMLESS = "harmless"  # -; why the line is no fault
    UNCHECKED = "unchecked"  # what; why


class Evidence(NamedTuple):
    """A line of a log, or an observation on a machine (`line` is None), seen `times` times."""

    source: str
    line: int | None
    text: str
    times: int = 1


class Scope(NamedTuple):
    """Where a fact holds. None means everywhere, or not known."""

    source: str | None = None
    run: int | None = None
    host: str | None = None
    rank: int | None = None
    speaker: str | None = None

    def agrees(self, other: Scope) -> bool:
        """Whether state known here may be joined with state known there. Ranks share their host's setup."""
        pairs: list[tuple[object, object]] = [(self.host, other.host), (self.speaker, other.speaker)]
        if self.source == other.source:
            pairs.append((self.run, other.run))
        return all(a is None or b is None or a == b for a, b in pairs)


class Fact(NamedTuple):
    kind: Kind
    subject: str = ""
    value: str = ""
    details: Mapping[str, str] = NO_DETAILS
    origin: Origin = Origin.PRINTED
    scope: Scope = Scope()
    evidence: Evidence | None = None

    def get(self, key: str) -> str:
        """A detail, or the empty string."""
        return self.details.get(key, "")


def package_name(name: str) -> str:
    """A distribution's name as facts spell it."""
    return name.lower().replace("_", "-").replace(".", "-")
