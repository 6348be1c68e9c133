"""Windows programs and DLLs: their sections, imports and exports.

pefile is the oracle in tests, not the reader: it cuts imported names at 512 bytes and gives up after some thousands,
and so finds only 3 of the 19 DLLs that PyTorch's torch_python.dll needs.
"""

from __future__ import annotations

from collections.abc import Iterator

from gpuwhy.binary.data import Data, Malformed, c_string, take, unpack

_PROCESSORS = {0x14C: "i386", 0x8664: "x86_64", 0xAA64: "aarch64"}
_EXPORTS, _IMPORTS = 0, 1
_MOST_DLLS, _MOST_NAMES, _LONGEST_NAME = 1 << 10, 1 << 16, 1 << 13


class Pe:
    def __init__(self, data: Data) -> None:
        if data[0:2] != b"MZ":
            raise Malformed("not a library" if len(data) else "empty")
        self.data = data
        (start,) = unpack("<I", data, 0x3C)
        signature, machine, count, optional_size, magic = unpack("<4sHH12xH2xH", data, start)
        if signature != b"PE\0\0":
            raise Malformed("not a library")
        self.processor = _PROCESSORS.get(machine, f"machine {machine}")
        self._wide = magic == 0x20B
        self._directories = start + (132 if self._wide else 116)  # their count, then an address and size for each
        rows = [unpack("<8s4xIII", data, start + 24 + optional_size + 40 * index) for index in range(count)]
        self._spans = [row[1:] for row in rows]
        self.sections = {name.rstrip(b"\0").decode("latin-1"): (offset, size) for name, _, size, offset in rows}
        if any(size and offset + size > len(data) for _, size, offset in self._spans):
            raise Malformed("cut short")

    @property
    def needed(self) -> list[str]:
        """The DLLs that load with this one. Those that it delays until first use are left out."""
        return list(dict.fromkeys(dll for dll, _ in self._descriptors()))

    def imports(self) -> dict[str, list[str]]:
        """The same DLLs, each with the functions taken from it by name."""
        imports: dict[str, list[str]] = {}
        layout, size = ("<Q", 8) if self._wide else ("<I", 4)
        budget = 2 * _MOST_NAMES
        for dll, table in self._descriptors():
            names, at = imports.setdefault(dll, []), self._offset(table)
            while entry := unpack(layout, self.data, at)[0]:
                if not (budget := budget - 1):
                    raise Malformed("corrupt: its imports don't end")
                if not entry >> (8 * size - 1):  # The top bit marks an import by number.
                    names.append(self._name(entry + 2))
                at += size
        return imports

    def export_names(self) -> set[str]:
        address, size = self._directory(_EXPORTS)
        if not address:
            return set()
        block = take(self.data, self._offset(address), size)
        count, _, table = unpack("<3I", block, 24)
        starts = unpack(f"<{min(count, _MOST_NAMES)}I", self.data, self._offset(table)) if count else ()
        return {c_string(block, at - address) if 0 <= at - address < size else self._name(at) for at in starts}

    def _descriptors(self) -> Iterator[tuple[str, int]]:
        address, _ = self._directory(_IMPORTS)
        for index in range(_MOST_DLLS if address else 0):
            names, dll, addresses = unpack("<I8xII", self.data, self._offset(address) + 20 * index)
            if not dll:
                return
            yield self._name(dll), names or addresses

    def _directory(self, index: int) -> tuple[int, int]:
        count, *entries = unpack("<5I", self.data, self._directories)
        return (entries[2 * index], entries[2 * index + 1]) if index < count else (0, 0)

    def _offset(self, address: int) -> int:
        for start, size, offset in self._spans:
            if start <= address < start + size:
                return int(address - start + offset)
        raise Malformed("corrupt: a table lies outside its sections")

    def _name(self, address: int) -> str:
        at = self._offset(address)
        near = self.data[at : at + 256]
        return c_string(near if b"\0" in near else self.data[at : at + _LONGEST_NAME], 0)
