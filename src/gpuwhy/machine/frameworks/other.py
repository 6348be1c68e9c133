"""Any other package whose binaries link CUDA or PyTorch. What it does in Python is unknown, so its plan is lenient."""

from __future__ import annotations

import re
from collections.abc import Sequence

from gpuwhy.knowledge.frameworks import framework_of, is_library_package
from gpuwhy.knowledge.libraries import identify
from gpuwhy.machine.binaries import TORCH_LIBRARY
from gpuwhy.machine.frameworks.site import Site, cuda_of, cudnn_major
from gpuwhy.machine.packages import Installed
from gpuwhy.model.machine import Build, Step
from gpuwhy.model.view import split

_SAYS_PRELOADS = re.compile(r"nvidia-|cuda-|tensorrt|cutensor|lib.*-cu\d")


def read_all(site: Site, frameworks: Sequence[Build]) -> list[Build]:
    builds, seen = [], set()
    for item in site.installed:
        name = item.package.name
        if name not in seen and not framework_of(name) and not is_library_package(name):
            seen.add(name)  # A later copy on sys.path is never imported.
            if build := _read(site, item, frameworks):
                builds.append(build)
    return builds


def _read(site: Site, item: Installed, frameworks: Sequence[Build]) -> Build | None:
    package = item.package
    needs = {path: site.needed(path) for path in item.binaries if not identify(path)}
    linked = {path: names for path, names in needs.items() if any(map(_is_gpu_stack, names))}
    if not linked:
        return None
    names = list(dict.fromkeys(name for each in linked.values() for name in each))
    extends_torch = any(map(TORCH_LIBRARY.match, names))
    requires = {need.name for need in package.requires}
    after = "torch" if (extends_torch or "torch" in requires) else ""
    if extends_torch and not any(build.framework == "torch" for build in frameworks):
        return None

    preloads = _assumed_preloads(site, item, names)
    inner = {name for each in needs.values() for name in each}
    variants: dict[str, list[str]] = {}
    for path in linked:
        if split(path)[1] not in inner or len(linked) == 1:
            variants.setdefault(re.sub(r"\d+|_nocublaslt", "", path), []).append(path)
    steps = [Step(tuple(reversed(paths))) for paths in variants.values()]
    single = [paths[0] for paths in variants.values() if len(paths) == 1]
    certain = [name for path in single for name in linked[path]]
    code = site.architectures(path for path in linked if len(single) == len(variants))
    return Build(
        package.name,
        package.version,
        split(min(linked, key=len))[0],
        cuda=cuda_of(certain),
        cudnn=cudnn_major(certain),
        archs=code,
        bundled=any(identify(path) for path in item.binaries),
        steps=(*preloads, *steps),
        after=after,
        dll_folders=tuple(dict.fromkeys(split(path)[0] for path in item.binaries)) if site.windows else (),
    )


def _is_gpu_stack(name: str) -> bool:
    file = identify(name)
    return bool(TORCH_LIBRARY.match(name) or (file and not file.library.system))


def _assumed_preloads(site: Site, item: Installed, names: list[str]) -> list[Step]:
    """A package that requires NVIDIA's wheels is taken to load their libraries first, and any package its own."""
    sources = [item]
    if any(_SAYS_PRELOADS.match(need.name) for need in item.package.requires):
        sources += site.installed
    steps = []
    for name in names:
        paths = [path for source in sources for path in source.binaries if split(path)[1] == name]
        if paths and not TORCH_LIBRARY.match(name) and _is_gpu_stack(name):
            steps.append(Step((name, *paths), "quiet"))
    return steps
