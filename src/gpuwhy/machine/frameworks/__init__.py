"""What each installed build needs, read from its files: one module per framework, and one for any other package."""

from __future__ import annotations

from gpuwhy.machine.disk import Disk
from gpuwhy.machine.frameworks import cupy, jax, onnxruntime, other, tensorflow, torch
from gpuwhy.machine.frameworks.site import Site
from gpuwhy.machine.packages import read_packages
from gpuwhy.model.machine import Build


def read_builds(site: Site) -> list[Build]:
    """The frameworks, then the other packages that link CUDA or a framework."""
    builds = [build for reader in (torch, tensorflow, jax, onnxruntime, cupy) if (build := reader.read(site))]
    for name in ("torch", "tensorflow", "jaxlib", "onnxruntime", "cupy"):
        for item in [] if site.module(name) else site.packages([name, f"{name}-gpu", f"{name}-cuda*"]):
            why = f"It is recorded as installed, but `import {name}` would find no folder of that name."
            site.unchecked.append((f"{item.package.name} {item.package.version}", why))
    return builds + other.read_all(site, builds)


def read_unpacked(folder: str, os: str = "linux") -> list[Build]:
    """The builds in a folder that wheels were unpacked into."""
    disk = Disk()
    paths = [disk.resolve(folder)]
    return read_builds(Site(disk, paths, read_packages(disk, paths), os))
