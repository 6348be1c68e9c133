"""Changes to a framework: another build of the same version, then another version, with the packages that pin it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from gpuwhy.diagnose.libraries import cudnn_fits, needs_exact_cudnn, same_file_names
from gpuwhy.knowledge import cuda
from gpuwhy.knowledge.eras import era_pins, family, migration, ports
from gpuwhy.knowledge.libraries import base_name, identify
from gpuwhy.knowledge.packages import family_of
from gpuwhy.knowledge.releases import Release, find_release, release_order, releases_of, split_requirement, versions_of
from gpuwhy.knowledge.store import table
from gpuwhy.model.facts import Fact, Kind
from gpuwhy.model.report import Risk
from gpuwhy.model.version import Version, compare, parse, satisfies, short
from gpuwhy.repair.builds import Install, ways_to_install
from gpuwhy.repair.case import Case, finds, habits
from gpuwhy.repair.needs import needed_files
from gpuwhy.repair.paths import describe, folder_steps
from gpuwhy.repair.place import word
from gpuwhy.repair.steps import Change, NewEnvironment, Shell, Step, Wheels
from gpuwhy.repair.supplies import Need, supply_steps

_TO_FIT_LIBRARIES = ("library-wrong-version", "cudnn-version-mismatch")


def installed(case: Case) -> Fact | None:
    """The framework's package; of two over each other, the one that is meant for the GPU."""
    names = family(habits(case.framework)["package"])
    known = [fact for name in names if (fact := case.setup.package(name)) and word(fact.value)]
    return next((fact for fact in known if fact.subject.endswith("-gpu")), next(iter(known), None))


def lies_in_build(case: Case) -> bool:
    """Whether another build of the framework could be the answer, and enough is known to choose one."""
    known, named = habits(case.framework), case.package_data()
    if not known or case.place.places & {"jetson", "arm"}:
        return False
    if case.cause == "package-mismatch":
        return True
    if case.data.get("event") in table("repair")["not_the_build"]:
        return False
    own = (*family(known["package"]), *known.get("parts", ()), case.framework, "")
    own += tuple(known.get("usual", ())) if case.measured else ()
    if case.cause in ("gpu-too-new", "gpu-too-old"):
        return named in own and bool(case.capabilities) and "last_driver" not in case.data
    if case.cause == "driver-too-old":
        return named in own and bool(case.setup.driver_level or case.data.get("cuda_driver"))
    if case.cause == "cpu-only-build" and case.framework == "onnxruntime" and not installed(case):
        return False  # Advice does as well, with no version to keep.
    if case.cause in _TO_FIT_LIBRARIES:
        return installed(case) is not None and not (case.library and case.library.optional)
    return named in own


def same_version(case: Case) -> Iterator[Change]:
    if case.cause == "package-mismatch" and "owners" not in case.data:
        yield from _askers(case)
    elif current := installed(case):
        releases = _releases(case, [parse(current.value)[:2]])
        yield from _changes(case, (each for each in releases if _is_version(each, current)), current)


def other_version(case: Case) -> Iterator[Change]:
    current = installed(case)
    series, clauses = _nearest(case, current), ""
    if case.cause == "package-mismatch":  # Only to meet a pin that is known.
        clauses = case.data.get("clauses", "") if family_of(case.data.get("needs", "")) == case.framework else ""
        series = series if current and clauses else []
    releases = (each for each in _releases(case, series) if satisfies(each.version, clauses))
    yield from _changes(case, (each for each in releases if not (current and _is_version(each, current))), current)


def new_environment(case: Case) -> Iterator[Change]:
    """Where no build that would serve exists for this Python."""
    current = installed(case)
    asked = word(case.data.get("version", "")) if case.cause == "python-unsupported" else ""
    if case.place.places & {"hosted", "container"} or not (current or case.cause == "python-unsupported"):
        return
    series = [parse(asked)[:2]] if parse(asked) else _nearest(case, current)
    releases = (each for each in _releases(case, series) if not compare(each.version, asked))
    for release in islice((each for each in releases if each.python and _serves_host(case, each)), 3):
        pythons = [each for each in table("eras")["dates"]["python"] if satisfies(each, release.python)]
        python = pythons[-2 if len(pythons) > 3 else -1] if pythons else ""  # Other packages lag behind the newest.
        step = NewEnvironment(case.place.join("~", f"envs/{case.framework}-{short(release.version)}"), python)
        fresh = case.afresh(step)
        fresh.framework = case.framework
        if python and (change := fresh.first_good(_changes(fresh, [release], current))):
            summary = f"In a new environment with Python {python}: {change.summary[0].lower()}{change.summary[1:]}"
            yield change._replace(summary=summary, steps=(step, *change.steps))
            return


