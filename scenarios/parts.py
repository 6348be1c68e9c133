"""Downloads the parts in parts.toml."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import tomli

PARTS = tomli.loads(Path(__file__).with_name("parts.toml").read_text())


def part(work: Path, name: str) -> Path:
    """The part's folder, downloaded if it isn't there yet."""
    folder, record = work / "parts" / name, PARTS[name]
    if (folder / ".built").exists():
        return folder
    print(f"downloading {name}", file=sys.stderr, flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    if "conda" in record:
        cache = work / "conda-cache"
        _run("micromamba", "create", "-qy", "-r", cache, "-p", folder, "-c", "conda-forge", *record["conda"])
        shutil.rmtree(cache)
    elif "wheels" in record:
        options = ["--no-deps", "--no-compile", "--only-binary=:all:", *record.get("options", [])]
        _run(sys.executable, "-m", "pip", "install", "-q", *options, "--target", folder, *record["wheels"])
    else:
        _run(_python(record["python"]), "-m", "venv", folder)
        for packages in (["--upgrade", "pip"], record["pip"]):
            _run(folder / "bin/python", "-m", "pip", "install", "-q", *packages)
    (folder / ".built").touch()
    return folder


def _python(series: str) -> Path | str:
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = next(pyenv.glob(f"versions/{series}.*/bin/python"), None) or shutil.which(f"python{series}")
    return found or sys.exit(f"This needs Python {series}, on PATH or from pyenv.")


def _run(*command: object) -> None:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
