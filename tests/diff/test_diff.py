"""Comparing two snapshots, and a cluster's."""

import json

import pytest

from gpuwhy.api.diff import diff
from gpuwhy.cli.main import main
from gpuwhy.knowledge.causes import causes
from gpuwhy.knowledge.store import table
from gpuwhy.model.machine import Host, Package
from gpuwhy.workflows.diff.compare import compare
from gpuwhy.workflows.snapshot.strings import rewrite
from tests.markdown.inert import live_parts
from tests.snapshot.machines import broken, save, sound, with_driver, with_gpu


def differences(good, bad):
    return compare([("good", good), ("bad", bad)]).groups[1].differences


def with_noise(machine):
    """Changes that do no harm, each of a kind that would otherwise come early."""
    machine = with_gpu(machine, name="Tesla V100", capability="7.0").with_variable("NCCL_DEBUG", "INFO")
    return machine._replace(packages=(Package("numpy", "1.16.0"), *machine.packages))


def without_cuda():
    return sound().with_variable("LD_LIBRARY_PATH", "/usr/lib/nvidia")


def old_driver():
    return with_driver(sound(), library="390.48", cuda="9.1")


@pytest.mark.parametrize(
    ("bad", "first", "cause"),
    [
        (broken, ["cuDNN", "LD_LIBRARY_PATH"], "cudnn-version-mismatch"),
        (old_driver, ["driver"], "driver-too-old"),
        (lambda: sound().with_variable("CUDA_VISIBLE_DEVICES", "-1"), ["hidden GPUs"], "gpu-not-visible"),
        (lambda: with_driver(sound(), kernel="575.57.08", init_status=803), ["driver"], "driver-mismatch"),
        (without_cuda, ["the CUDA runtime"], "library-off-path"),
    ],
)
def test_the_culprit_comes_first(bad, first, cause):
    found = differences(sound(), with_noise(bad()))
    assert [each.what for each in found[: len(first)]] == first
    assert found[0].explains == cause
    assert {"GPUs", "numpy", "NCCL_DEBUG"} <= {each.what for each in found if not each.explains}


def test_with_no_new_fault_nothing_is_called_a_culprit():
    found = differences(broken(), with_noise(broken()))
    assert [(each.what, each.explains) for each in found] == [("GPUs", None), ("numpy", None), ("NCCL_DEBUG", None)]


def test_what_was_not_recorded_is_not_absent():
    found = differences(sound()._replace(host=Host(glibc=sound().host.glibc, mode="skipped")), old_driver())
    assert {(each.what, each.good, each.explains) for each in found} == {
        ("driver", "not recorded", None),
        ("GPUs", "not recorded", None),
    }


def test_names_ids_and_load_make_no_difference():
    other = rewrite(sound(), lambda _, text: text.replace("user1", "user2"))
    other = with_gpu(other, uuid="GPU-2", free_mib=9000, holders=((7, 6000),))
    other = other.with_variable("CUDA_VISIBLE_DEVICES", "0").with_variable("PATH", "/opt/editor/bin")
    other = other._replace(packages=(*other.packages, Package("left-pad", "1.0")))
    assert compare([("a", sound()), ("b", other)]).same


def test_two_files_on_the_command_line(tmp_path, capsys):
    good, bad = save(sound(), tmp_path / "good.json"), save(broken(), tmp_path / "bad.json")
    assert main(["diff", good, bad]) == 1
    assert "Likely culprit\n  cuDNN\n    good: 7.6.5 (in /home/user1/cuda/lib64," in capsys.readouterr().out
    assert main(["diff", bad, bad]) == 0
    assert "Both have: cuDNN 7.3.1 is too old" in capsys.readouterr().out
    assert [main(["diff", good]), main(["diff", good, str(tmp_path / "absent")])] == [2, 2]
    assert "Can't read" in capsys.readouterr().err


@pytest.fixture
def cluster(tmp_path):
    folder = tmp_path / "home/wombat"
    folder.mkdir(parents=True)
    for number in range(1, 12):
        machine = {1: old_driver(), 4: broken(), 10: broken()}.get(number, sound())
        save(with_gpu(machine, free_mib=15000 - number), folder / f"node{number}.json")
    (folder / "node12.json").touch()
    return folder


def test_a_cluster_s_odd_nodes_are_named(cluster, capsys):
    assert main(["diff", str(cluster), "--json"]) == 1
    answer = json.loads(capsys.readouterr().out)
    assert [len(group["files"]) for group in answer["groups"]] == [8, 2, 1]
    assert answer["odd"] == [str(cluster / f"node{number}.json") for number in (4, 10, 1)]
    assert [group["differences"][0]["what"] for group in answer["groups"][1:]] == ["cuDNN", "driver"]
    assert [each["what"] for each in answer["unreadable"]] == [str(cluster / "node12.json")]


def test_markdown_is_redacted_but_keeps_the_nodes_names(cluster, capsys, monkeypatch):
    monkeypatch.setenv("HOSTNAME", "node4")
    save(with_gpu(sound(), name="```\n@octocat"), cluster / "node13.json")
    main(["diff", str(cluster), "--format", "markdown"])
    markdown = capsys.readouterr().out
    assert ("/node4.json" in markdown, "wombat" in markdown, live_parts(markdown)) == (True, False, [])


def test_several_snapshots_in_one_file_are_numbered(cluster, tmp_path):
    (tmp_path / "all").write_text("".join((cluster / f"node{number}.json").read_text() for number in (2, 4, 3)))
    assert diff(tmp_path / "all").groups[1].files == (f"{tmp_path}/all#2",)


def test_the_ranking_names_only_known_causes_and_kinds():
    ranking = table("diff")
    assert ranking["cause"].keys() <= causes().keys()
    assert {kind for kinds in ranking["cause"].values() for kind in kinds} <= set(ranking["kinds"])
