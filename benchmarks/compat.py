"""Times `gpuwhy compat` against `gpuwhy check`, as whole commands in one run.

python benchmarks/compat.py [PYTHON]

`check` inspects PYTHON (default: this one); give it one with a framework installed. Run it from an installed wheel:
a checkout parses the TOML records at each start. Exits with 1 if a question takes over twice as long as `check`.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

MAX_RATIO = 2
RUNS = 5
QUESTIONS = [
    "tensorflow-gpu==1.15.0",
    "torch --gpu 'GTX 1080 Ti' --driver 535.104",
    "torch torchvision torchaudio --gpu K80",
    "tensorflow-gpu==1.15.0 --gpu A100",
    "torch --gpu 'GTX 480'",
    "-r {folder} --gpu T4",
]


def cpu_seconds(words: list[str]) -> float:
    """The least over several runs, children included."""
    times = []
    for _ in range(RUNS):
        before = os.times()
        done = subprocess.run([sys.executable, "-m", "gpuwhy", *words], stdout=subprocess.DEVNULL)
        if done.returncode not in (0, 1):
            raise SystemExit(f"gpuwhy {shlex.join(words)} failed")
        times.append(sum(os.times()[2:4]) - sum(before[2:4]))
    return min(times)


def main(python: str = sys.executable) -> int:
    check = cpu_seconds(["check", "--python", python])
    print(f"{check:5.2f} s        check")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "requirements.txt").write_text("tensorflow-gpu==1.15.0\nkeras\nscipy\n")
        for question in QUESTIONS:
            seconds = cpu_seconds(["compat", *(word.format(folder=folder) for word in shlex.split(question))])
            ratios.append(seconds / check)
            print(f"{seconds:5.2f} s {ratios[-1]:4.1f}x  compat {question}")
    return int(max(ratios) > MAX_RATIO)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
