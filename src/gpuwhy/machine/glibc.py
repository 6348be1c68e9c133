"""The settings built into glibc's loader: default folders, hwcaps subfolders, and what its tokens stand for."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress

from gpuwhy.machine.child import ask
from gpuwhy.machine.disk import Disk
from gpuwhy.model.machine import Program

_SEARCH = re.compile(r"search path=(\S+)\s+\((LD_LIBRARY_PATH|system search path)\)")


def with_loader_settings(program: Program, disk: Disk, processor: str) -> Program:
    """Our own loader is asked for its settings. An image's is foreign, so its folders are told from its layout."""
    subfolders, defaults, tokens = _ask_loader()
    if disk.root or not defaults:
        multiarch = f"lib/{processor}-linux-gnu"
        debian = disk.is_folder(f"/usr/{multiarch}") or disk.is_folder(f"/{multiarch}")
        defaults = (f"/{multiarch}", f"/usr/{multiarch}", "/lib", "/usr/lib") if debian else ("/lib64", "/usr/lib64")
        tokens = {"PLATFORM": processor, **tokens, "LIB": multiarch if debian else "lib64"}
    preload = re.sub("#.*", "", disk.text("/etc/ld.so.preload")).replace(":", " ").split()
    return program._replace(default_folders=defaults, subfolders=subfolders, tokens=tokens, preload=tuple(preload))


def _ask_loader() -> tuple[tuple[str, ...], tuple[str, ...], dict[str, str]]:
    """Have it look for a library that doesn't exist, in folders that don't, and read its trace."""
    trace = ""
    if sys.platform == "linux":
        variables = {
            "LD_DEBUG": "libs",
            "LD_LIBRARY_PATH": "/@:/@LIB=$LIB:/@PLATFORM=$PLATFORM",
            "LD_PRELOAD": "libgpuwhy-absent.so",
            "GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES", ""),
        }
        with suppress(OSError):
            trace = ask(["/bin/sh", "-c", ":"], variables).output
    lists = {source: paths.split(":") for paths, source in reversed(_SEARCH.findall(trace))}
    ours = lists.get("LD_LIBRARY_PATH", [])
    subfolders = tuple(dict.fromkeys(path.removeprefix("/@/") for path in ours if path.startswith("/@/")))
    # Each folder comes after its subfolders, so the last entry for a token is the plain one.
    tokens = dict(path[2:].split("=", 1) for path in ours if "=" in path)
    endings = tuple(f"/{each}" for each in subfolders)
    return subfolders, tuple(path for path in lists.get("system search path", []) if not path.endswith(endings)), tokens
