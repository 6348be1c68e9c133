"""The record from which a repair is undone: a list of the environment's files as they were, and a copy of each.

Installers replace files rather than write into them, so most copies are hard links and take no room. Undoing needs no
installer and no network, and works from wherever an installer was stopped.
"""

from __future__ import annotations

import json
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha1
from pathlib import Path
from typing import Any

from gpuwhy.model.errors import InputError

FORMAT = 1
HOME = ".gpuwhy"
_NOT_ITS_OWN = (HOME, "envs", "pkgs")  # A base environment holds the others, and conda's downloads.
_SPARE_BYTES = 1 << 28

State = list[Any]  # ["folder"], ["link", target] or ["file", size, time, inode]


class Journal:
    """One repair's folder. `before` lists every file until the repair ends, then only those that it changed."""

    def __init__(self, prefix: Path, folder: Path, record: dict[str, Any]) -> None:
        self.prefix, self.folder, self.record = prefix, folder, record

    @property
    def number(self) -> int:
        return int(self.folder.name)

    @property
    def finished(self) -> bool:
        return self.record["after"] is not None

    @classmethod
    def latest(cls, prefix: Path) -> Journal | None:
        for folder in _folders(prefix)[::-1]:
            if (folder / "record.json").exists():
                return cls(prefix, folder, _load(folder / "record.json"))
        return None

    @classmethod
    def begin(cls, prefix: Path, roots: Sequence[str], copied: Callable[[str], bool], **about: object) -> Journal:
        """Save what lies under `roots` (everything, if none are named). `copied` files may be written in place."""
        folder = prefix / HOME / str(max((int(each.name) for each in _folders(prefix)), default=0) + 1)
        journal = cls(prefix, folder, {"format": FORMAT, **about, "roots": list(roots), "after": None})
        try:
            (folder / "files").mkdir(parents=True)
        except OSError as error:
            raise InputError(f"Can't write in {prefix} ({error.strerror}), so nothing was changed.") from None
        try:
            journal.record["before"] = journal._scan()
            journal._back_up(copied)
            journal._save()
        except BaseException as error:
            journal._discard()
            if isinstance(error, OSError):
                why = f"Can't save the environment's files ({error}), so the repair could not be undone."
                raise InputError(f"{why} Nothing was changed.") from None
            raise
        return journal

    def finish(self) -> None:
        """Keep only what the repair changed."""
        before, now = self.record["before"], self._scan()
        changed = _differing(before, now)
        # A file that was written in place changed its hard link too. It must not keep the rest from being undone.
        self.record["spoiled"] = self._lost(path for path in sorted(changed) if path in before)
        changed -= set(self.record["spoiled"])
        self.record["before"] = {path: before[path] for path in changed if path in before}
        self.record["after"] = {path: now.get(path) for path in changed}
        self._save()
        for path in before.keys() - changed:
            if before[path][0] == "file":
                with suppress(OSError):  # Windows keeps a file that is in use.
                    self._copy_of(path).unlink()

    def changed_since(self) -> list[str]:
        """The repair's files that something else has changed since. Undoing would lose that."""
        if not self.finished or self.record.get("undoing"):
            return []
        after = self.record["after"]
        paths = (path for path in after if "__pycache__" not in path)
        return [path for path in paths if (self._now(path) or [])[:3] != (after[path] or [])[:3]]

    def restore(self, keep_new: bool = False) -> Path | None:
        """Put the files back. With `keep_new`, those that this displaces are moved to a folder, which is returned."""
        if lost := self._lost(self.record["before"] if self.finished else ()):
            raise InputError(f"The saved copy of {lost[0]} is gone or changed, so the repair can't be undone.")
        self.record["undoing"] = True  # From here on a changed file is this method's own work, should it be stopped.
        with suppress(OSError):  # The disk may be full, which is why the repair failed.
            self._save()
        before = self.record["before"]
        paths = sorted(self.record["after"] if self.finished else _differing(before, self._scan()))
        aside = self.folder.with_name(f"set-aside-{self.number}") if keep_new else None
        for path in reversed(paths):
            self._clear(path, before.get(path), aside)
        for path in paths:
            if path in before:
                self._put_back(path, before[path])
        self._discard()
        return aside if aside and aside.exists() else None

    def _now(self, path: str) -> State | None:
        """What lies behind a folder that has become a link is not the environment's."""
        through_link = any((self.prefix / parent).is_symlink() for parent in Path(path).parents if parent.name)
        return None if through_link else _state(self.prefix / path)

    def _lost(self, paths: Iterable[str]) -> list[str]:
        """Those of some files whose saved copies are no longer what they were."""
        saved = {path: state for path in paths if (state := self.record["before"][path])[0] == "file"}
        return [path for path, state in saved.items() if (_state(self._copy_of(path)) or [])[:2] != state[:2]]

    def _clear(self, path: str, was: State | None, aside: Path | None) -> None:
        target = self.prefix / path
        now = self._now(path)
        if now == ["folder"] and was != now:
            shutil.rmtree(target / "__pycache__", ignore_errors=True)
            with suppress(OSError):  # It holds something that came later.
                target.rmdir()
        elif now and now != ["folder"] and aside:
            (aside / path).parent.mkdir(parents=True, exist_ok=True)
            target.replace(aside / path)
        elif now and now != ["folder"]:
            target.unlink()

    def _put_back(self, path: str, was: State) -> None:
        target = self.prefix / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if was[0] == "folder":
            target.mkdir(exist_ok=True)
        elif was[0] == "link":
            target.symlink_to(was[1])
        else:
            try:
                os.link(self._copy_of(path), target)
            except OSError:
                shutil.copy2(self._copy_of(path), target)

    def _copy_of(self, path: str) -> Path:
        """Under a flat, short name, so that no path grows too long and nothing takes the copies for packages."""
        return self.folder / "files" / sha1(os.fsencode(path), usedforsecurity=False).hexdigest()

    def _back_up(self, copied: Callable[[str], bool]) -> None:
        to_copy = []
        for path, state in self.record["before"].items():
            if state[0] == "file" and (copied(path) or not _linked(self.prefix / path, self._copy_of(path))):
                to_copy.append(path)
        needed = sum(self.record["before"][path][1] for path in to_copy)
        if needed + min(needed, _SPARE_BYTES) > shutil.disk_usage(self.folder).free:
            raise OSError(f"that takes {needed >> 20} MB, more than the disk has")
        for path in to_copy:
            shutil.copy2(self.prefix / path, self._copy_of(path))

    def _scan(self) -> dict[str, State]:
        roots = self.record["roots"] or [name for name in os.listdir(self.prefix) if name not in _NOT_ITS_OWN]
        return dict(_walk(self.prefix, roots))

    def _save(self) -> None:
        draft = self.folder / "record.new"
        with draft.open("w", encoding="ascii") as file:
            json.dump(self.record, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.folder / "record.json")

    def _discard(self) -> None:
        (self.folder / "record.json").unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):
            self.folder.parent.rmdir()


