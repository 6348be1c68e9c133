"""Records to JSON's types and back, by their annotations. What is read is checked: it may come from anyone."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")


def encode(value: Any) -> Any:
    """Fields that hold their default are left out."""
    if hasattr(value, "_asdict"):
        defaults = value._field_defaults
        return {
            key: encode(item) for key, item in value._asdict().items() if key not in defaults or item != defaults[key]
        }
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, frozenset):
        return sorted(value)
    return [encode(item) for item in value] if isinstance(value, (tuple, list)) else value


def decode(kind: type[T], value: Any) -> T:
    """Raises ValueError, naming the place, if the value is not of that kind. Unknown fields are ignored."""
    decoded: T = _decode(kind, value, kind.__name__)
    return decoded


_hints = cache(get_type_hints)


def _decode(kind: Any, value: Any, place: str) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None else _decode(parts[0], value, place)
    if hasattr(kind, "_fields") and isinstance(value, dict):
        if absent := set(kind._fields) - kind._field_defaults.keys() - value.keys():
            raise ValueError(f"{place} lacks {min(absent)}")
        hints = _hints(kind)
        return kind(**{key: _decode(hints[key], value[key], f"{place}.{key}") for key in hints if key in value})
    if origin is Mapping and isinstance(value, dict):
        return {key: _decode(parts[1], item, place) for key, item in value.items()}
    if origin in (tuple, frozenset) and isinstance(value, list):
        kinds = parts if origin is tuple and ... not in parts else parts[:1] * len(value)
        if len(kinds) == len(value):
            return origin(_decode(each, item, place) for each, item in zip(kinds, value, strict=True))
    if type(value) is kind:
        return value
    raise ValueError(f"{place} has the wrong type")
