"""ONNX Runtime. Its CUDA provider is a library of its own: if that fails to load, models run on the CPU."""

from __future__ import annotations

import re

from gpuwhy.binary.data import search
from gpuwhy.binary.elf import Elf
from gpuwhy.binary.pe import Pe
from gpuwhy.machine.frameworks.site import Site, cuda_of, cudnn_major
from gpuwhy.model.machine import Build, Step
from gpuwhy.model.version import short
from gpuwhy.model.view import join


def read(site: Site) -> Build | None:
    folder = site.module("onnxruntime")
    if not folder:
        return None
    module = site.extension(folder, "capi/onnxruntime_pybind11_state")
    if not module:
        site.lacks_module("onnxruntime", folder)
    owner = site.owner("onnxruntime", module or folder)
    build = Build(owner.name, owner.version, folder, "onnxruntime", steps=(Step((module,)),) if module else ())
    provider = site.first(folder, "capi/*onnxruntime_providers_cuda.*")
    for_cuda, for_tensorrt = _preloaded(site, folder)
    linked = [*for_cuda, *site.needed(provider or module)]
    # The CPU wheel overwrites the module and leaves the GPU wheel's provider behind, unused.
    hidden = site.hidden_by("onnxruntime", owner) if owner.name == "onnxruntime" else ""
    if hidden or not (provider or cuda_of(linked)):
        return build._replace(cuda="none", hides=hidden) if hidden or owner.name == "onnxruntime" else None

    stated = (site.setting(join(folder, "capi", name), "cuda_version") for name in _BUILD_FILES)
    cuda = next((short(text) for text in stated if short(text, 1) == short(cuda_of(linked), 1)), "") or cuda_of(linked)
    steps = [*(Step((name,), "degraded" if provider else "fatal", shared=True) for name in for_cuda), *build.steps]
    late = "" if cudnn_major(linked) or not provider else site.read(provider, _opened_cudnn, "")
    if provider:
        steps += [
            Step((path,), "degraded", shared=True) for path in site.disk.glob(folder, "capi/*_providers_shared.*")
        ]
        # Without its preloads it is never opened.
        steps.append(Step((provider,), "quiet" if for_cuda else "degraded"))
    steps.append(site.driver_step(provider))
    if late:  # Only some operators need it.
        steps.append(Step((late,), "optional", provider))
    # TensorRT's provider is opened only if its preloads succeed, and then they are all that it needs.
    tensorrt = [name for name in for_tensorrt if name not in for_cuda]
    steps += [Step((name,), "wanted") for name in tensorrt or site.disk.glob(folder, "capi/*_providers_tensorrt.*")]
    archs = site.architectures([provider or module])
    return build._replace(cuda=cuda, cudnn=cudnn_major([*linked, late]), archs=archs, steps=tuple(steps))


_BUILD_FILES = ("build_and_package_info.py", "version_info.py")


def _preloaded(site: Site, folder: str) -> tuple[list[str], list[str]]:
    """Until 1.15 Linux wheels link no CUDA: a script loads it first, in one block for CUDA and one for TensorRT."""
    blocks = site.disk.text(join(folder, "capi/_ld_preload.py")).split("from ctypes import")
    cuda, tensorrt = (re.findall(r'^[^#\n]*CDLL\("([^"]+)"', block, re.MULTILINE) for block in [*blocks, "", ""][1:3])
    return cuda, tensorrt


def _opened_cudnn(image: Elf | Pe) -> str:
    start, size = image.sections.get(".rodata") or image.sections.get(".rdata") or (0, 0)
    pattern = rb"cudnn64_\d+\.dll" if isinstance(image, Pe) else rb"libcudnn\.so\.\d+"
    return next((found[0].decode() for _, found in search(image.data, start, size, pattern)), "")