def outside_builds(case: Case) -> Iterator[Change]:
    """Ports of an old framework to a newer GPU."""
    current = installed(case)
    release = current and find_release(current.subject, current.value)
    for port in ports(release, case.capabilities[0]) if release and case.cause == "gpu-too-new" else ():
        if not case.place.places & {"hosted"}:
            yield Change(port.summary, tuple(map(Shell, port.commands)), "changes-packages")


def _is_version(release: Release, current: Fact) -> bool:
    return compare(release.version, current.value.partition("+")[0]) == 0


def _series(case: Case) -> list[Version]:
    """The framework's release series, newest first."""
    members = family(habits(case.framework)["package"])
    return sorted({parse(version)[:2] for member in members for version, _ in versions_of(member)}, reverse=True)


def _nearest(case: Case, current: Fact | None) -> list[Version]:
    """The same major first, then the fewest series away, later before earlier."""
    if current is None:
        return _series(case)
    own = parse(current.value)[:2]
    series = sorted({own, *_series(case)}, reverse=True)
    here = series.index(own)
    series = series[: here + 1] if case.cause == "gpu-too-new" else series
    return sorted(series, key=lambda each: (each[:1] != own[:1], abs(series.index(each) - here), each < own))


def _releases(case: Case, series: Iterable[Version]) -> Iterator[Release]:
    """The GPU builds of each series in turn, lazily: its last patch first, and of that the usual CUDA."""
    package, os = habits(case.framework)["package"], case.place.os
    for each in series:
        name = ".".join(map(str, each))
        builds = [it for member in family(package) for it in releases_of(member, os, name) if it.cuda != "none"]
        usual = {it.version: it.variant for it in releases_of(package, "linux", name) if it.default}
        builds.sort(key=lambda it: (release_order(it.version), it.variant == usual.get(it.version)), reverse=True)
        yield from (it for it in builds if it.offered)


def _installable(case: Case, release: Release) -> bool:
    python, glibc = case.setup.one(Kind.PYTHON), case.setup.one(Kind.GLIBC)
    fits_python = not python or satisfies(python.value, release.python)
    reachable = case.place.extra_indexes or not release.index
    return release.offered and reachable and fits_python and not (glibc and compare(glibc.value, release.glibc) < 0)


def _serves_host(case: Case, release: Release) -> bool:
    """A quick test, stricter than the rules: only a build with machine code for the GPU is worth moving to."""
    if not release.cuda:
        return True
    for capability in case.capabilities:
        if release.archs and cuda.arch_support(release.archs, capability) != "native":
            return False
        targets = cuda.toolkit_targets(release.cuda, capability)
        if targets in ("too-new", "too-old") and (case.cause == "gpu-too-new" or not release.archs):
            return False
        if case.cause == "gpu-too-old" and not release.archs and release.bundled:
            return False
    level = case.setup.driver_level.value if case.setup.driver_level else case.data.get("cuda_driver", "")
    return not level or compare(short(release.cuda, 1 if parse(release.cuda) >= (11,) else 2), level) <= 0


def _fits_libraries(case: Case, release: Release) -> bool:
    """Whether a build would run on the libraries that are there, so that it alone is the change."""
    if release.bundled:  # Something else asks for the file, and would get it from this build's wheels.
        files = list(filter(None, map(identify, case.files)))
        return not case.measured and bool(files) and all(file.ships_with(release.cuda) for file in files)
    exact = needs_exact_cudnn(release.package, release.version)
    cudnns = [case.data["cudnn"]] if case.data.get("cudnn") else [fact.value for fact in case.setup.all(Kind.CUDNN)]
    if release.cudnn and cudnns and not any(cudnn_fits(each, release.cudnn, exact) for each in cudnns):
        return False
    if case.measured:
        present = {base_name(fact.value) for fact in case.setup.all(Kind.LIBRARY_FILE)}
        return present >= set(needed_files(case.framework, release.cuda, release.cudnn, case.place.os))
    toolkits = [fact.value for fact in case.setup.toolkits]
    if case.cause == "cudnn-version-mismatch" and case.data.get("cuda"):  # It got as far as cuDNN on that one.
        toolkits.append(case.data["cuda"])
    return any(same_file_names(release.cuda, each) and satisfies(each, release.toolkits) for each in toolkits)


