import shutil
from types import SimpleNamespace

import pytest

from gpuwhy.api.check import check
from tests.machine import fakes
from tests.machine.standin import build_driver


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    home = tmp_path_factory.mktemp("originals")
    fakes.tensorflow(fakes.venv(home / "tensorflow"))
    fakes.torch(fakes.venv(home / "torch"))
    fakes.toolkit(home / "cuda-10.0")
    build_driver(home / "driver")
    build_driver(home / "driver-nvml", nvml=True)
    return home


def _copied(originals, tmp_path, name):
    home = tmp_path.resolve()
    for part in (name, "cuda-10.0"):
        shutil.copytree(originals / part, home / part, symlinks=True)

    def environ(*folders, driver="driver", **variables):
        folders = [*folders, *([originals / driver] if driver else [])]
        return {"LD_LIBRARY_PATH": ":".join(map(str, folders)), **variables}

    return SimpleNamespace(
        home=home,
        prefix=home / name,
        site=home / name / f"lib/python{fakes.SERIES}/site-packages",
        cuda=home / "cuda-10.0/lib64",
        environ=environ,
        check=lambda *folders, **variables: check(home / name, environ=environ(*folders, **variables)),
    )


@pytest.fixture
def tf(originals, tmp_path):
    return _copied(originals, tmp_path, "tensorflow")


@pytest.fixture
def torch(originals, tmp_path):
    return _copied(originals, tmp_path, "torch")
