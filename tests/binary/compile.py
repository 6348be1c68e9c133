"""Small real libraries and programs, built with the C compiler."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

needs_cc = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and a C compiler")


def compile_c(path, source="", *options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    command = ["cc", "-O1", "-w", "-fPIC", "-Wl,--no-as-needed", "-o", path, "-xc", "-", "-xnone", *options]
    subprocess.run(list(map(str, command)), input=source, text=True, check=True)
    return path


def search_path(rpath=None, runpath=None):
    if rpath:
        return ["-Wl,--disable-new-dtags", f"-Wl,-rpath,{rpath}"]
    return ["-Wl,--enable-new-dtags", f"-Wl,-rpath,{runpath}"] if runpath else []


def library(path, source="", needs=(), *, soname=None, rpath=None, runpath=None, versions=None, options=()):
    """`needs` are libraries to link; `versions` is the text of a version script."""
    path = Path(path)
    options = [*options, *search_path(rpath, runpath), f"-Wl,-soname,{soname or path.name}"]
    if versions:
        script = path.with_name(f".{path.name}.map")
        script.parent.mkdir(parents=True, exist_ok=True)
        script.write_text(versions)
        options.append(f"-Wl,--version-script,{script}")
    return compile_c(path, source, "-shared", *options, *needs)


def gpu_code(*archs):
    """C source for a fatbin section that holds empty code for `75`, or PTX for `-75`."""
    entries = b"".join(
        (1 if arch < 0 else 2).to_bytes(4, "little")
        + (64).to_bytes(4, "little")
        + bytes(20)
        + abs(arch).to_bytes(4, "little")
        + bytes(32)
        for arch in archs
    )
    raw = b"\x50\xed\x55\xba\1\0\x10\0" + len(entries).to_bytes(8, "little") + entries
    return f'__attribute__((section(".nv_fatbin"), used)) const unsigned char code[] = {{{",".join(map(str, raw))}}};\n'
