"""Which Python is meant, what kind it is, and where it imports from."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress

from gpuwhy.machine.child import ask
from gpuwhy.machine.disk import Disk
from gpuwhy.model.errors import InputError
from gpuwhy.model.machine import Program
from gpuwhy.model.view import is_absolute, join, normalise, split

_IN_PREFIX = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
_PORTABLE = ("python_embeded", "python_embedded", "python", "system/python", "installer_files/env")
# For Python 3.5 on. It imports only what is built in, so no file in the current folder can stand in for a module.
_QUESTION = (
    "import sys; print('\\ngpuwhy:' + '\\0'.join(['%d.%d.%d' % sys.version_info[:3], sys.executable, sys.prefix]"
    " + [p for p in sys.path if isinstance(p, str)]).encode('utf-8', 'surrogateescape').hex())"
)


def locate(disk: Disk, given: str | None, environ: Mapping[str, str], cwd: str) -> str:
    """The interpreter that a path, a name or an environment's folder stands for; by default the active one, if any."""
    if given is None:
        return next(filter(disk.is_file, _usual(disk, environ, cwd)), "")
    path = given if is_absolute(given) else join(cwd, given)
    bare = not re.search(r"[/\\]", given)
    options = [*(join(path, each) for each in _IN_PREFIX), *(on_path(disk, given, environ) if bare else ()), path]
    if found := next(filter(disk.is_file, options), ""):
        return found
    where = f" in {disk.root}" if disk.root else ""
    raise InputError(f"There is no Python at {given}{where}. Give --python an interpreter or an environment's folder.")


def on_path(disk: Disk, name: str, environ: Mapping[str, str]) -> Iterator[str]:
    windows = os.name == "nt" and not disk.root
    for folder in filter(None, environ.get("PATH", "").split(";" if windows else ":")):
        if "WindowsApps" not in folder:  # Its python.exe only opens the Store.
            yield from disk.glob(folder, f"{name}.exe" if windows and not name.endswith(".exe") else name)


def _usual(disk: Disk, environ: Mapping[str, str], cwd: str) -> Iterator[str]:
    def inside(prefix: str) -> list[str]:
        return [join(prefix, each) for each in _IN_PREFIX]

    if environ.get("VIRTUAL_ENV"):
        yield from inside(environ["VIRTUAL_ENV"])
    conda = inside(environ["CONDA_PREFIX"]) if environ.get("CONDA_PREFIX") else []
    if environ.get("CONDA_DEFAULT_ENV") != "base":  # Many shells activate `base` unasked.
        yield from conda
    for folder in (*_PORTABLE, ".venv"):
        yield from inside(join(cwd, folder))
    yield join(cwd, "python.exe")
    yield from conda
    for name in ("python", "python3"):
        yield from (path for path in on_path(disk, name, environ) if not _is_beside_the_point(disk, path))
    if disk.root:  # Without the image's config, its PATH is not known.
        yield from (path for prefix in ("/opt/venv", "/opt/conda", "/usr/local", "/usr") for path in inside(prefix))


def _is_beside_the_point(disk: Disk, path: str) -> bool:
    """Python 2, or the environment that `uvx` or `pipx run` made for this tool and put first on PATH."""
    ours = not disk.root and disk.real(_prefix_of(path)) == disk.real(sys.prefix)
    made_for_us = ours and bool(re.search(r"[/\\](?:uv[/\\]tools|archive-v\d+|pipx)[/\\]", sys.prefix))
    return made_for_us or _is_python_2(disk, path)


def _is_python_2(disk: Disk, path: str) -> bool:
    real = disk.real(path)
    name, prefix = split(real)[1].lower(), _prefix_of(real)
    if name not in ("python", "python.exe"):
        return name.startswith("python2")
    # virtualenv copies the interpreter under its bare name.
    return bool(disk.glob(prefix, "lib/python2.*/os.py") or disk.glob(prefix, "python2[0-9].dll")) and not (
        disk.glob(prefix, "lib/python3.*/os.py")
    )


def describe(disk: Disk, path: str, environ: Mapping[str, str], cwd: str, may_run: bool) -> tuple[Program, str]:
    """The interpreter, and why it had to be read from its files if asking it failed."""
    program, trouble = _ask(path, environ) if may_run else (None, "")
    if not program and _is_python_2(disk, path):
        raise InputError(f"{path} is Python 2. Only environments of Python 3.5 or later can be checked.")
    program = program or _read(disk, path, environ)
    if not program.python:
        raise InputError(f"{path} is not a Python interpreter. For a native program, use --binary.")
    settings = _venv_settings(disk, program.prefix)
    real = disk.real(program.path) or disk.real(path)
    if real.lower().endswith(".exe") and settings.get("home"):  # A Windows venv only launches its base.
        real = disk.real(join(settings["home"], "python.exe")) or real
    sites = (disk.real(site if is_absolute(site) else join(cwd, site)) for site in program.sites if site)
    return program._replace(
        real=real,
        kind=_kind(disk, program, settings),
        sites=tuple(dict.fromkeys(filter(disk.is_folder, filter(None, sites)))),
        cwd=cwd,
    ), trouble


