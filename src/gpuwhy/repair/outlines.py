"""A first look at a framework's series, on their raw records. That costs far less than making releases of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from gpuwhy.knowledge import cuda
from gpuwhy.knowledge.eras import family
from gpuwhy.knowledge.store import table
from gpuwhy.model.version import Version, compare, parse, satisfies, short
from gpuwhy.repair.case import Case, habits

Record = Mapping[str, Any]


def _records(package: str, kind: str) -> Iterator[Record]:
    sections = (section for member in family(package) for section in table("releases").get(member, ()))
    return (record for section in sections for record in section.get(kind, ()))


@cache
def outlines(package: str) -> dict[Version, list[tuple[str, Record]]]:
    """Each series, with its versions and their records."""
    found: dict[Version, list[tuple[str, Record]]] = {}
    for record in _records(package, "builds"):
        for version in record["versions"].split():
            found.setdefault(parse(version)[:2], []).append((version, record))
    return found


def promising(case: Case, series: Iterable[Version], any_python: bool = False) -> Iterator[Version]:
    """Leaves out only the series that can have no build for this Python, system, driver and GPU."""
    package, python = habits(case.framework)["package"], None if any_python else case.python
    variants = {record["when"] for record in _records(package, "variants") if _may_serve(case, record)}
    for each in series:
        for version, record in outlines(package).get(each, ()):
            if python and not satisfies(python.value, record.get("python", "")):
                continue
            if _may_serve(case, record) or any(satisfies(version, when) for when in variants):
                yield each
                break


def _may_serve(case: Case, record: Record) -> bool:
    built, archs = record.get("cuda", ""), record.get("archs", "").split()
    if not built:
        return True  # Another package holds the GPU code.
    if built == "none" or case.place.os not in record.get("os", case.place.os) or not driver_runs(case, built):
        return False
    return not archs or all(cuda.arch_support(archs, capability) == "native" for capability in case.capabilities)


def driver_runs(case: Case, built: str) -> bool:
    level = case.setup.driver_level.value if case.setup.driver_level else case.data.get("cuda_driver", "")
    return not level or compare(short(built, 1 if parse(built) >= (11,) else 2), level) <= 0
