"""Runs real torchrun jobs on the CPU backend, each with a fault planted in one rank, and checks who is blamed.

Usage: python -m scenarios.torchrun PYTHON, where PYTHON has any build of torch.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import gpuwhy

WORKER = """
import os, signal, sys, torch, torch.distributed as dist
dist.init_process_group("gloo")
for step in range(6):
    print(f"step {step} loss 0.5", flush=True)
    if step == 4 and dist.get_rank() == int(sys.argv[2]):
        exec(sys.argv[1])
    dist.all_reduce(torch.ones(4))
"""
# The planted fault, its rank, and the first finding (None where the fault is not a GPU's).
FAULTS = [
    ("{}['label']", 2, None),
    ("raise torch.OutOfMemoryError('CUDA out of memory. Tried to allocate 2.00 GiB.')", 3, "out-of-memory"),
    ("os.kill(os.getpid(), signal.SIGKILL)", 1, None),
    ("os.abort()", 2, None),
]


def run_job(python: str, folder: Path, fault: str, rank: int, per_rank: bool) -> Path:
    """Runs a job, and returns its logs: one interleaved file, or a folder with files per rank."""
    worker, logs = folder / "worker.py", folder / "logs"
    worker.write_text(WORKER)
    logs.mkdir()
    command = [python, "-m", "torch.distributed.run", "--nproc-per-node=4", "--master-addr=127.0.0.1"]
    command += ["--redirects=3", f"--log-dir={logs}"] * per_rank
    with (logs / "launcher.log").open("wb") as output:
        environ = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
        arguments = [*command, str(worker), fault, str(rank)]
        subprocess.run(arguments, stdout=output, stderr=subprocess.STDOUT, env=environ, timeout=300, check=False)
    return logs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    python = parser.parse_args().python
    misses = 0
    for fault, rank, cause in FAULTS:
        for per_rank in (False, True):
            with tempfile.TemporaryDirectory() as folder:
                report = gpuwhy.explain_files(run_job(python, Path(folder), fault, rank, per_rank))
            blamed = report.first_failure.rank if report.first_failure else None
            right = blamed == rank and [finding.cause for finding in report.findings] == [cause] * bool(cause)
            misses += not right
            layout = "files per rank" if per_rank else "one file"
            print(f"{'ok  ' if right else 'MISS'} rank {blamed} of {rank}, {report.verdict:10} {layout:15} {fault}")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
