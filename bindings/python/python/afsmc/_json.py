"""Python values as the JSON that a machine reads."""

import dataclasses
import json
from collections.abc import Mapping
from datetime import timedelta
from enum import Enum
from typing import Any, TypeAlias

from .errors import InvalidInput

Record: TypeAlias = dict[str, Any]
"""A step, as in `afsmc run --format json`."""

Key: TypeAlias = str | int

_ESCAPES = str.maketrans(
    {"\\": r"\\", '"': r"\"", "{": "{{", "}": "}}", "\n": r"\n", "\r": r"\r", "\t": r"\t"}
)


def _plain(value: Any) -> Any:
    if isinstance(value, timedelta):
        whole, micros = divmod(abs(value) // timedelta(microseconds=1), 1_000_000)
        return f"{'-' if value < timedelta() else ''}{whole}.{micros:06}s"
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):  # pydantic
        return value.model_dump()
    if hasattr(value, "tolist"):  # NumPy, PyTorch
        return value.tolist()
    raise TypeError(f"a machine has no value like {type(value).__name__}")


encode = json.JSONEncoder(default=_plain, allow_nan=False, separators=(",", ":")).encode


def line_text(line: Mapping[str, Any]) -> str:
    try:
        return encode(line)
    except (TypeError, ValueError) as flaw:
        raise InvalidInput(str(flaw)) from None


def key_text(key: Key) -> str:
    # `str(None)` would put everybody without an id into one run.
    if isinstance(key, str):
        return key
    if isinstance(key, int) and not isinstance(key, bool):
        return str(int(key))
    raise InvalidInput(f"a key is a str or an int, not {type(key).__name__}")


def bare_text(value: Any) -> str:
    """A value as it is given on the command line."""
    # There a text needs no quotes, and one that has some would lose them.
    is_bare = isinstance(value, str) and not isinstance(value, Enum) and '"' not in value
    return value if is_bare else _literal(value)


def _literal(value: Any) -> str:
    if isinstance(value, timedelta | Enum):
        return str(_plain(value))
    if isinstance(value, str):
        return f'"{value.translate(_ESCAPES)}"'
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return encode(value)


def read_records(text: str) -> list[Record]:
    records: list[Record] = json.loads(text)
    return records


def describe(failure: BaseException) -> str:
    text = f"{type(failure).__name__}: {failure}" if str(failure) else type(failure).__name__
    return text.encode(errors="replace").decode()
