"""Opens compressed files and archives as streams, within a limit on how far they may expand."""

from __future__ import annotations

import gzip
import io
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import IO, Any, NamedTuple

from gpuwhy.logs.input.sniff import may_be_log
from gpuwhy.logs.input.stream import CHUNK, Stream
from gpuwhy.model.errors import InputError

FREE_BYTES = 512 << 20  # Any archive may expand to this,
MAX_RATIO = 100  # and to this many bytes more for each byte read. Ordinary logs shrink 5 to 50 times.
MAX_MEMBERS = 100_000
MAX_DEPTH = 5  # A .tar.gz is two layers.
_TRIAL_BYTES = 2 << 20


class Member(NamedTuple):
    name: str
    stream: Stream
    modified: float | None


class Unpacker:
    """Unpacks every layer of one file. `bytes_read` tells how much of that file has been used."""

    def __init__(self, name: str, bytes_read: Callable[[], int], skipped: Callable[[str, str], None]) -> None:
        self._name = name
        self._bytes_read = bytes_read
        self._skipped = skipped
        self._expanded = 0
        self._members = 0

    def members(self, packing: str, packed: Member, depth: int, seekable: IO[bytes] | None) -> Iterator[Member]:
        """What one layer holds. Each member must be read before the next is asked for."""
        if depth >= MAX_DEPTH:
            raise self._refusal(f"is packed more than {MAX_DEPTH} layers deep")
        try:
            if packing == "tar":
                yield from self._tar(packed)
            elif packing == "zip":
                yield from self._zip(packed, seekable)
            else:
                self._try_out(packing, packed)
                yield packed._replace(stream=self._stream(packed.name, _decompressor(packing, packed).read1))
        except (tarfile.TarError, zipfile.BadZipFile, OSError, EOFError, ValueError, NotImplementedError) as error:
            self._damaged(packed.name, error)

    def _try_out(self, packing: str, packed: Member) -> None:
        """Unpack the beginning without reading it, which is far quicker, so that most refusals come at once."""
        trial = io.BytesIO(packed.stream.peek(_TRIAL_BYTES))
        reader = _decompressor(packing, packed._replace(stream=Stream(trial.read)))
        expanded = 0
        while size := len(_read_or_nothing(reader)):
            expanded += size
            self._check(expanded, min(trial.tell(), self._bytes_read()))

    def _tar(self, packed: Member) -> Iterator[Member]:
        source: Any = packed.stream
        with tarfile.open(fileobj=source, mode="r|", bufsize=1 << 16) as archive:
            while entry := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # It would remember every header.
                self._count_member()
                if entry.issparse():
                    self._spend(entry.size)
                if entry.isfile() and may_be_log(entry.name) and (file := archive.extractfile(entry)):
                    name = f"{packed.name}/{entry.name.removeprefix('./')}"
                    yield Member(name, self._stream(name, file.read, expands=False), entry.mtime)

    def _zip(self, packed: Member, file: IO[bytes] | None) -> Iterator[Member]:
        with ExitStack() as stack:
            if file is None:  # A zip file's index is at its end.
                file = stack.enter_context(tempfile.TemporaryFile())
                file.writelines(packed.stream.chunks())
            archive = stack.enter_context(zipfile.ZipFile(file))
            logs = [entry for entry in archive.infolist() if may_be_log(entry.filename)]
            self._check(sum(entry.file_size for entry in logs), sum(entry.compress_size for entry in logs))
            for entry in logs:
                self._count_member()
                name = f"{packed.name}/{entry.filename}"
                if entry.is_dir():
                    continue
                if entry.flag_bits & 1:
                    self._skipped(name, "is encrypted. Unpack the archive with its password, and pass the folder.")
                    continue
                with archive.open(entry) as member:
                    yield Member(name, self._stream(name, member.read), time.mktime((*entry.date_time, 0, 0, -1)))

    def _stream(self, name: str, read: Callable[[int], bytes], expands: bool = True) -> Stream:
        def fetch(size: int) -> bytes:
            try:
                data = read(size)
            except InputError:
                raise
            except Exception as error:  # Each compression library has error classes of its own.
                self._damaged(name, error)
                return b""
            if expands:
                self._spend(len(data))
            return data

        return Stream(fetch)

    def _damaged(self, name: str, error: Exception) -> None:
        self._skipped(name, f"is damaged or cut short ({error}), so its end was not read. Copy it again if you can.")

    def _spend(self, size: int) -> None:
        self._expanded += size
        self._check(self._expanded, self._bytes_read())

    def _check(self, expanded: int, packed: int) -> None:
        if expanded > FREE_BYTES + MAX_RATIO * packed:
            raise self._refusal(f"expands past the limit of {FREE_BYTES >> 20} MiB plus {MAX_RATIO} times its size")

    def _count_member(self) -> None:
        self._members += 1
        if self._members > MAX_MEMBERS:
            raise self._refusal(f"holds more than the limit of {MAX_MEMBERS:,} files")

    def _refusal(self, what: str) -> InputError:
        return InputError(f"{self._name} {what}. If you trust it, unpack it yourself and pass the logs.")


def _read_or_nothing(reader: Any) -> bytes:
    try:
        data: bytes = reader.read(CHUNK)
    except Exception:  # A trial ends in the middle of the data. Real damage is reported by the real reading.
        return b""
    return data


def _decompressor(packing: str, packed: Member) -> Any:
    source: Any = packed.stream
    try:
        if packing == "gzip":
            return gzip.GzipFile(fileobj=source, mode="rb")
        if packing == "bzip2":
            import bz2

            return bz2.BZ2File(source)
        if packing == "xz":
            import lzma

            return lzma.LZMAFile(source)
        if sys.version_info >= (3, 14):
            from compression import zstd

            return zstd.ZstdFile(source)
        import zstandard

        return zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True)
    except ImportError as error:
        raise InputError(
            f"{packed.name} is compressed with {packing}, and this Python has no {error.name} module. "
            f"Unpack it on the way in: {packing} -dc FILE | gpuwhy explain -"
        ) from None
