"""What a repair does, as data. The same steps are tried on facts, printed as commands, and carried out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

from gpuwhy.model.report import Risk

if TYPE_CHECKING:
    from gpuwhy.repair.builds import Install


class Variable(NamedTuple):
    """`prepend` and `remove` act on the entries of a search path. A value may begin with `~`, the user's home."""

    name: str
    how: Literal["set", "unset", "prepend", "remove"]
    values: tuple[str, ...] = ()

    def applied_to(self, old: str | None, separator: str) -> str | None:
        if self.how in ("set", "unset"):
            return self.values[0] if self.values else None
        entries = old.split(separator) if old else []
        if self.how == "prepend":
            return separator.join([*self.values, *entries])
        return separator.join(entry for entry in entries if entry not in self.values) or None


class Module(NamedTuple):
    """An environment module, and the folder that it puts on the path."""

    name: str
    folder: str


class Link(NamedTuple):
    folder: str
    name: str
    target: str  # a name in the same folder


class Supplied(NamedTuple):
    """A library that a package brings."""

    library: str
    cuda: str
    folder: str  # empty if not known
    version: str = ""
    package: str = ""


class Wheels(NamedTuple):
    install: tuple[str, ...]
    remove: tuple[str, ...] = ()  # first
    indexes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    folder: str = ""  # install here, not into the environment
    builds: tuple[Install, ...] = ()
    brings: tuple[Supplied, ...] = ()


class Conda(NamedTuple):
    packages: tuple[str, ...]
    folder: str = ""  # create this prefix, not install into the environment
    options: tuple[str, ...] = ("-c", "conda-forge")
    again: str = ""  # a package whose files are not what conda believes them to be
    brings: tuple[Supplied, ...] = ()


class NewEnvironment(NamedTuple):
    """A conda environment, in which the steps after it happen."""

    folder: str
    python: str


class Driver(NamedTuple):
    version: str


class Shell(NamedTuple):
    """A line of advice, which is only ever printed."""

    line: str


Step = Variable | Module | Link | Wheels | Conda | NewEnvironment | Driver | Shell


class Change(NamedTuple):
    summary: str
    steps: tuple[Step, ...] = ()
    risk: Risk = "safe"
    verify: str | None = None
    proved: bool = False
    kind: str = "advice"  # or what the search changed: path, library, build, version or driver