def _changes(case: Case, releases: Iterable[Release], current: Fact | None) -> Iterator[Change]:
    to_fit = case.cause in _TO_FIT_LIBRARIES
    for release in releases:
        if not (_installable(case, release) and _serves_host(case, release)):
            continue
        own_libraries = not to_fit and not case.place.windows and finds(case.framework, release.version, "wheels")
        for install in ways_to_install(release, system_libraries=not own_libraries):
            part = install.gpu_part()
            if not part or not (_installable(case, part.release) and _serves_host(case, part.release)):
                continue
            if _is_the_same(case, part.release) or (to_fit and not _fits_libraries(case, part.release)):
                continue
            companions = _companions(case, release)
            if companions is not None and _keeps_pins(case, [*install.parts(), *companions]):
                yield from _with_libraries(case, _change(case, [install, *companions], current), part.release)


def _keeps_pins(case: Case, installs: Sequence[Install]) -> bool:
    """Whether the packages that stay accept the new versions, where they accept those that are there."""
    moving = {member for install in installs for member in family(install.release.package)}
    moving |= {*habits(case.framework).get("parts", ())}
    for release in (install.release for install in installs):
        present = case.setup.package(release.package)
        for asker, clauses in case.pins_on(release.package):
            holds_now = present is None or satisfies(present.value, clauses)
            if asker not in moving and holds_now and not satisfies(release.version, clauses):
                return False
    return True


def _is_the_same(case: Case, release: Release) -> bool:
    build = next((each for each in case.setup.builds if each.package == release.package), case.build)
    if build is None or case.cause in ("cpu-only-build", "package-mismatch"):
        return False
    return compare(build.version.partition("+")[0] or "0", release.version) == 0 == compare(build.cuda, release.cuda)


def _companions(case: Case, release: Release) -> list[Install] | None:
    """The builds of the packages that must move with a framework; None if one that is installed has none."""
    known, chosen = habits(case.framework), []
    listed = case.measured or sum(bool(fact.get("listed")) for fact in case.setup.all(Kind.PACKAGE)) > 2
    for name in known.get("companions", ()):
        present = case.has(name)
        if present or (not listed and name in known["usual"]):
            if found := next(_built_against(case, name, release.package, release.version, release.variant), None):
                chosen.append(Install(found))
            elif present:
                return None
    return chosen


def _built_against(case: Case, name: str, base: str, version: str, variant: str) -> Iterator[Release]:
    for own, requires in versions_of(name):
        pin = next(
            (split_requirement(item)[2] for item in requires.split() if item.startswith((f"{base}=", f"{base}>"))), ""
        )
        # torchaudio has declared no pin since 2.11, and serves every later torch.
        if satisfies(version, pin) if pin else name == "torchaudio" and (2, 11) <= parse(own)[:2] <= parse(version):
            builds = (each for each in releases_of(name, case.place.os, short(own, 3)) if each.version == own)
            yield from (it for it in builds if it.variant in ("", variant or it.variant) and _installable(case, it))


def _askers(case: Case) -> Iterator[Change]:
    """The release of a dependent package that was built against what is installed."""
    name = case.package_data()
    needs = case.data.get("needs") or ("jaxlib" if case.framework == "jax" else habits(case.framework)["package"])
    base = case.setup.package(needs)
    if not (base and word(base.value)) or base.value.endswith("+cpu") or base.value.count(".") < 2:
        return
    number = base.value.partition("+")[0]
    build = next((each for each in case.setup.builds if each.package == needs and each.cuda), None)
    variant = "" if build is None or needs != "torch" else f"cu{short(build.cuda).replace('.', '')}"
    for release in _built_against(case, name, needs, number, variant):
        extras = release.bundle if case.build and case.build.bundled else ()
        step = _wheels(case, [Install(release, extras)])
        summary = f"Install {name} {release.full_version}, which is built for {needs} {base.value}."
        yield Change(summary, (step,), "changes-packages", "gpuwhy check")


