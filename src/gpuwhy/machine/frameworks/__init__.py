"""What each installed build needs, read from its files: one module per framework, and one for any other package."""

from __future__ import annotations

from gpuwhy.machine.disk import Disk
from gpuwhy.machine.frameworks import cupy, jax, onnxruntime, other, tensorflow, torch
from gpuwhy.machine.frameworks.site import Site
from gpuwhy.machine.packages import read_packages
from gpuwhy.model.machine import Build
from gpuwhy.model.version import short


def read_builds(site: Site) -> list[Build]:
    """The frameworks, then the other packages that link CUDA or a framework."""
    builds = [build for reader in (torch, tensorflow, jax, onnxruntime, cupy) if (build := reader.read(site))]
    builds = [_completed(site, build) for build in builds]
    for name in ("torch", "tensorflow", "jaxlib", "onnxruntime", "cupy"):
        for item in [] if site.module(name) else site.packages([name, f"{name}-gpu", f"{name}-cuda*"]):
            why = f"It is recorded as installed, but `import {name}` would find no folder of that name."
            site.unchecked.append((f"{item.package.name} {item.package.version}", why))
    return builds + other.read_all(site, builds)


def _completed(site: Site, build: Build) -> Build:
    """What its binaries don't show, from the record of its release: its GPU code, and minor versions."""
    vague_cudnn = build.framework == "tensorflow" and "." not in build.cudnn
    vague_cuda = build.framework == "onnxruntime" and "." not in build.cuda
    if build.cuda in ("", "none") or build.framework == "cupy" or (build.archs and not (vague_cudnn or vague_cuda)):
        return build
    if not (release := site.recorded(build.package, build.version, build.cuda)):
        return build
    return build._replace(
        cuda=release.cuda if vague_cuda else build.cuda,
        cudnn=release.cudnn if vague_cudnn and short(release.cudnn, 1) == build.cudnn else build.cudnn,
        archs=build.archs or release.archs,
    )


def read_unpacked(folder: str, os: str = "linux") -> list[Build]:
    """The builds in a folder that wheels were unpacked into, as their files alone describe them."""
    disk = Disk()
    paths = [disk.resolve(folder)]
    return read_builds(Site(disk, paths, read_packages(disk, paths), os, records=False))
