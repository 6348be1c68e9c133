"""Steps as the commands of a place: its installer, its shell, a notebook's cells or a Dockerfile's lines."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gpuwhy.model.report import Fix
from gpuwhy.repair.place import Place, measured_path
from gpuwhy.repair.shells import command, quote, variable_line
from gpuwhy.repair.steps import Change, Conda, Link, Module, NewEnvironment, Shell, Step, Variable, Wheels

_APT = "sudo apt-get install "


def as_fix(change: Change, place: Place) -> Fix:
    summary, steps = change.summary, settled(change.steps, place)
    if "hosted" in place.places:
        lines = [line for step in steps for line in _cell(step, place)]
        summary += " Then restart the session." * any(isinstance(step, Wheels) for step in steps)
    elif "container" in place.places and not place.live:
        lines = [line for step in steps for line in _dockerfile(step, place) or _typed([step], place)]
    else:
        lines = list(_typed(steps, place))
        if "container" in place.places:  # What is typed in a container is lost with it.
            lines += [f"# Dockerfile: {line}" for step in steps for line in _dockerfile(step, place)]
        elif place.windows and place.shell != "posix" and any(isinstance(step, Variable) for step in steps):
            summary += f" The commands are for {'cmd' if place.shell == 'cmd' else 'PowerShell'}."
    return Fix(summary, tuple(lines), change.risk, change.proved, change.verify)


def settled(steps: Sequence[Step], place: Place) -> list[Step]:
    """Where a search path's value is known, a removal from it is said more plainly as its new value."""
    values, plain = dict(place.variables), []
    for step in steps:
        if isinstance(step, Variable) and step.name in values:
            values[step.name] = value = step.applied_to(values[step.name], place.separator) or ""
            entries = value.split(place.separator) if value else []
            if step.how == "remove" and all(measured_path(each) and "~" not in each[:2] for each in entries):
                step = Variable(step.name, "set", (value,)) if value else Variable(step.name, "unset")
        plain.append(step)
    return plain


def installer_calls(step: Wheels | Conda, place: Place, unattended: bool = False) -> list[list[str]]:
    """The words of each command that carries out a step."""
    if isinstance(step, Conda):
        where = ["-n", place.name] if place.name and not place.live else ["-p", place.prefix] if place.prefix else []
        verb = ["create", "-p", step.folder] if step.folder else ["install", *where]
        yes = ["--yes"] * unattended
        install = [place.conda, *verb, *yes, *step.options, *step.packages]
        if step.again and "mamba" in place.conda.replace("\\", "/").rpartition("/")[2]:
            # mamba's --force-reinstall fails once its cache is cleaned.
            return [[place.conda, "remove", *where, *yes, "--force", step.again], install]
        return [[*install, "--force-reinstall"] if step.again else install]
    uv = place.kind == "uv"
    pip = ["uv", "pip"] if uv else [place.python or "python", *["-s"] * (place.kind == "portable"), "-m", "pip"]
    target = ["--python", place.python] if uv and place.python else []
    options = [*step.options, *(["--target", step.folder] if step.folder else [])]
    for index in step.indexes:
        # Beside the default index, not instead of it: `+cu118` is only on the one, and other packages on the other.
        options += ["--find-links" if index.endswith(".html") else "--extra-index-url", index]
    if uv and "--extra-index-url" in options:
        options += ["--index-strategy", "unsafe-best-match"]
    calls = [[*pip, "uninstall", *(target if uv else ["-y"]), *step.remove]] if step.remove else []
    return [*calls, [*pip, "install", *target, *step.install, *options]] if step.install else calls


def _typed(steps: Sequence[Step], place: Place) -> Iterator[str]:
    for step in steps:
        if isinstance(step, Variable):
            yield from variable_line(step, place.shell, place.separator).split("\n")
        elif isinstance(step, (Wheels, Conda)):
            yield from (command(call, place.shell) for call in installer_calls(step, place))
        elif isinstance(step, Module):
            yield command(["module", "load", step.name], place.shell)
        elif isinstance(step, Link):
            root = [] if place.holds(place.join(step.folder, "")) or "container" in place.places else ["sudo"]
            yield command([*root, "ln", "-sf", step.target, place.join(step.folder, step.name)], place.shell)
        elif isinstance(step, NewEnvironment):
            yield from _typed([Conda((f"python={step.python}", "pip"), step.folder)], place)
            yield command([place.conda, "activate", step.folder], place.shell)
            place = inside(step, place)
        elif isinstance(step, Shell):
            yield step.line


def inside(step: NewEnvironment, place: Place) -> Place:
    """The place, once the new environment is active."""
    site = place.join(step.folder, "Lib/site-packages" if place.windows else f"lib/python{step.python}/site-packages")
    return place._replace(kind="conda", prefix=step.folder, name="", python="", site=site)


def _dockerfile(step: Step, place: Place) -> list[str]:
    """Empty for what is not done in an image."""
    place = place._replace(shell="posix")
    if isinstance(step, Variable) and step.how in ("set", "prepend"):
        return [variable_line(step, "dockerfile")]
    if isinstance(step, (Wheels, Conda)):
        return [f"RUN {command(call, 'posix')}" for call in installer_calls(step, place, unattended=True)]
    if isinstance(step, Link):
        return [f"RUN {line}" for line in _typed([step], place)]
    if isinstance(step, Shell) and step.line.startswith(_APT):
        return [f"RUN apt-get update && apt-get install -y {step.line.removeprefix(_APT)}"]
    return []


def _cell(step: Step, place: Place) -> Iterator[str]:
    """A hosted notebook's kernel is running already, so a folder goes into the loader's cache, not a variable."""
    place = place._replace(kind="", python="python", shell="posix")
    if isinstance(step, Wheels):
        yield from (f"%{command(call[2:], 'posix')}" for call in installer_calls(step, place))
    elif isinstance(step, Variable) and step.how == "set":
        yield f"%env {step.name}={step.values[0]}"
    elif isinstance(step, Variable) and step.how == "unset":
        yield f'import os; os.environ.pop("{step.name}", None)'
    elif isinstance(step, Variable) and step.how == "prepend" and step.name == place.search_path:
        yield from (f"!echo {quote(folder, 'posix')} >> /etc/ld.so.conf.d/cuda-extra.conf" for folder in step.values)
        yield "!ldconfig"
    else:
        yield from (f"!{line.removeprefix('sudo ')}" for line in _typed([step], place))
