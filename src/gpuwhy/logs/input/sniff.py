"""Tells what a file is from its first bytes or, for the files that lie beside logs, from its name."""

from __future__ import annotations

import codecs

HEAD = 1 << 16

_PACKINGS = {
    "gzip": (b"\x1f\x8b",),
    "zstd": (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"),  # pzstd opens with a skippable frame
    "xz": (b"\xfd7zXZ\x00",),
    "zip": (b"PK\x03\x04", b"PK\x05\x06"),
}
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\x00", b"MM\x00*")
_OTHER_ARCHIVES = (b"7z\xbc\xaf", b"Rar!\x1a", b"\x04\x22\x4d\x18")
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NEVER_IN_TEXT = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])
_OFFICE = (".docx", ".xlsx", ".pptx", ".odt")
# Source code is text, but it quotes errors that never happened. Checkpoints and wheels are zip files, but hold no logs.
_NOT_LOGS = (
    *(".py", ".pyi", ".pyc", ".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".rs", ".go", ".js"),
    *(".pt", ".pth", ".ckpt", ".distcp", ".safetensors", ".gguf", ".onnx", ".keras", ".npz", ".npy", ".pkl", ".bin"),
    *(".whl", ".jar", ".wandb", *_OFFICE),
)


def packing(head: bytes) -> str | None:
    """gzip, zstd, xz, bzip2, zip or tar."""
    if head[257:263] in (b"ustar\x00", b"ustar "):
        return "tar"
    if head.startswith(b"BZh") and head[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        return "bzip2"
    return next((name for name, magic in _PACKINGS.items() if head.startswith(magic)), None)


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, from a byte order mark or else from the zeros between ASCII characters."""
    for mark, name in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return name
    sample = head[:4096]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) // 5 and min(even, odd) * 10 < max(even, odd):
        name = "utf-16-le" if odd > even else "utf-16-be"
        return None if _is_binary(sample.decode(name, "ignore").encode()) else name
    return None


def refusal(name: str, head: bytes) -> str | None:
    """Why this is no log and what to do about it; None if it may be one."""
    if (
        head.startswith(_PICTURES)
        or head[8:12] in (b"WEBP", b"heic", b"avif")
        or head[:2] + head[6:10] == b"BM\0\0\0\0"
    ):
        return (
            "is a picture, and gpuwhy reads only text. Copy the text from the terminal instead, or save it with: "
            "COMMAND > run.log 2>&1"
        )
    if head.startswith((b"%PDF", b"\xd0\xcf\x11\xe0")) or (head.startswith(b"PK") and name.lower().endswith(_OFFICE)):
        return "is a document, not a log. Save its text as a plain text file, and pass that."
    if head.startswith(_OTHER_ARCHIVES):
        return "is a kind of archive that gpuwhy can't open. Unpack it, and pass the folder."
    if head.startswith(b"LPKSHHRH"):
        return "is a binary systemd journal. Print it first: journalctl --file FILE | gpuwhy explain -"
    if head.startswith((b"\x7fELF", b"MZ\x90")):
        return "is a program, a library or a core dump, not a log. Pass what the program printed: gpuwhy run -- COMMAND"
    if not packing(head) and not wide_encoding(head) and _is_binary(head):
        return "is a binary file, not a log. Pass the text that the program printed."
    return None


def may_be_log(name: str) -> bool:
    """Whether a file that nobody named, in a folder or an archive, is worth opening."""
    parts = name.replace("\\", "/").split("/")
    return not (name.lower().endswith(_NOT_LOGS) or parts[-1].startswith("._") or any(map(is_clutter, parts[:-1])))


def is_clutter(folder: str) -> bool:
    return folder in (".git", ".ipynb_checkpoints", "__pycache__", "__MACOSX", "site-packages", "node_modules")


def _is_binary(head: bytes) -> bool:
    """Zeros alone prove nothing: a log that was truncated while open, or written from two hosts, has holes."""
    filled = head.replace(b"\0", b"")
    if not filled:
        return 0 < len(head) < HEAD
    return (len(filled) - len(filled.translate(None, _NEVER_IN_TEXT))) * 25 > len(filled)
