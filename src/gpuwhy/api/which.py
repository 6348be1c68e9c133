"""Which file a library loads from."""

from __future__ import annotations

from collections.abc import Mapping

from gpuwhy.api import Path
from gpuwhy.api.target import target_from
from gpuwhy.loader.which import is_file_name, resolve
from gpuwhy.machine.inspect import inspect
from gpuwhy.model.errors import InputError
from gpuwhy.model.machine import Machine, Target
from gpuwhy.model.which import Resolution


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
    target = target_from(python, binary, pid, root, image_config, environ, snapshot=snapshot)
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
