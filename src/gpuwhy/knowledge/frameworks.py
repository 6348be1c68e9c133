"""How frameworks are packaged. See `data/frameworks.toml`."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from gpuwhy.knowledge.libraries import libraries
from gpuwhy.knowledge.store import table
from gpuwhy.model.version import compare, short


def framework(name: str) -> dict[str, Any]:
    record: dict[str, Any] = table("frameworks")["framework"][name]
    return record


def matches(package: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(package, pattern) for pattern in patterns)


@cache
def framework_of(package: str) -> str:
    """The framework that a distribution installs all or part of, or the empty string."""
    records = table("frameworks")["framework"]
    return next((name for name, record in records.items() if matches(package, record["packages"])), "")


def is_library_package(package: str) -> bool:
    """Whether a distribution only ships NVIDIA's libraries or tools, for others to load."""
    return bool(re.match(r"nvidia-(?!tensorflow|dali)|cutensor|tensorrt.*-libs|cuda-toolkit", package))


def is_torch_library(name: str) -> bool:
    """Whether a file is one of PyTorch's own that extensions link. `libtorchcodec.so` is not."""
    return bool(re.fullmatch(r"(?:lib)?(?:torch(?:_cpu|_cuda\w*|_python)?|c10(?:_cuda)?)\.(?:so|dll)", name))


def cudnn_parts(major: str) -> dict[str, Any]:
    record: dict[str, Any] = table("frameworks")["cudnn"].get(major, {"carrier": "", "parts": []})
    return record


def file_name(stem: str, suffix: str, os: str) -> str:
    """`libcudart.so.10.1` or `cudart64_101.dll`."""
    if os == "windows":
        return f"{stem}64_{suffix.removeprefix('64_').replace('.', '')}.dll"
    return f"lib{stem}.so.{suffix}" if suffix else f"lib{stem}.so"


def toolkit_suffix(library: str, cuda: str) -> str:
    """The version in the name of a toolkit library's file, in a CUDA release."""
    for suffix, (first, last) in libraries()[library].suffixes.items():
        if compare(cuda, first) >= 0 >= compare(cuda, last):
            return suffix
    return short(cuda)


def driver_file(os: str) -> str:
    return "nvcuda.dll" if os == "windows" else "libcuda.so.1"
