"""Runs real programs under `gpuwhy run` and `check --deep`, and compares the causes with the known ones.

Real: cuDNN, the stub, libcuda 470 (from Debian's non-free, so this needs apt-get) and the frameworks. A GPU that is
there to be hidden, and a kernel module of another release, come from the stand-in driver.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from gpuwhy.model.machine import Build
from gpuwhy.workflows.deep.trial import attempt
from scenarios.parts import part
from tests.machine.standin import build_driver

ROOT = Path(__file__).parents[1]
GPUWHY = [sys.executable, "-m", "gpuwhy"]
FRAMEWORKS = {"torch": "torch", "tf115": "tensorflow", "tf22": "tensorflow", "tf2": "tensorflow", "jax": "jax"}
FRAMEWORKS |= {"ort117": "onnxruntime", "ort132": "onnxruntime", "cupy13": "cupy"}
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("LD_", "CUDA", "PYTHON"))}
Result = tuple[str, object, object]  # what was tried, what came of it, and what should have


def old_driver(work: Path) -> Path:
    """The folder of the real libcuda 470, fetched without touching the system's package lists."""
    home = work / "driver470"
    if not list(home.rglob("libcuda.so.470*")):
        (home / "lists/partial").mkdir(parents=True, exist_ok=True)
        sources = Path("/etc/apt/sources.list.d/debian.sources").read_text()
        (home / "non-free.sources").write_text(re.sub(r"(?m)^Components:.*", "Components: non-free", sources))
        settings = {"Etc::sourcelist": home / "non-free.sources", "Etc::sourceparts": "-"}
        settings |= {"State::lists": home / "lists", "Cache": home}
        apt = ["apt-get", *(f"-oDir::{key}={value}" for key, value in settings.items())]
        for action in (["update"], ["download", "libnvidia-tesla-470-cuda1"]):
            subprocess.run([*apt, *action], cwd=home, check=True, capture_output=True)
        subprocess.run(["dpkg", "-x", next(home.glob("*.deb")), home], check=True)
    return next(home.rglob("libcuda.so.470*")).parent


def watched(command: list, **variables: str) -> tuple[int, str, dict]:
    """The status, the program's own errors, and the report."""
    done = subprocess.run([*GPUWHY, "run", "--json", "--", *command], env=CLEAN | variables, capture_output=True)
    own, start, rest = done.stderr.decode(errors="replace").rpartition('{\n  "schema"')
    return (done.returncode, own, json.loads(start + rest)) if start else (done.returncode, rest, {"findings": []})


def causes(report: dict) -> list[str]:
    return [finding["cause"] for finding in report["findings"] if finding["severity"] != "optional"]


def cudnn_five_ways(work: Path, parts: Path) -> Iterator[Result]:
    folders = sorted(map(str, part(parts, "cuda12").glob("nvidia/*/lib")))
    program, stubs = work / "create_cudnn", work / "stubs"
    links = [f"-L{folder}" for folder in folders] + ["-Wl,--no-as-needed", "-l:libcudnn.so.9", "-l:libcudart.so.12"]
    subprocess.run(["cc", ROOT / "tests/run/create_cudnn.c", "-o", program, *links], check=True)
    stubs.mkdir(exist_ok=True)
    (stubs / "libcuda.so.1").unlink(missing_ok=True)
    (stubs / "libcuda.so.1").symlink_to(next(part(parts, "stub").rglob("stubs/libcuda.so")))
    standin = build_driver(work / "standin", nvml=True)
    for cause, driver, variables in [
        ("driver-missing", None, {}),
        ("driver-stub", stubs, {}),
        ("driver-too-old", old_driver(work), {}),
        ("gpu-not-visible", standin, {"CUDA_VISIBLE_DEVICES": ""}),
        ("driver-mismatch", standin, {"STANDIN_INIT": "803", "STANDIN_KERNEL": "570.86.10"}),
    ]:
        path = ":".join(map(str, filter(None, [driver, *folders])))
        status, own, report = watched([program], LD_LIBRARY_PATH=path, **variables)
        wanted = (1, "cudnnCreate failed: CUDNN_STATUS_NOT_INITIALIZED", [cause])
        yield f"cudnnCreate, {cause}", (status, own.strip(), causes(report)), wanted


def fallback(work: Path, parts: Path) -> Iterator[Result]:
    standin = build_driver(work / "standin")
    for name in ("ort117", "ort132"):
        command = [part(parts, name) / "bin/python", ROOT / "scenarios/exercise.py", "onnxruntime"]
        status, _, report = watched(command, LD_LIBRARY_PATH=str(standin))
        kinds = {(finding["cause"].partition("-")[0], finding["severity"]) for finding in report["findings"]}
        yield f"{name} falls back to the CPU", (status, kinds), (0, {("library", "degraded")})


def trials(work: Path, parts: Path) -> Iterator[Result]:
    standin = build_driver(work / "standin")
    for name, framework in FRAMEWORKS.items():
        python = part(parts, name) / "bin/python"
        trial = attempt(str(python), Build(name, "", framework=framework), CLEAN, "cpu")
        yield f"{name}'s trial, on the CPU", (trial.passed, trial.log), (True, [])
        hidden = {"LD_LIBRARY_PATH": str(standin), "CUDA_VISIBLE_DEVICES": ""}
        reports = [
            json.loads(subprocess.run(command, env=CLEAN | hidden, capture_output=True).stdout)
            for command in ([*GPUWHY, "check", "--json", "--python", python, *deep] for deep in ([], ["--deep"]))
        ]
        lines = [line for each in reports[1]["findings"] for line in each["evidence"] + each["symptoms"]]
        met = any(line["source"] == f"{framework} trial" for line in lines)
        yield f"{name}'s trial meets what check predicts", (causes(reports[1]), met), (causes(reports[0]), True)


def main() -> int:
    groups = {"cudnn": cudnn_five_ways, "fallback": fallback, "trials": trials}
    parser = argparse.ArgumentParser(prog="python -m scenarios.running", description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for downloads, as for `python -m scenarios`")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(groups)} (default: all)")
    parser.add_argument("--build", type=Path, help="where to build (default: WORK/running)")
    args = parser.parse_args()
    if unknown := set(args.names) - set(groups):
        parser.error(f"no group {min(unknown)}")
    work = (args.build or args.work / "running").resolve()
    work.mkdir(parents=True, exist_ok=True)
    failed = 0
    for name in args.names or groups:
        for what, got, wanted in groups[name](work, args.work.resolve()):
            print(f"ok   {what}" if got == wanted else f"FAIL {what}: {got}, not {wanted}", flush=True)
            failed += got != wanted
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
