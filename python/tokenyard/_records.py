"""A command's JSON as frozen dataclasses, whose fields are named after its keys."""

import copy
import functools
import typing
from dataclasses import dataclass, fields
from types import NoneType, UnionType
from typing import Any, ClassVar, TypeVar, dataclass_transform

T = TypeVar("T")
R = TypeVar("R", bound="Record")


@dataclass_transform(frozen_default=True, kw_only_default=True, eq_default=False)
def record(kind: type[T]) -> type[T]:
    return dataclass(frozen=True, kw_only=True, eq=False, repr=False)(kind)


@record
class Record:
    _json: dict[str, Any]
    _headline: ClassVar[str] = ""  # The fields that repr() shows, if not all.

    def to_dict(self) -> dict[str, Any]:
        """What the command prints for this with --json."""
        return copy.deepcopy(self._json)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._json == other._json

    def __repr__(self) -> str:
        names = self._headline.split() or [field.name for field in fields(self)[1:]]
        parts = [f"{name}={brief(getattr(self, name))}" for name in names]
        return f"{type(self).__name__}({', '.join(parts)}{', ...' if self._headline else ''})"


@record
class Result(Record):
    """All that a command says."""

    text: str
    """What it prints without --json; str() gives the same."""
    notes: tuple[str, ...]
    """What it assumed or left out. They also go to the logger "tokenyard"."""

    def __str__(self) -> str:
        return self.text.rstrip("\n")


def brief(value: object) -> str:
    return repr(float(f"{value:.4g}") if isinstance(value, float) else value)


def load(kind: type[R], json: dict[str, Any], /, **given: object) -> R:
    """Fields that are not `given` come from `json`. Without a key they are None, or empty."""
    values = {
        name: convert(hint, json.get(name))
        for name, hint in field_types(typing.cast(type, kind)).items()
        if name not in given
    }
    return kind(_json=json, **values, **given)


@functools.cache
def field_types(kind: type) -> dict[str, Any]:
    hints = typing.get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind) if field.name != "_json"}


def convert(hint: Any, value: Any) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is UnionType:
        (inner,) = set(arguments) - {NoneType}
        return None if value is None else convert(inner, value)
    if origin is tuple:
        return tuple(convert(arguments[0], item) for item in value or ())
    if origin is dict:
        return {key: convert(arguments[1], item) for key, item in (value or {}).items()}
    return load(hint, value) if issubclass(hint, Record) else value
