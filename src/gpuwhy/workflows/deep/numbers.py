"""The trial's inputs, and its results as the CPU computes them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from typing import Any

_SIDE, _CHANNELS, _IMAGE, _KERNEL = 16, 4, 8, 3
_TOLERANCE = 0.1  # Inputs are small integers, exact even in TF32, but FFT and Winograd convolutions round a little.


def _filled(seeds: Iterator[int], *shape: int) -> Any:
    if not shape:
        return pow(5, next(seeds), 1009) % 7 - 3
    return [_filled(seeds, *shape[1:]) for _ in range(shape[0])]


def inputs() -> list[Any]:
    """Two matrices, an image (NCHW) and its filters (OIHW)."""
    seeds = count()
    shapes = ((_SIDE, _SIDE), (_SIDE, _SIDE), (1, _CHANNELS, _IMAGE, _IMAGE), (_CHANNELS, _CHANNELS, _KERNEL, _KERNEL))
    return [_filled(seeds, *shape) for shape in shapes]


def expected() -> dict[str, list[Any]]:
    a, b, (image,), filters = inputs()
    places = range(_IMAGE - _KERNEL + 1)
    taps = [(c, i, j) for c in range(_CHANNELS) for i in range(_KERNEL) for j in range(_KERNEL)]
    maps = [
        [[sum(image[c][y + i][x + j] * kernel[c][i][j] for c, i, j in taps) for x in places] for y in places]
        for kernel in filters
    ]
    product = [[sum(row[k] * b[k][column] for k in range(_SIDE)) for column in range(_SIDE)] for row in a]
    return {"product": product, "convolution": [maps]}


def _flat(value: Any) -> list[Any]:
    return [number for part in value for number in _flat(part)] if isinstance(value, list) else [value]


def disagreement(got: Any, wanted: Any) -> str:
    """How a result differs from the CPU's. Empty if it doesn't."""
    ours, theirs = _flat(wanted), _flat(got)
    if len(ours) != len(theirs):
        return f"has {len(theirs)} numbers where the CPU's has {len(ours)}"
    wrong = [(one, other) for one, other in zip(theirs, ours, strict=True) if not abs(one - other) <= _TOLERANCE]
    if not wrong:
        return ""
    return f"differs from the CPU's in {len(wrong)} of {len(ours)} numbers, such as {wrong[0][0]:g} for {wrong[0][1]}"