def _wheels(case: Case, installs: Sequence[Install]) -> Wheels:
    remove: list[str] = []
    for install in installs:
        release = install.release
        present = [fact for name in family(release.package) if (fact := case.setup.package(name))]
        # An installer takes `2.1.0+cpu` for 2.1.0, and leaves a package of another name in the same folder.
        same = [fact for fact in present if release.default and _is_version(release, fact)]
        if same or {fact.subject for fact in present} - {release.package}:
            remove += [fact.subject for fact in present]
    main = installs[0].release
    current = installed(case)
    twin = table("packages")["cpu_twin"].get(plain := main.package.removesuffix("-gpu"))
    if twin and not case.measured and (main.package == twin or (current and parse(current.value) < (2, 1))):
        remove += [plain, twin]  # A log seldom tells which of the two is installed.
    parts = [part.release for install in installs for part in install.parts()]
    if case.framework == "jax" and main.package == "jax":  # A plugin for another CUDA would still be loaded.
        kept = tuple(part.package.rpartition("-")[0] for part in parts if "-" in part.package)
        plugins = (name for name in habits("jax")["parts"] if "-" in name and not name.startswith(kept))
        remove += filter(case.setup.package, plugins)
    pins = [pin.name + pin.clauses for part in parts for pin in era_pins(part) if not pin.only_with]
    if not current and case.cause == "cpu-only-build" and not case.setup.one(Kind.PYTHON):
        return _unpinned(installs, remove)
    pins = [] if current and _is_version(main, current) else pins
    requirements = dict.fromkeys([*(install.requirement for install in installs), *pins])
    indexes = dict.fromkeys(part.index for part in parts if part.index)
    return Wheels(tuple(requirements), tuple(dict.fromkeys(remove)), tuple(indexes), builds=tuple(installs))


def _unpinned(installs: Sequence[Install], remove: Sequence[str]) -> Wheels:
    """With neither the release nor the Python known, the installer picks the newest that it can."""
    names = tuple(install.requirement.partition("==")[0] for install in installs)
    main = installs[0].release
    remove = [*remove, *names] if main.variant else remove
    options = ("--index-url", main.index) if main.index else ("--upgrade",)
    return Wheels(names, tuple(dict.fromkeys(remove)), options=options, builds=tuple(installs))


def _change(case: Case, installs: Sequence[Install], current: Fact | None) -> Change:
    release, title = installs[0].release, habits(case.framework)["title"]
    built = (installs[0].gpu_part() or installs[0]).release.cuda
    risk: Risk = "changes-packages"
    step = _wheels(case, installs)
    if "==" not in step.install[0]:
        summary = f"Install {title}'s GPU build. The current one is for CUDA {built}."
    elif current and _is_version(release, current):
        summary = f"Install {title} {release.version}'s build for CUDA {built}."
    else:
        summary = f"{'Move to' if current else 'Install'} {title} {release.version}, built for CUDA {built}."
    if current and parse(current.value)[0] != parse(release.version)[0]:
        risk = "edits-code"
        summary += f" That is another major version, so expect to change your code. {migration(release)}".rstrip()
    elif not current and parse(release.version)[0] < _series(case)[0][0]:
        risk = "edits-code"
        summary += " That is an earlier major version, which today's code may not run on."
    if case.cause == "cpu-only-build" and not case.capabilities and release.variant:
        summary += " An older GPU or driver needs another variant: `gpuwhy fix` picks it on the machine."
    return Change(summary, (step,), risk, "gpuwhy check")


def _moves(case: Case, release: Release) -> bool:
    current = installed(case)
    return case.cause != "cpu-only-build" or bool(current and not _is_version(release, current))


def _with_libraries(case: Case, change: Change, release: Release) -> Iterator[Change]:
    """A build that doesn't bring its libraries comes with those that it would lack."""
    lacking = case.lacking(change.steps)
    # A log that only shows a CPU build says nothing against the libraries that are there.
    if not lacking or (not case.measured and (case.cause in _TO_FIT_LIBRARIES or not _moves(case, release))):
        yield change
        return

    def extended(sentence: str, steps: Sequence[Step]) -> Change:
        return change._replace(summary=f"{change.summary} {sentence}.", steps=(*change.steps, *steps))

    for steps in islice(folder_steps(case, lacking, change.steps), 1):
        yield extended(describe(steps, case), steps)
    need = Need.of(lacking, release.cuda, release.cudnn, needs_exact_cudnn(release.package, release.version))
    for what, steps in supply_steps(case, need) if case.cause not in _TO_FIT_LIBRARIES else ():
        yield extended(f"Install {what}", steps)
