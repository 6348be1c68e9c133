"""What `gpuwhy run` adds to a job's time, and its memory as the output grows. Linux.

python benchmarks/run.py [--seconds 10] [--rounds 3] [--megabytes 50 500 5000]
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

RUN = [sys.executable, "-m", "gpuwhy", "run", "--"]
# A line, then a sleep: time lost in a write is never made up.
STEADY = """
import sys, time
for n in range(int(sys.argv[1])):
    print(f"2026-01-01 12:00:00 INFO epoch 3 step {n} loss 0.4213 lr 3.0e-04 tokens/s 51234", flush=True)
    time.sleep(0.00093)
"""
FLOOD = """
import sys
megabyte = b"2026-01-01 12:00:00 INFO epoch 3 step 1204 loss 0.4213 lr 3.0e-04 tokens/s 5123\\n" * 12_500
for _ in range(int(sys.argv[1])):
    sys.stdout.buffer.write(megabyte)
"""


def timed(command: list[str], terminal: bool) -> tuple[float, float]:
    """Seconds on the clock, and of processor time."""
    source, inlet = os.openpty() if terminal else os.pipe()
    start, used = time.perf_counter(), sum(os.times()[2:4])
    with subprocess.Popen(command, stdout=inlet, stderr=inlet) as process:
        os.close(inlet)
        with suppress(OSError):
            while os.read(source, 1 << 16):
                pass
    os.close(source)
    assert process.returncode == 0
    return time.perf_counter() - start, sum(os.times()[2:4]) - used


def peak_mib(pid: int) -> float:
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return 0


def memory(megabytes: int) -> tuple[float, float]:
    """The peaks of the supervisor and of the observer, which is the child in a session of its own."""
    ours = observers = 0.0
    with subprocess.Popen([*RUN, sys.executable, "-c", FLOOD, str(megabytes)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError):
                ours = max(ours, peak_mib(process.pid))
                children = map(int, Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split())
                observers = max([observers, *(peak_mib(pid) for pid in children if os.getsid(pid) == pid)])
            time.sleep(0.02)
    return ours, observers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--megabytes", type=int, nargs="*", default=[50, 500, 5000], help="of output, for memory")
    args = parser.parse_args()
    job = [sys.executable, "-c", STEADY, str(1000 * args.seconds)]
    for terminal in (False, True):
        rounds = [(*timed(job, terminal), *timed([*RUN, *job], terminal)) for _ in range(args.rounds)]
        bare, bare_work, watched, work = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"to {'a terminal' if terminal else 'a pipe'}: {bare:.2f} s alone, {watched:.2f} s under run,",
            f"{watched / bare - 1:+.1%}; {work - bare_work:.2f} s more processor time, beside the job",
            flush=True,
        )
    for megabytes in args.megabytes:
        print("{} MB of output: {:.0f} MiB to pass it on, {:.0f} MiB to read it".format(megabytes, *memory(megabytes)))


if __name__ == "__main__":
    main()
