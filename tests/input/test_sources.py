import bz2
import gzip
import io
import json
import lzma
import os
import random
import sys
import tarfile
import zipfile

import pytest

from gpuwhy.logs.input import archives
from gpuwhy.logs.sources import open_data, open_paths
from gpuwhy.model.errors import InputError
from tests.input.reading import LINES, LOG, lines_of, read, texts

DATA = LOG.encode()
PNG = b"\x89PNG\r\n\x1a\n" + bytes(50)
NOISE = random.Random(1).randbytes(5000)


def zstd(data):
    if sys.version_info >= (3, 14):
        from compression.zstd import compress
    else:
        from zstandard import compress
    return compress(data)


def tar(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def notebook(*outputs):
    cells = [{"cell_type": "code", "source": ["print('CUDA out of memory')"], "outputs": list(outputs)}]
    return json.dumps({"cells": cells, "nbformat": 4}, indent=1).encode()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_compressed_files_with_several_frames(compress):
    assert read(compress(DATA[:50]) + compress(DATA[50:])) == LINES
    assert read(compress(LOG.encode("utf-16"))) == LINES


@pytest.mark.parametrize("pack", [tar, zipped])
@pytest.mark.parametrize("compress", [bytes, gzip.compress, zstd])
def test_archives_give_one_source_for_each_log(pack, compress):
    files = {"a/0.log": DATA, "a/plot": PNG, "core": NOISE, "train.py": DATA, "e": b"", "1.gz": gzip.compress(DATA)}
    logs = {source.name: lines_of(source) for source in open_data(compress(pack(files)), "job")}
    assert logs == {"job/a/0.log": LINES, "job/1.gz": LINES}


def test_a_folder_in_natural_order_with_progress(tmp_path):
    files = {"rank10.log": DATA, "rank2.log": DATA, "loss.png": PNG, "empty.err": b"", "z.zip": zipped({"k": DATA})}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "stdout").symlink_to("rank2.log")
    (tmp_path / "gone").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe")
    steps, skipped = [], []
    sources = open_paths([str(tmp_path)], lambda *step: steps.append(step), lambda name, why: skipped.append(name))
    assert [os.path.relpath(source.name, tmp_path) for source in sources] == ["rank2.log", "rank10.log", "z.zip/k"]
    assert steps == sorted(steps) and steps[-1] == (sum(map(len, files.values())),) * 2
    assert skipped == [str(tmp_path / "gone")]


def test_an_empty_file_beside_a_log_is_no_error(tmp_path):
    (tmp_path / "job.err").touch()
    (tmp_path / "job.out").write_bytes(DATA)
    assert [lines_of(source) for source in open_paths(sorted(map(str, tmp_path.iterdir())))] == [LINES]


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: gzip.compress(tar({"log": data}))])
def test_a_file_cut_short_is_read_as_far_as_it_goes(pack):
    skipped = []
    data = pack(DATA + random.Random(1).randbytes(200_000).hex("\n", 40).encode())[:-100]
    logs = [lines_of(source) for source in open_data(data, "log.gz", lambda name, why: skipped.append(why))]
    assert logs[0][:5] == LINES
    assert "cut short" in skipped[0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b" \r\n", "is empty"),
        ("".encode("utf-16"), "is empty"),
        (gzip.compress(b""), "is empty"),
        (PNG, "is a picture"),
        (b"%PDF-1.7", "is a document"),
        (b"\x7fELF\x02", "is a program"),
        (NOISE, "is a binary file"),
        (b"\x1f\x8b" + NOISE, "is damaged"),
        (b"PK\x03\x04" + NOISE, "is damaged"),
        (tar({"plot.png": PNG}), "holds no logs"),
        (notebook(), "no saved output"),
    ],
    ids=range(12),
)
def test_what_is_no_log_is_refused(data, message):
    with pytest.raises(InputError, match=f"^log .*{message}"):
        read(data)


def test_missing_and_unreadable_files(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        list(open_paths([str(tmp_path / "nope.log")]))
    with pytest.raises(InputError, match="the error itself"):
        list(open_paths(["RuntimeError: CUDA error: out of memory"]))
    with pytest.raises(InputError, match="holds no logs"):
        list(open_paths([str(tmp_path)]))
    with pytest.raises(InputError, match="can't be read"):
        list(open_paths(["/proc/self/mem"]))  # Unreadable even for root.


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(zipped({"log": DATA}))))
    assert [(source.name, lines_of(source)) for source in open_paths(["-"])] == [("<stdin>/log", LINES)]
    controller, terminal = os.openpty()
    with open(controller), open(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        with pytest.raises(InputError, match="pipe one in"):
            list(open_paths(["-"]))


@pytest.mark.parametrize("pack", [zstd, lambda data: zipped({"log": data}), lambda data: zstd(tar({"x.pt": data}))])
def test_an_archive_that_expands_too_far_is_refused(pack, monkeypatch):
    monkeypatch.setattr(archives, "FREE_BYTES", 1 << 20)
    with pytest.raises(InputError, match="expands past the limit of 1 MiB plus 100 times its size"):
        read(pack(b"step\n" * 1_000_000))
    assert texts(zstd(b"step\n" * 1000)) == ["step"] * 1000


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped({"log": data})])
def test_the_refusal_comes_before_any_text_is_read(pack, monkeypatch):
    monkeypatch.setattr(archives, "FREE_BYTES", 1 << 20)
    with pytest.raises(InputError, match="expands past"):
        next(open_data(pack(b"step\n" * 1_000_000), "log"))


def test_the_limit_holds_beyond_the_beginning(monkeypatch):
    monkeypatch.setattr(archives, "FREE_BYTES", 1 << 20)
    monkeypatch.setattr(archives, "_TRIAL_BYTES", 100)
    source = next(open_data(gzip.compress(b"step\n" * 1_000_000), "log"))
    with pytest.raises(InputError, match="expands past"):
        lines_of(source)


def test_too_many_layers_or_members(monkeypatch):
    data = DATA
    for _ in range(6):
        data = gzip.compress(data)
    with pytest.raises(InputError, match="layers deep"):
        read(data)
    monkeypatch.setattr(archives, "MAX_MEMBERS", 2)
    with pytest.raises(InputError, match="limit of 2 files"):
        read(tar({"a": DATA, "b": DATA, "c": DATA}))


def test_a_notebook_gives_its_outputs_and_not_its_code():
    data = notebook(
        {"output_type": "stream", "name": "stderr", "text": ["one\n", "two"]},
        {"output_type": "display_data", "data": {"image/png": "AAAA"}},
        {"output_type": "execute_result", "data": {"text/plain": "False"}},
        {"output_type": "error", "ename": "OSError", "evalue": "bad", "traceback": ["\x1b[31mOSError\x1b[0m: bad"]},
        {"output_type": "error", "ename": "KeyError", "evalue": "7", "traceback": []},
    )
    assert texts(data) == ["one", "two", "False", "OSError: bad", "KeyError: 7"]
