"""Reads real Windows wheels, and compares the PE reader with pefile's own full parse."""

import shutil
import subprocess
from pathlib import Path

from gpuwhy.api.check import check
from gpuwhy.machine.binaries import Versions
from gpuwhy.machine.disk import Disk
from gpuwhy.machine.frameworks import read_unpacked
from scenarios.parts import part
from tests.binary.oracle import agrees_with_pefile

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
            if not agrees_with_pefile(path):
                problems.append(f"the readers differ on {path}")
    cudnn = part(work, "win-cudnn8") / "nvidia/cudnn/bin/cudnn64_8.dll"
    if (version := Versions(Disk(), windows=True).of(str(cudnn), cudnn.name)) != "8.9.5":
        problems.append(f"cuDNN 8.9.5 read as {version}")
    if (causes := _causes_of_torch(work)) != ["cpu-only-build"]:
        problems.append(f"Windows' CPU build of torch gets {causes}")
    return f"{len(EXPECTED)} builds and {compared} binaries read", problems


def _causes_of_torch(work: Path) -> list[str]:
    """A whole check, in which every function that PyTorch's DLLs take from each other must be found."""
    home = work / "envs/windows-torch"
    shutil.rmtree(home, ignore_errors=True)
    home.parent.mkdir(exist_ok=True)
    for name, folder in (("win-python311", home), ("win-torch", home / "Lib/site-packages")):
        subprocess.run(["cp", "-alT", part(work, name), folder], check=True)
    return [finding.cause for finding in check(home, environ={}).findings]
