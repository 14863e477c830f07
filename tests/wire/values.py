"""Comparing and encoding JSON values."""

import json
from typing import Any

Json = dict[str, Any]


def matches(pattern: Any, value: Any) -> bool:
    """Equality, except that objects in `value` may have extra keys."""
    if isinstance(pattern, dict):
        return isinstance(value, dict) and all(matches(p, value.get(k)) for k, p in pattern.items())
    if isinstance(pattern, list):
        same_length = isinstance(value, list) and len(value) == len(pattern)
        return same_length and all(map(matches, pattern, value))
    return bool(pattern == value)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def encode(value: Any) -> bytes:
    """UTF-8 JSON in which a lone surrogate becomes a \\u escape."""
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace")
