"""Visits every string of a machine, whatever fields its records have."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

T = TypeVar("T")


def rewrite(record: T, change: Callable[[str, str], str]) -> T:
    """The record with `change(field, text)` in place of each string, keys of mappings too."""
    return cast(T, _rewrite(record, change, ""))


def strings(record: object) -> list[tuple[str, str]]:
    """Each distinct string, after the name of the field that holds it."""
    found: dict[tuple[str, str], str] = {}
    rewrite(record, lambda field, text: found.setdefault((field, text), text))
    return list(found)


def _rewrite(value: Any, change: Callable[[str, str], str], field: str) -> Any:
    if isinstance(value, str):
        return change(field, value)
    if hasattr(value, "_fields"):
        return type(value)(*(_rewrite(item, change, name) for name, item in value._asdict().items()))
    if isinstance(value, Mapping):
        return {change(field, key): _rewrite(item, change, field) for key, item in value.items()}
    if isinstance(value, frozenset):
        return frozenset(_rewrite(item, change, field) for item in sorted(value))
    return tuple(_rewrite(item, change, field) for item in value) if isinstance(value, tuple) else value
