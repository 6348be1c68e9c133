"""Time a full `gpuwhy check` of a CUDA PyTorch environment against `import torch` in it.

    python benchmarks/check.py PATH/TO/ENV/bin/python

Both run as fresh processes, in turn, with a warm page cache. The check asks a stand-in driver, so that its child
process is counted too. Exits with 1 if the check takes more than a fifth of the time, or 150 MB.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.machine.standin import build_driver

MOST_RATIO, MOST_MB = 0.2, 150


def measure(command: list[str], environ: dict[str, str]) -> tuple[float, float, float]:
    """Wall seconds, processor seconds and peak MB, children included."""
    start = time.perf_counter()
    process = subprocess.Popen(command, env=environ, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed: the environment must be sound.")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--gpuwhy", default=str(Path(sys.executable).with_name("gpuwhy")), help="the command to time")
    args = parser.parse_args()
    commands = {
        "gpuwhy check": [args.gpuwhy, "check", "--python", args.python],
        "import torch": [args.python, "-c", "import torch"],
    }
    with tempfile.TemporaryDirectory() as folder:
        environ = {**os.environ, "LD_LIBRARY_PATH": str(build_driver(folder))}
        rounds = [[measure(command, environ) for command in commands.values()] for _ in range(args.runs + 1)][1:]
    ours, theirs = ([statistics.median(row[side][column] for row in rounds) for column in range(3)] for side in (0, 1))
    for name, (wall, cpu, memory) in zip(commands, (ours, theirs), strict=True):
        print(f"{name}: {wall:.2f} s, {cpu:.2f} s of processor time, {memory:.0f} MB")
    print(f"ratio: {ours[0] / theirs[0]:.2f} by the clock, {ours[1] / theirs[1]:.2f} by processor time")
    return int(ours[0] / theirs[0] > MOST_RATIO or ours[2] > MOST_MB)


if __name__ == "__main__":
    sys.exit(main())
