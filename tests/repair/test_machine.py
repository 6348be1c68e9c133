"""The plans that `fix` makes for small, real environments."""

import os
import subprocess

import pytest

from gpuwhy import explain
from gpuwhy.api.fix import fix
from gpuwhy.cli.main import main
from tests.binary.compile import needs_cc
from tests.machine import fakes
from tests.machine.fakes import register, write

pytestmark = needs_cc


def plan(env, *folders, **variables):
    options = {key: variables.pop(key) for key in ("extra_indexes", "gpu", "driver") if key in variables}
    return fix(env.prefix, environ=env.environ(*folders, **variables), **options)


def commands(plan):
    return [line for repair in plan.repairs for line in repair.fix.commands if not line.startswith("#")]


def cupti(tf):
    return tf.home / "cuda-10.0/extras/CUPTI/lib64"


def test_a_sound_environment_needs_nothing(torch):
    found = plan(torch)
    assert (found.report.verdict, found.repairs, found.remaining) == ("none", (), ())


def test_a_path_comes_before_a_package(tf):
    old = fakes.cudnn(tf.home / "old/libcudnn.so.7", "7.4.1").parent
    found = plan(tf, old, tf.cuda, cupti(tf))
    assert [line.partition("=")[0] for line in commands(found)] == ["export LD_LIBRARY_PATH"]
    assert str(old) not in commands(found)[0]
    assert [it.risk for it in found.report.findings[0].fixes][:2] == ["safe", "changes-packages"]
    assert found.remaining == ()


def test_a_folder_that_would_add_a_fault_is_not_offered(tf):
    fakes.cudnn(tf.cuda / "libcudnn.so.7", "7.4.1")
    (repair,) = plan(tf, CUDA_HOME=str(tf.cuda.parent)).repairs
    assert "cudatoolkit=10.0 cudnn=7.6.5" in repair.fix.commands[0]


def test_a_module_is_loaded_by_name(tf):
    write(tf.home / "modules/cuda/10.0", f"#%Module\nprepend-path LD_LIBRARY_PATH {tf.cuda}\n")
    assert commands(plan(tf, MODULEPATH=str(tf.home / "modules")))[0] == "module load cuda/10.0"


def test_a_lost_wheel_is_installed_at_the_version_that_is_pinned(torch):
    (torch.site / "nvidia/nccl/lib/libnccl.so.2").unlink()
    (line,) = commands(plan(torch))
    assert line.endswith("-m pip install nvidia-nccl-cu12==2.26.2 --force-reinstall --no-deps")


@pytest.mark.parametrize(
    ("host", "wanted"),
    [({"gpu": "RTX 5090", "driver": "575.57"}, "2.7.0+cu128"), ({"gpu": "T4", "driver": "470.82"}, "2.7.0+cu118")],
)
def test_companions_move_with_the_framework(torch, host, wanted):
    register(torch.site, "torchvision", "0.22.0", requires=["torch==2.7.0"])
    assert f"torch=={wanted} torchvision==0.22.0+{wanted[-5:]} --extra" in commands(plan(torch, **host))[-1]


def test_without_extra_indexes_the_version_moves(torch):
    (line,) = commands(plan(torch, gpu="RTX 5090", driver="575.57", extra_indexes=False))
    assert line.endswith("install torch==2.8.0")


def test_a_version_that_would_break_a_pin_is_not_offered(torch):
    register(torch.site, "server", "1.0", requires=["torch~=2.7.0"])
    found = plan(torch, gpu="RTX 5090", driver="575.57", extra_indexes=False)
    assert (found.repairs, [it.cause for it in found.remaining]) == ((), ["gpu-too-new"])


def test_a_cluster_keeps_its_choice_of_gpus(torch):
    assert commands(plan(torch, CUDA_VISIBLE_DEVICES="")) == ["unset CUDA_VISIBLE_DEVICES"]
    assert commands(plan(torch, CUDA_VISIBLE_DEVICES="", SLURM_JOB_ID="7")) == []


def test_print_env_is_only_variables_and_clears_the_fault(tf, monkeypatch, capsys):
    monkeypatch.setenv("LD_LIBRARY_PATH", tf.environ()["LD_LIBRARY_PATH"])
    monkeypatch.setenv("CUDA_HOME", str(tf.cuda.parent))
    monkeypatch.setenv("SHELL", "/usr/bin/fish")
    assert main(["fix", "--print-env", "--python", str(tf.prefix)]) == 0
    script = capsys.readouterr().out + 'printf %s "$LD_LIBRARY_PATH"'
    value = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout
    assert tf.check(*value.split(os.pathsep)).findings == ()


def test_print_env_prints_nothing_where_a_package_is_needed(tf, monkeypatch, capsys):
    (tf.cuda / "libcudnn.so.7").unlink()
    monkeypatch.setenv("LD_LIBRARY_PATH", tf.environ(tf.cuda, cupti(tf))["LD_LIBRARY_PATH"])
    assert main(["fix", "--print-env", "--python", str(tf.prefix)]) == 1
    printed = capsys.readouterr()
    assert (printed.out, "libcudnn.so.7" in printed.err) == ("", True)


def test_a_log_judged_with_its_machine_gets_the_machines_fix(tf, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", tf.environ(tf.cuda)["LD_LIBRARY_PATH"])
    log = "ImportError: libcupti.so.10.0: cannot open shared object file: No such file or directory"
    first = explain(log, python=tf.prefix).findings[0].fixes[0]
    assert (first.proved, str(cupti(tf)) in first.commands[0]) == (True, True)
