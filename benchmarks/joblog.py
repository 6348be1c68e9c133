"""Writes large job logs for benchmarks: an invented training run on many ranks, with one fault in the middle.

python benchmarks/joblog.py FILE MEGABYTES
"""

import random
import sys
from datetime import datetime, timedelta
from pathlib import Path

SITE = "/opt/venv/lib/python3.12/site-packages"
FAULTY_RANK = 5
WARNINGS = [
    "torch/utils/checkpoint.py:{n}: FutureWarning: `torch.cpu.amp.autocast(args...)` is deprecated.",
    "torch/autograd/graph.py:{n}: UserWarning: cuDNN SDPA backward got grad_output.strides() != output.strides()",
    "PIL/Image.py:{n}: UserWarning: Palette images with Transparency expressed in bytes should be converted",
    "torch/utils/data/dataloader.py:{n}: UserWarning: This DataLoader will create 16 worker processes in total.",
]
WORDS = "the model of a river city found that every small answer was late because its first proof failed again".split()  # noqa: SIM905


class Run:
    """Lines of a healthy run. Times, ranks, addresses, metrics and sampled text all vary."""

    def __init__(self, ranks=64, seed=6):
        self.random = random.Random(seed)
        self.ranks = ranks
        self.step = 0
        self.kinds, self.weights = zip(
            *[(self.metrics, 300), (self.bar, 200), (self.nccl, 200), (self.memory, 120), (self.evaluation, 60)],
            *[(self.sample, 60), (self.warning, 40), (self.checkpoint, 19), (self.retry, 1)],
            strict=True,
        )

    def text(self, lines):
        parts = []
        for kind in self.random.choices(self.kinds, self.weights, k=lines):
            self.step += 1
            parts.append(kind(self.random.randrange(self.ranks), self.random.random()))
        return "".join(parts).encode()

    def now(self):
        return (datetime(2026, 3, 1) + timedelta(seconds=self.step * 0.037)).isoformat(" ", "milliseconds")

    def metrics(self, rank, x):
        return (
            f"[rank{rank}]: {self.now()} - \x1b[34m\x1b[1mINFO\x1b[0m - step {self.step} | loss {x * 3:.4f} | "
            f"lr {x * 1e-4:.3e} | grad_norm {x * 9:.3f} | {x * 9000:.0f} tokens/s | mfu {x:.1%}\n"
        )

    def bar(self, rank, x):
        done = int(x * 10)
        bar = f"\r{x:4.0%}|{'█' * done:10}| {self.step}/9000000 [{rank:02}:{done:02}<25:23:45, {x * 4:.2f}s/it]"
        return f"{bar}{bar}\r{' ' * 50}\r{{'loss': {x:.4f}, 'learning_rate': {x * 2e-5}, 'epoch': {x:.2f}}}\n"

    def nccl(self, rank, x):
        message = self.random.choice(
            [
                f"AllReduce: opCount {self.step:x} sendbuff 0x{int(x * 2**47):x} count {int(x * 1e7)} datatype 9 op 0",
                f"Channel {rank % 16:02}/0 : {rank}[{rank % 8}] -> {rank + 1}[{(rank + 1) % 8}] via P2P/CUMEM",
                f"comm 0x{int(x * 2**47):x} rank {rank} nranks {self.ranks} cudaDev {rank % 8} - Init COMPLETE",
            ]
        )
        return f"node{rank // 8:03}:{4100 + rank}:{4300 + rank} [{rank % 8}] NCCL INFO {message}\n"

    def memory(self, rank, x):
        return f"[rank{rank}]: {self.now()} device=cuda:{rank % 8} allocated {x * 70:.2f} GiB reserved 74.50 GiB\n"

    def evaluation(self, rank, x):
        return f"{self.now()} [eval] shard {rank} word_error_rate={x:.4f} failed_samples=0 top1={1 - x:.4f}\n"

    def sample(self, rank, x):
        return f"[rank{rank}]: sample {self.step}: {' '.join(self.random.choices(WORDS, k=8 + int(x * 30)))}\n"

    def warning(self, rank, x):
        return f"{SITE}/{self.random.choice(WARNINGS).format(n=292)}\n  warnings.warn(\n"

    def checkpoint(self, rank, x):
        return f"[{self.now()}] [INFO] [engine.py:21:save] Saved /scratch/run/step{self.step}/rank_{rank}_states.pt\n"

    def retry(self, rank, x):
        return f"[rank{rank}]: {self.now()} WARNING TimeoutError: shard {self.step} is slow, retrying in {x:.1f}s\n"

    def fault(self):
        return (
            f"[rank{FAULTY_RANK}]: Traceback (most recent call last):\n"
            f'[rank{FAULTY_RANK}]:   File "/srv/train.py", line 88, in <module>\n'
            f"[rank{FAULTY_RANK}]:     loss.backward()\n"
            f"[rank{FAULTY_RANK}]: RuntimeError: CUDA error: uncorrectable ECC error encountered\n"
        ).encode()

    def timeout(self, rank):
        return (
            f"[rank{rank}]:[E301 12:10:{rank % 60:02}.{self.random.randrange(10**9):09} ProcessGroupNCCL.cpp:616] "
            f"[Rank {rank}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=991, OpType=ALLREDUCE, "
            f"Timeout(ms)=600000) ran for {600000 + self.random.randrange(99)} milliseconds before timing out.\n"
        ).encode()


def write_job(path, megabytes):
    """Returns the number of the fault's line. Past 100 MB the healthy lines are used again, to save time."""
    run, blocks, lines, size, fault_line = Run(), [], 0, 0, None
    with open(path, "wb") as file:
        for index in range(sys.maxsize):
            if size >= megabytes * 1e6:
                break
            if size < 100e6:
                blocks.append(run.text(2000))
            block = blocks[index % len(blocks)]
            if fault_line is None and size >= megabytes * 5e5:
                fault_line = lines + 4
                others = (run.timeout(rank) for rank in range(run.ranks) if rank != FAULTY_RANK)
                block = run.fault() + b"".join(others) + block
            size += file.write(block)
            lines += block.count(b"\n")
    return fault_line


def write_repeats(path, times):
    line = "[{0}.{1:06}] NVRM: Xid (PCI:0000:3b:00): 79, pid={2}, name=python, GPU has fallen off the bus.\n".format
    with open(path, "w") as file:
        file.writelines(line(n // 100, n * 7919 % 10**6, 4000 + n % 64) for n in range(times))


def write_ranks(folder, ranks, lines=3000):
    run = Run(ranks)
    Path(folder).mkdir()
    healthy = run.text(lines).decode().split("\n")
    for rank in range(ranks):
        own = "\n".join(f"[rank{rank}]:{line.partition(':')[2]}" if line[:5] == "[rank" else line for line in healthy)
        ending = run.fault() if rank == FAULTY_RANK else run.timeout(rank)
        Path(folder, f"rank{rank}.log").write_bytes(own.encode() + ending)


def write_one_line(path, megabytes):
    block = Run().text(7000).replace(b"\n", b" ").replace(b"\r", b" ")[: 10**6]
    with open(path, "wb") as file:
        for index in range(megabytes):
            file.write(block + (b" " + Run().fault().replace(b"\n", b" ")) * (index == megabytes // 2))


if __name__ == "__main__":
    print("The fault is on line", write_job(sys.argv[1], int(sys.argv[2])))
