"""Machines for tests, made by changing the stored one: TensorFlow 1.15 with an old cuDNN first on its path."""

from functools import cache
from pathlib import Path

from gpuwhy.workflows.snapshot.store import load_snapshot, to_json

STORED = Path(__file__).with_name("version-1.json")


@cache
def broken():
    return load_snapshot(STORED)


def sound():
    return broken().with_variable("LD_LIBRARY_PATH", broken().variables["LD_LIBRARY_PATH"].partition(":")[2])


def with_driver(machine, **changes):
    return machine._replace(host=machine.host._replace(driver=machine.host.driver._replace(**changes)))


def with_gpu(machine, **changes):
    return machine._replace(host=machine.host._replace(gpus=(machine.host.gpus[0]._replace(**changes),)))


def save(machine, path):
    path.write_text(to_json(machine))
    return str(path)
