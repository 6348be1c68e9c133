"""Tells whether a process carried on after an error."""

from __future__ import annotations

import re

from gpuwhy.logs.errors import in_traceback
from gpuwhy.logs.text import Text
from gpuwhy.model.pattern import lazy

_CARRIES_ON = lazy(
    r"\bretrying\b|will retry|relying on driver|skipping (?:this |the )?(?:batch|step)"
    r"|attempting to recover|trying (?:again|to reduce)"
    r"|(?<!try )(?<!consider )(?:reducing|halving|decreasing|lowering) (?:the )?batch"
    r"|failed, trying batch|\brecovered\b",
    re.IGNORECASE,
)
_PROGRESS = lazy(r"\b(?:epoch|step|iter(?:ation)?|loss)\b\W{1,4}\d|\d%\||it/s|/step\b", re.IGNORECASE)
_ENOUGH = 3  # lines of progress
_LOOKAHEAD = 400


def made_progress(text: Text, first: int, last: int) -> bool:
    """Whether work goes on in the lines between two indexes."""
    seen = 0
    for body in text.bodies[first + 1 : min(last, first + _LOOKAHEAD)]:
        seen += bool(_PROGRESS.search(body, 0, 300))
        if seen == _ENOUGH:
            return True
    return False


def recovered(text: Text, index: int, until: int) -> bool:
    """Whether the error on a line was caught. `until` is the next line with another error or the start of a run."""
    if any(_CARRIES_ON.search(body) for body in text.bodies[index : min(index + 3, max(until, index + 1))]):
        return True
    return not in_traceback(text, index) and made_progress(text, index, until)