def _ask(path: str, environ: Mapping[str, str]) -> tuple[Program | None, str]:
    try:
        output, status = ask([path, "-B", "-c", _QUESTION], {**environ, "PYTHONINSPECT": ""})
    except OSError as error:
        return None, f"It could not be started: {error.strerror}."
    if found := re.search(r"^gpuwhy:((?:[0-9a-f]{2})+)\s*$", output, re.MULTILINE):
        with suppress(ValueError):
            version, executable, prefix, *sites = bytes.fromhex(found[1]).decode("utf-8", "surrogateescape").split("\0")
            return Program(executable or path, python=version, prefix=prefix, sites=tuple(sites)), ""
    last = output.strip().rpartition("\n")[2][:200]
    return None, "It did not answer in time." if status is None else f"It failed when run: {last}"


def _venv_settings(disk: Disk, prefix: str) -> dict[str, str]:
    pairs = (line.partition("=") for line in disk.text(join(prefix, "pyvenv.cfg")).splitlines())
    return {key.strip().lower(): value.strip() for key, sign, value in pairs if sign}


def _kind(disk: Disk, program: Program, settings: Mapping[str, str]) -> str:
    if settings:
        return "uv" if "uv" in settings else "venv"
    if disk.is_folder(join(program.prefix, "conda-meta")):
        return "conda"
    if disk.glob(program.prefix, "lib/python*/orig-prefix.txt"):  # virtualenv before 20
        return "venv"
    return "portable" if disk.glob(split(program.path)[0], "*._pth") else "system"


def _prefix_of(path: str) -> str:
    folder = split(path)[0]
    return split(folder)[0] if split(folder)[1].lower() in ("bin", "scripts") else folder


def _read(disk: Disk, path: str, environ: Mapping[str, str]) -> Program:
    """What start-up would make of the files around an interpreter."""
    windows, real = path.lower().endswith(".exe"), disk.real(path)
    settings = _venv_settings(disk, _prefix_of(path))
    base = _prefix_of(join(settings["home"], "python") if "home" in settings else real)
    prefix = _prefix_of(path) if settings else base
    version = _version(disk, real, base, settings)
    series = ".".join(version.split(".")[:2])
    overrides = disk.glob(split(real)[0], "*._pth")
    if overrides:  # It replaces the whole search, and the variables are ignored.
        lines = [line.strip() for line in disk.text(overrides[0]).splitlines()]
        listed = [line.replace("\\", "/") for line in lines if line and not line.startswith(("#", "import "))]
        sites = [line if is_absolute(line) else join(split(real)[0], line) for line in listed]
        homes = [prefix] if "import site" in lines else []
    else:
        sites = environ.get("PYTHONPATH", "").split(";" if windows else ":")
        shares = not settings or settings.get("include-system-site-packages", "").lower() == "true"
        homes = [prefix] if settings else []
        if shares and not environ.get("PYTHONNOUSERSITE"):
            homes.append(_user_home(environ, windows, series))
        homes += [base] if shares else []
    for home in filter(None, homes):
        for site in _site_folders(disk, home, series, windows):
            sites += [site, *_path_files(disk, site)]
    return Program(path, python=version, prefix=prefix, sites=tuple(sites))


def _version(disk: Disk, real: str, base: str, settings: Mapping[str, str]) -> str:
    name = split(real)[1].lower()
    if not name.startswith(("python", "pypy")):
        return ""
    stated = settings.get("version") or settings.get("version_info", "")
    beside = disk.glob(base, "python3[0-9]*.dll") or disk.glob(base, "lib/python3.*/os.py")
    for text in (stated, name, *(path.removeprefix(base) for path in reversed(beside))):
        if found := re.search(r"(3)\.?(\d+)(\.\d+)?", text):
            return f"{found[1]}.{found[2]}{found[3] or ''}"
    return ""


def _user_home(environ: Mapping[str, str], windows: bool, series: str) -> str:
    if windows:
        base = environ.get("PYTHONUSERBASE") or (environ.get("APPDATA") and join(environ["APPDATA"], "Python"))
        return join(base, f"Python{series.replace('.', '')}") if base else ""
    return environ.get("PYTHONUSERBASE") or (join(environ["HOME"], ".local") if environ.get("HOME") else "")


def _site_folders(disk: Disk, home: str, series: str, windows: bool) -> list[str]:
    if windows:
        return [*disk.glob(home, "[Ll]ib/site-packages"), *disk.glob(home, "site-packages")]
    # Debian and Fedora add the administrator's folder under /usr/local to the system Python's.
    roots = ("local/lib64", "local/lib", "lib64", "lib") if home == "/usr" else ("lib64", "lib")
    patterns = [f"{root}/python{series}/*-packages" for root in roots] + ["lib/python3/dist-packages"]
    return [path for pattern in patterns for path in disk.glob(home, pattern)]


def _path_files(disk: Disk, site: str) -> Iterator[str]:
    for file in disk.glob(site, "[!.]*.pth"):
        for line in map(str.rstrip, disk.text(file).splitlines()):
            if line and not line.startswith(("#", "import ", "import\t")):
                yield normalise(line if is_absolute(line) else join(site, line))
