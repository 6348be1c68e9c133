"""Reads real Windows wheels, and compares the PE reader with pefile's own full parse."""

from pathlib import Path

import pefile

from gpuwhy.binary.data import open_data
from gpuwhy.binary.pe import Pe
from gpuwhy.machine.binaries import Versions
from gpuwhy.machine.disk import Disk
from gpuwhy.machine.frameworks import read_unpacked
from scenarios.parts import part

# CUDA, cuDNN's major, an architecture that is built, and a DLL that the plan must come to.
EXPECTED = {
    "win-tf18": ("9.0", "7", "5.2+PTX", "nvcuda.dll"),
    "win-tf115": ("10.0", "7", "7.0", "cusolver64_100.dll"),
    "win-torch": ("none", "", None, "torch_cpu.dll"),
    "win-ort": ("12", "9", "7.5", "onnxruntime_providers_cuda.dll"),
    "win-cupy": ("12", "", None, "nvrtc64_120_0.dll"),
}


def check_wheels(work: Path) -> tuple[str, list[str]]:
    problems, compared = [], 0
    for name, (cuda, cudnn, arch, dll) in EXPECTED.items():
        (build,) = read_unpacked(str(part(work, name)), "windows")
        planned = {Path(each).name for step in build.steps for each in step.names}
        has_arch = arch in build.archs if arch else not build.archs
        if not (build.cuda.startswith(cuda) and build.cudnn.startswith(cudnn) and has_arch and dll in planned):
            problems.append(f"{name} read as {build[:8]}")
        for path in (path for kind in ("dll", "pyd") for path in part(work, name).rglob(f"*.{kind}")):
            compared += 1
            if not _agrees(path):
                problems.append(f"the readers differ on {path}")
    cudnn = part(work, "win-cudnn8") / "nvidia/cudnn/bin/cudnn64_8.dll"
    if (version := Versions(Disk(), windows=True).of(str(cudnn), cudnn.name)) != "8.9.5":
        problems.append(f"cuDNN 8.9.5 read as {version}")
    return f"{len(EXPECTED)} builds and {compared} binaries read", problems


def _agrees(path: Path) -> bool:
    with pefile.PE(str(path), fast_load=True) as whole, open_data(str(path)) as data:
        whole.parse_data_directories(directories=[1])
        return list(Pe(data).imports()) == list(
            dict.fromkeys(entry.dll.decode() for entry in getattr(whole, "DIRECTORY_ENTRY_IMPORT", []))
        )