def _folders(prefix: Path) -> list[Path]:
    folders = [each for each in (prefix / HOME).glob("[0-9]*") if each.name.isascii() and each.name.isdigit()]
    return sorted(folders, key=lambda each: int(each.name))


def _linked(source: Path, target: Path) -> bool:
    try:
        os.link(source, target)
    except OSError:
        return False
    return True


def _state(path: Path | str) -> State | None:
    try:
        found = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(found.st_mode):
        return ["link", os.readlink(path)]
    if stat.S_ISDIR(found.st_mode):
        return ["folder"]
    return ["file", found.st_size, found.st_mtime_ns, found.st_ino] if stat.S_ISREG(found.st_mode) else None


def _walk(prefix: Path, paths: Iterable[str]) -> Iterator[tuple[str, State]]:
    for path in paths:
        whole = os.path.join(prefix, path)
        if state := _state(whole):
            yield path, state
            if state == ["folder"]:
                yield from _walk(prefix, [f"{path}/{name}" for name in os.listdir(whole)])


def _differing(before: dict[str, State], now: dict[str, State]) -> set[str]:
    return {path for path in before.keys() | now.keys() if before.get(path) != now.get(path)}


def _load(path: Path) -> dict[str, Any]:
    damaged = InputError(f"{path} is damaged, so that repair can't be undone. Delete its folder to go on without it.")
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        if record["format"] != FORMAT:
            raise InputError(f"{path} was written by another version of gpuwhy. Use that one, or a later one.")
        paths = [*record["roots"], *record["before"], *(record["after"] or ())]
        sound = all(isinstance(state[0], str) for state in record["before"].values()) and record["summaries"]
        if not sound or any(Path(each).anchor or ".." in Path(each).parts or not each for each in paths):
            raise damaged
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise error if isinstance(error, InputError) else damaged from None
    return record
