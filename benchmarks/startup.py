"""Times `gpuwhy explain` on each example against `python -c pass`, in one clean virtual environment."""

import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = 31
LIMIT = 12


def seconds(command: list[str | Path]) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
    if done.returncode > 1:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        python = Path(folder, "bin", "python")
        subprocess.run([python, "-m", "pip", "install", "--quiet", ROOT], check=True)
        # setuptools starts a hook in every interpreter, which would flatter the ratio.
        subprocess.run([python, "-m", "pip", "uninstall", "--quiet", "--yes", "setuptools"], check=True)
        commands: dict[str, list[str | Path]] = {"python -c pass": [python, "-c", "pass"]}
        commands |= {
            log.name: [python.with_name("gpuwhy"), "explain", log] for log in sorted(ROOT.glob("examples/*.log"))
        }
        rounds = [[seconds(command) for command in commands.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, median in zip(commands, medians, strict=True):
        print(f"{name:28} {median * 1000:6.1f} ms {median / medians[0]:5.1f}x")
    return max(medians) > LIMIT * medians[0]


if __name__ == "__main__":
    sys.exit(main())
