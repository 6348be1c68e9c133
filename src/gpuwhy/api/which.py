"""Which file a library loads from."""

from __future__ import annotations

import os
from collections.abc import Mapping

from gpuwhy.loader.which import is_file_name, resolve
from gpuwhy.machine.inspect import inspect
from gpuwhy.model.errors import InputError
from gpuwhy.model.machine import Machine, Target
from gpuwhy.model.which import Resolution

Path = str | os.PathLike[str]


def which(
    library: str,
    python: Path | None = None,
    *,
    binary: Path | None = None,
    pid: int | None = None,
    snapshot: Path | None = None,
    root: Path | None = None,
    image_config: Path | None = None,
    environ: Mapping[str, str] | None = None,
) -> Resolution:
    """The file that `library` (`libcudnn.so.9`, or just `cudnn`) loads from in a target, as for `check`."""
    paths = [None if path is None else os.fspath(path) for path in (python, binary, root, image_config, snapshot)]
    target = Target(paths[0], paths[1], pid, paths[2], paths[3], environ, snapshot=paths[4])
    return resolve(inspect_for(library, target), library)


def inspect_for(library: str, target: Target) -> Machine:
    """The target with the library's copies recorded. The driver is not asked."""
    if not library.strip() or "\0" in library:
        raise InputError("Name a library, such as libcudnn.so.9 or cudnn.")
    if target.snapshot is not None:
        from gpuwhy.workflows.snapshot.take import replay

        return replay(target, library)
    stem = library.removeprefix("lib")
    names = (library,) if is_file_name(library) else (f"lib{stem}.so", f"{library}.dll")
    return inspect(target._replace(libraries=names), ask_driver=False)
