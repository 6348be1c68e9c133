"""Refresh the release records: list each package's releases, and read the wheels whose needs may have changed."""

from __future__ import annotations

import argparse
import datetime
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.version import Version

from gpuwhy.knowledge import releases, store
from tools.measure_releases import index, records

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PLAN = tomllib.loads(Path(__file__).with_name("packages.toml").read_text())
FOLDER = Path(store.__file__).with_name("data") / "releases"


def refresh(package: str, options: argparse.Namespace) -> None:
    plan = PLAN[package]
    wheels = [it for it in index.published(options.index_url, package) if Version(it.version) >= Version(plan["since"])]
    with ThreadPoolExecutor(6) as pool:
        asked = list(pool.map(lambda wheel: index.requirements(wheel, options.cache), wheels))
    rows = [(w, records.record(PLAN, w, a, records.documented(PLAN, w)), False) for w, a in zip(wheels, asked)]
    source = "; ".join(filter(None, ("The wheels' metadata", plan.get("source"))))
    target = FOLDER / f"{package}.toml"
    target.with_suffix(".new").write_text(records.to_toml(package, source, f"{datetime.date.today():%Y-%m}", rows))
    target.with_suffix(".new").replace(target)
    store.table.cache_clear()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.measure_releases", description=__doc__)
    parser.add_argument("packages", nargs="*")
    parser.add_argument("--index-url")
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    options.index_url = options.index_url or index.configured_index()
    for package in options.packages or PLAN:
        refresh(package, options)


main()
