"""Job logs for triage's tests."""

from pathlib import Path

OFF_THE_BUS = (
    "2026-03-{day:02}T04:05:06 {node} kernel: NVRM: Xid (PCI:0000:3b:00): 79, pid=7, GPU has fallen off the bus.\n"
)
OUT_OF_MEMORY = """\
2026-03-{day:02} 10:00:00 step 1
[rank3]: Traceback (most recent call last):
[rank3]:   File "train.py", line 9, in <module>
[rank3]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 3 has a total capacity of 79.15 GiB
"""
NOT_THE_GPU = """\
2026-03-02 10:00:00 step 1
Traceback (most recent call last):
  File "train.py", line 9, in <module>
KeyError: 'label'
"""


def write_week(folder: Path):
    """Eight jobs: three lose node7's GPU and one node2's, and one each is out of memory, buggy, fine and empty."""
    logs = [OFF_THE_BUS.format(day=day, node=f"node{node}") for day, node in [(1, 7), (3, 7), (3, 7), (4, 2)]]
    logs += [OUT_OF_MEMORY.format(day=2), NOT_THE_GPU, "2026-03-05 10:00:00 done\n", ""]
    folder.mkdir(exist_ok=True)
    for number, text in enumerate(logs, 1):
        (folder / f"slurm-{number}.out").write_text(text)
    return folder
