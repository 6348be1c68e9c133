"""The packages that matter in a log, and known defects of their builds."""

from __future__ import annotations

from typing import Any

from gpuwhy.knowledge.store import table
from gpuwhy.model.facts import package_name
from gpuwhy.model.version import satisfies


def canonical(name: str) -> str:
    """The distribution that a name in prose or in conda means."""
    name = package_name(name).replace(" ", "-")
    found: str = table("packages")["alias"].get(name, name)
    return found


def family_of(package: str) -> str | None:
    """The framework that a distribution belongs to."""
    families: dict[str, str] = table("packages")["family"]
    if package in families:
        return families[package]
    return next(
        (family for name, family in families.items() if name[-1] == "*" and package.startswith(name[:-1])), None
    )


def defects(package: str, operation: str, version: str, os: str, distributor: str) -> list[dict[str, Any]]:
    """The known defects that fit a build. What isn't known (the empty string) excludes none."""
    return [
        defect
        for defect in table("defects")["defect"]
        if (defect["package"], defect["operation"]) == (package, operation)
        and (not version or satisfies(version, defect["versions"]))
        and (not os or defect.get("os", os) == os)
        and (not distributor or defect.get("distributor", distributor) == distributor)
    ]


def misprint(package: str, version: str, cudnn: str) -> str:
    """What to say if a build's documentation recommends this cuDNN, which it refuses; else the empty string."""
    for record in table("defects")["misprint"]:
        if record["package"] == family_of(package) and version and satisfies(version, record["versions"]):
            return str(record["summary"]) if satisfies(cudnn, record["cudnn"]) else ""
    return ""
