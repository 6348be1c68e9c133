"""Which of NVIDIA's libraries conda-forge and the default index can supply. Lists are oldest first."""

from __future__ import annotations

from gpuwhy.knowledge.libraries import libraries
from gpuwhy.knowledge.store import table
from gpuwhy.model.version import parse, short


def conda_toolkits() -> list[str]:
    return [cuda for record in table("supply")["conda"] for cuda in record["cuda"]]


def conda_cudnns(cuda: str) -> list[str]:
    return next((record["cudnn"] for record in table("supply")["conda"] if short(cuda) in record["cuda"]), [])


def conda_packages(cuda: str, cudnn: str = "") -> list[str]:
    """The conda-forge packages that hold a CUDA release's libraries, and a cuDNN."""
    packages = [f"cudatoolkit={cuda}"]
    if parse(cuda) >= (12,):
        parts = [library.conda for library in libraries().values() if library.toolkit and library.conda]
        packages = [f"cuda-version={cuda}", *dict.fromkeys(parts)]
    return [*packages, f"cudnn={cudnn}"] if cudnn else packages


def wheel_cudnns(cuda: str) -> list[str]:
    """Versions of the wheel `nvidia-cudnn-cuNN`."""
    versions: list[str] = table("supply")["wheels"].get(short(cuda, 1), [])
    return versions


def cudnn_for(cuda: str) -> str | None:
    """The cuDNN releases that exist for a CUDA release, as clauses. None if not in the records."""
    known: dict[str, str] = table("supply")["cudnn_for"]
    return known.get(short(cuda)) or known.get(short(cuda, 1))
