"""--apply and --undo, with the real pip and wheels made here."""

import io
import json
import os
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from gpuwhy.cli.main import main
from gpuwhy.repair.apply.journal import Journal
from gpuwhy.repair.apply.run import undo
from tests.binary.compile import library, needs_cc
from tests.machine import fakes
from tests.machine.fakes import write

pytestmark = needs_cc
NCCL = "nvidia/nccl/lib/libnccl.so.2"


def files(prefix):
    paths = (path for path in prefix.rglob("*") if "__pycache__" not in path.parts)
    return {path: os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes() for path in paths}


def wheel(folder, content):
    folder.mkdir(exist_ok=True)
    info = "nvidia_nccl_cu12-2.26.2.dist-info"
    with zipfile.ZipFile(folder / "nvidia_nccl_cu12-2.26.2-py3-none-any.whl", "w") as archive:
        archive.writestr(NCCL, content)
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: nvidia-nccl-cu12\nVersion: 2.26.2\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")


@pytest.fixture(autouse=True)
def own_signals(monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)


def runner(env, monkeypatch, *folders):
    monkeypatch.setenv("LD_LIBRARY_PATH", env.environ(*folders)["LD_LIBRARY_PATH"])
    return lambda *flags: main(["fix", "--python", str(env.prefix), *flags])


@pytest.fixture
def broken(torch, monkeypatch):
    """A PyTorch whose NCCL is cut short, with pip, and a folder of wheels for its only index."""
    pip = pytest.importorskip("pip")
    (torch.site / "pip").symlink_to(Path(pip.__file__).parent)
    wheel(torch.home / "wheels", (torch.site / NCCL).read_bytes())
    write(torch.site / NCCL)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(torch.home / "wheels"))
    torch.fix, torch.before = runner(torch, monkeypatch), files(torch.prefix)
    return torch


@pytest.fixture
def off_path(tf, monkeypatch):
    """A TensorFlow that lacks only CUPTI's folder, with the activation scripts of a real venv."""
    venv.create(tf.home / "real", symlinks=True)
    shutil.copy(tf.home / "real/bin/activate", tf.prefix / "bin")
    tf.fix, tf.before = runner(tf, monkeypatch, tf.cuda), files(tf.prefix)
    return tf


def test_a_package_is_repaired_and_undone(broken, monkeypatch):
    monkeypatch.setenv("PIP_TARGET", str(broken.home / "elsewhere"))
    assert broken.fix("--apply", "--yes") == 0
    assert broken.check().findings == ()
    assert not (broken.home / "elsewhere").exists()
    write(later := broken.site / "later.py")
    assert broken.fix("--undo") == 0
    assert files(broken.prefix) == {**broken.before, later: b""}
    assert broken.fix("--undo") == 2


@pytest.mark.parametrize("trouble", ["no wheel", "a wheel that lacks the symbol"])
def test_a_repair_that_fails_is_rolled_back(broken, trouble, capfd):
    shutil.rmtree(broken.home / "wheels")
    if trouble != "no wheel":
        wheel(broken.home / "wheels", library(broken.home / "libnccl.so.2").read_bytes())
    assert broken.fix("--apply", "--yes") == 1
    assert "put back" in capfd.readouterr().err
    assert files(broken.prefix) == broken.before


def test_undo_works_after_the_process_is_killed(broken, capfd):
    (broken.site / "pip").unlink()
    code = f"import os, shutil; shutil.rmtree({str(broken.site / 'nvidia')!r}); os.kill(os.getppid(), 9)"
    write(broken.site / "pip.py", f"open({str(broken.site / 'half')!r}, 'w'); {code}")
    before = files(broken.prefix)
    command = [sys.executable, "-m", "gpuwhy", "fix", "--python", broken.prefix, "--apply", "--yes"]
    assert subprocess.run(command, capture_output=True).returncode == -9
    assert broken.fix("--apply", "--yes") == 2
    assert "--undo" in capfd.readouterr().err
    assert broken.fix("--undo") == 0
    assert list(broken.prefix.glob(".gpuwhy/set-aside-1/**/half"))
    shutil.rmtree(broken.prefix / ".gpuwhy")
    assert files(broken.prefix) == before


def test_an_interrupt_rolls_back(broken, monkeypatch):
    def interrupted(step, place):
        shutil.rmtree(broken.site / "nvidia")
        raise KeyboardInterrupt

    monkeypatch.setattr("gpuwhy.repair.apply.run._carry_out", interrupted)
    assert broken.fix("--apply", "--yes") == 130
    assert files(broken.prefix) == broken.before


