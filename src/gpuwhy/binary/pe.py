"""Windows programs and DLLs. `pefile` parses; this gives it a lazy view of the file and one kind of error."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from gpuwhy.binary.data import Data, Malformed, take, unpack

MAGIC = b"MZ"
_PROCESSORS = {0x14C: "i386", 0x8664: "x86_64", 0xAA64: "aarch64"}
_EXPORTS, _IMPORTS = 0, 1
_MOST_EXPORTS = 1 << 16

T = TypeVar("T")


class _Lazy:
    """The little of `bytes` that pefile uses, so that a 1 GB DLL is neither read nor mapped."""

    def __init__(self, data: Data) -> None:
        self._data = data

    def __len__(self) -> int:
        return len(self._data)

    def __getitem__(self, part: slice) -> bytes:
        start, stop, _ = part.indices(len(self._data))
        return self._data[start : min(stop, start + (1 << 24))]


class Pe:
    def __init__(self, data: Data) -> None:
        import pefile

        if data[0:2] != MAGIC:
            raise Malformed("not a library" if len(data) else "empty")
        self.data = data
        headers = _parsed(lambda: pefile.PE(data=data[0:65536], fast_load=True, max_symbol_exports=_MOST_EXPORTS))
        headers.__data__ = _Lazy(data)
        self._pe: Any = headers
        machine = headers.FILE_HEADER.Machine
        self.processor = _PROCESSORS.get(machine, f"machine {machine}")
        # pefile drops sections that lie past the bytes it was given, so the table is read from the file itself.
        table = headers.OPTIONAL_HEADER.get_file_offset() + headers.FILE_HEADER.SizeOfOptionalHeader
        _parsed(lambda: self._read_sections(table))
        self.sections: dict[str, tuple[int, int]] = {
            part.Name.rstrip(b"\0").decode("latin-1"): (part.PointerToRawData, part.SizeOfRawData)
            for part in headers.sections
        }
        if any(size and start + size > len(data) for start, size in self.sections.values()):
            raise Malformed("cut short")

    def imports(self) -> dict[str, list[str]]:
        """The DLLs that load with this one, each with the functions taken from it by name."""
        self._directory(_IMPORTS)
        return {
            entry.dll.decode("latin-1"): [item.name.decode("latin-1") for item in entry.imports if _named(item)]
            for entry in getattr(self._pe, "DIRECTORY_ENTRY_IMPORT", [])
        }

    def export_names(self) -> set[str]:
        """Read as one block: pefile's own export parser takes seconds on a framework's 50,000 names."""
        directories = self._pe.OPTIONAL_HEADER.DATA_DIRECTORY
        if not directories or not directories[_EXPORTS].VirtualAddress:
            return set()
        address, size = directories[_EXPORTS].VirtualAddress, directories[_EXPORTS].Size
        block = take(self.data, _parsed(lambda: self._pe.get_offset_from_rva(address)), size)
        count, _, names = unpack("<3I", block, 24)
        starts = [start - address for start in unpack(f"<{min(count, _MOST_EXPORTS)}I", block, names - address)]
        return {block[start : block.find(b"\0", start)].decode("latin-1") for start in starts}

    def _read_sections(self, table: int) -> None:
        self._pe.sections = []
        self._pe.parse_sections(table)

    def _directory(self, index: int) -> None:
        _parsed(lambda: self._pe.parse_data_directories(directories=[index]))


def _named(item: Any) -> bool:
    return bool(item.name) and not item.import_by_ordinal


def _parsed(read: Callable[[], T]) -> T:
    try:
        return read()
    except Exception as error:  # pefile lets struct, index and attribute errors out on damaged files.
        raise Malformed("cut short or corrupt") from error
