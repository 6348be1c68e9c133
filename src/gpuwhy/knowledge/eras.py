"""What an old release needs beyond its metadata. See `data/eras.toml`."""

from __future__ import annotations

from typing import NamedTuple

from gpuwhy.knowledge.releases import Release
from gpuwhy.knowledge.store import table
from gpuwhy.model.version import satisfies, short


class EraPin(NamedTuple):
    name: str
    clauses: str
    why: str
    fatal: bool = False
    only_with: str = ""


class Port(NamedTuple):
    summary: str
    commands: tuple[str, ...]


def family(package: str) -> list[str]:
    """The distributions that can take a package's place, itself first."""
    members: list[str] = next((each for each in table("eras")["families"] if package in each), [])
    return [package, *(member for member in members if member != package)]


def era_pins(release: Release) -> list[EraPin]:
    members = family(release.package)
    return [
        EraPin(**{key: value for key, value in pin.items() if key not in ("package", "when")})
        for pin in table("eras")["pins"]
        if pin["package"] in members and satisfies(release.version, pin["when"])
    ]


def major_suffices(release: Release) -> bool:
    """Whether a companion of torch accepts a torch built with another CUDA of its own major."""
    clauses = table("eras")["major_suffices"].get(release.package)
    return clauses is not None and satisfies(release.version, clauses)


def advice_with_wheels(package: str) -> str:
    advice: str = table("eras")["with_wheels"].get(package, "")
    return advice


def ports(release: Release, capability: str) -> list[Port]:
    return [
        Port(port["summary"], tuple(port["commands"]))
        for port in table("eras")["ports"]
        if port["package"] in family(release.package)
        and satisfies(release.version, port["when"])
        and satisfies(capability, port["capabilities"])
    ]


def migration(release: Release) -> str:
    """What moving to this release's major version asks of the code; empty if not recorded."""
    known: dict[str, str] = table("eras")["migrations"]
    keys = (f"{member} {short(release.version, 1)}" for member in family(release.package))
    return next((known[key] for key in keys if key in known), "")


def series_dates(package: str) -> dict[str, str]:
    """When each `major.minor` of `python`, `numpy` or `keras` came out, oldest first."""
    dates: dict[str, str] = table("eras")["dates"].get(package, {})
    return dates
