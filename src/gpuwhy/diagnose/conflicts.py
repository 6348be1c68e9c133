"""What state alone shows: facts that clash, and causes that facts exclude."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from gpuwhy.model.facts import NO_DETAILS, Fact
from gpuwhy.model.report import RuledOut


class Conflict(NamedTuple):
    """Facts that would bring about a cause. It explains any failure that has the cause among its candidates.

    A `hint` is weaker, and explains only the events that list it in `settled_by`:

    - gpu-age: the GPU is so recent, or so old, that builds commonly lack it
    - gpu-newer-than-libraries: the GPU runs the build's code, but came after its CUDA release
    - driver-behind: the driver runs this CUDA major, but not this release's PTX
    - cudnn-fits: the right cuDNN is installed, which leaves memory as the reason for its failing
    - toolkit-differs: nvcc and the framework are of different CUDA releases
    - driver-answers: the machine has a working driver, so the fault is in what the process may see
    - in-container, hosted-notebook: a place where the GPU must be asked for
    """

    cause: str
    summary: str
    detail: str = ""
    facts: tuple[Fact, ...] = ()
    subject: str = ""
    data: Mapping[str, str] = NO_DETAILS
    hint: str = ""
    alone: bool = False  # sure enough to report although nothing has failed


Outcome = Conflict | RuledOut