@pytest.mark.parametrize(("answer", "status"), [("n\n", 1), ("\n", 1), ("", 2)])
def test_nothing_changes_without_a_yes(off_path, monkeypatch, answer, status):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    assert off_path.fix("--apply") == status
    assert files(off_path.prefix) == off_path.before


def test_a_variable_goes_into_the_activation_once(off_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert off_path.fix("--apply", "--json") == 0
    assert json.loads(capsys.readouterr().out)["findings"] == []
    script = f'. {off_path.prefix}/bin/activate; printf %s "$LD_LIBRARY_PATH"'
    value = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout
    assert off_path.check(*value.split(":")).findings == ()
    assert off_path.fix("--apply", "--yes") == 2
    assert off_path.fix("--undo") == 0
    assert files(off_path.prefix) == off_path.before


def test_undo_never_loses_a_later_edit(off_path, capsys):
    off_path.fix("--apply", "--yes")
    script = off_path.prefix / "bin/activate"
    script.write_text(script.read_text() + "export MINE=1\n")
    assert off_path.fix("--undo") == 2
    assert "bin/activate" in capsys.readouterr().err
    assert "MINE" in script.read_text()


@pytest.mark.parametrize("change", [{"format": 2}, {"before": {"../outside": ["folder"]}}, {"before": 3}])
def test_a_record_that_cannot_be_trusted_is_refused(off_path, change):
    off_path.fix("--apply", "--yes")
    record = off_path.prefix / ".gpuwhy/1/record.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    applied = files(off_path.prefix)
    assert off_path.fix("--undo") == 2
    assert files(off_path.prefix) == applied


def test_a_plan_that_could_not_be_undone_is_refused(broken, monkeypatch, capsys):
    def no_links(*_):
        raise OSError

    monkeypatch.setattr("os.link", no_links)
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 0}))
    assert broken.fix("--apply", "--yes") == 2
    assert "could not be undone" in capsys.readouterr().err
    assert files(broken.prefix) == broken.before


def test_a_missing_installer_is_named_before_anything_changes(off_path, monkeypatch, capsys):
    fakes.cudnn(off_path.cuda / "libcudnn.so.7", "7.4.1")
    monkeypatch.setenv("PATH", "")
    for name in ("CONDA_EXE", "MAMBA_EXE"):
        monkeypatch.delenv(name, raising=False)
    assert off_path.fix("--apply", "--yes") == 2
    assert "needs conda" in capsys.readouterr().err
    assert files(off_path.prefix) == off_path.before


@pytest.mark.parametrize("flags", [["--snapshot", "a.json"], ["--root", "/"], ["--pid", "1"], ["--binary", "ls"]])
def test_only_a_live_environment_is_changed(flags, capsys):
    assert main(["fix", "--apply", "--yes", *flags]) == 2
    assert flags[0] in capsys.readouterr().err


def test_files_that_change_kind_are_restored(tmp_path):
    for name in ("a/file", "b", "conda-meta/history", "envs/other/x"):
        write(tmp_path / name, name)
    (tmp_path / "link").symlink_to("a")
    before = files(tmp_path)
    journal = Journal.begin(tmp_path, [], lambda path: path.startswith("conda-meta"), summaries=["x"])
    shutil.rmtree(tmp_path / "a")
    (tmp_path / "a").symlink_to("envs/other")
    for name in ("b", "link"):
        (tmp_path / name).unlink()
        write(tmp_path / name / "inner")
    write(tmp_path / "envs/other/file", "not ours")
    (tmp_path / "conda-meta/history").write_text("in place")
    journal.finish()
    Journal.latest(tmp_path).restore()
    assert files(tmp_path) == {**before, tmp_path / "envs/other/file": b"not ours"}


def test_a_file_written_in_place_is_named_and_the_rest_is_undone(tmp_path):
    log, replaced = write(tmp_path / "lib/log", "old"), write(tmp_path / "lib/library", "old")
    journal = Journal.begin(tmp_path, [], lambda _: False, summaries=["x"])
    log.write_text("longer")
    write(replaced, "new")
    journal.finish()
    assert undo(str(tmp_path))[1].endswith("lib/log")
    assert (log.read_text(), replaced.read_text()) == ("longer", "old")
