"""Records: small frozen classes whose annotations say all that a field may hold.

One declaration serves the code, the model file and its checks::

    class Affine(Record):
        weights: Annotated[Floats, Holds("outputs inputs")]
        offsets: Annotated[Floats, Holds("outputs")]

Within a record, axes of the same name have the same length. Building a record checks nothing, so
that fitting pays nothing; ``from_fields`` checks everything.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    TypeAliasType,
    cast,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np

from orthoecho.core.arrays import Flags, Floats, Integers, Terms

_DTYPES: dict[object, type] = {Floats: np.float64, Integers: np.int64, Terms: np.int16, Flags: bool}


class RecordError(ValueError):
    """A field is not what its record declares."""


class Holds(NamedTuple):
    """The names of an array's axes, and the numbers that a field may hold."""

    axes: str = ""
    low: float = -math.inf
    high: float = math.inf
    finite: bool = True
    is_saved: bool = True


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class Record:
    """A subclass is a frozen dataclass. Its ``kind`` tells it from its siblings in a file."""

    kind: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False, repr=False)(cls)

    def __repr__(self) -> str:
        shown = (
            f"{name}={f'<{value.shape}>' if isinstance(value, np.ndarray) else repr(value)}"
            for name in declared_fields(cast(type, type(self)))
            for value in [getattr(self, name)]
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def check(self) -> None:
        """Check what the annotations cannot say, by ``require``."""


def require(condition: object, fault: str) -> None:
    """Raise a ``RecordError`` with this fault, unless the condition holds."""
    if not condition:
        raise RecordError(fault)


def kinds_of[Declared: Record](base: type[Declared]) -> dict[str, type[Declared]]:
    """The records that can stand for a base class, by kind."""

    def descend(cls: type[Declared]) -> Iterator[type[Declared]]:
        yield cls
        for child in cls.__subclasses__():
            yield from descend(child)

    return {cls.kind: cls for cls in descend(base) if cls.kind}


@cache
def declared_fields(cls: type) -> dict[str, tuple[Any, Holds]]:
    """Each saved field's type, and what it holds."""
    declared = {}
    for name, hint in get_type_hints(cls, include_extras=True).items():
        hint, holds = get_args(hint) if get_origin(hint) is Annotated else (hint, Holds())
        if get_origin(hint) is not ClassVar and holds.is_saved:
            declared[name] = hint, holds
    return declared


def to_fields(record: Record) -> dict[str, Any]:
    """A record as nested dicts and lists, with its arrays as they are."""

    def convert(value: object, hint: object) -> object:
        if isinstance(value, Record):
            return to_fields(value)
        if isinstance(value, tuple | list) and get_origin(hint := _unaliased(hint)) is tuple:
            return [convert(item, get_args(hint)[0]) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    declared = declared_fields(cast(type, type(record))).items()
    fields = {name: convert(getattr(record, name), hint) for name, (hint, _) in declared}
    return ({"kind": record.kind} if record.kind else {}) | fields


def from_fields[Declared: Record](cls: type[Declared], fields: object, path: str = "") -> Declared:
    """Build a record, or one of its subclasses, from ``to_fields``, checking every field."""
    if not isinstance(fields, dict):
        raise RecordError(f"{path} is no record")
    fields = dict(fields)
    if kinds := kinds_of(cls):
        kind = fields.pop("kind", None)
        require(isinstance(kind, str) and kind in kinds, f"{path} has the unknown kind {kind!r}")
        cls = kinds[kind]
    declared, lengths = declared_fields(cast(type, cls)), dict[str, int]()
    if odd := fields.keys() ^ declared.keys():
        name = min(map(str, odd))
        raise RecordError(f"{path}.{name} is {'missing' if name in declared else 'unknown'}")
    record = cls(**{
        name: _checked(fields[name], hint, holds, lengths, f"{path}.{name}")
        for name, (hint, holds) in declared.items()
    })  # fmt: skip
    try:
        record.check()
    except ValueError as error:
        raise RecordError(f"in {path}, {str(error).removesuffix('.')}") from error
    return record


def _unaliased(hint: object) -> Any:
    return hint.__value__ if isinstance(hint, TypeAliasType) else hint


def _checked(value: Any, hint: Any, holds: Holds, lengths: dict[str, int], path: str) -> object:
    if hint is object:
        return value
    if hint in _DTYPES:
        return _checked_array(value, _DTYPES[hint], holds, lengths, path)
    hint = _unaliased(hint)
    origin, options = get_origin(hint), get_args(hint)
    if origin is UnionType:
        # The value's own type if it is on offer, and else the first.
        hint = NoneType if value is None else type(value)
        return _checked(value, hint if hint in options else options[0], holds, lengths, path)
    if origin is Literal:
        require(isinstance(value, str) and value in options, f"{path} is none of {options}")
        return value
    if origin is tuple:
        require(isinstance(value, list | tuple), f"{path} is no list")
        items = enumerate(value)
        return tuple(
            _checked(item, options[0], holds, lengths, f"{path}[{i}]") for i, item in items
        )
    if origin is None and issubclass(hint, Record):
        return from_fields(hint, value, path)
    value = float(value) if hint is float and type(value) is int else value
    require(type(value) is (origin or hint), f"{path} is no {(origin or hint).__name__}")
    if hint in (int, float):
        _check_range(np.array(float(value)), holds, path)
    return value


def _checked_array(
    value: object, dtype: type, holds: Holds, lengths: dict[str, int], path: str
) -> np.ndarray:
    if not isinstance(value, np.ndarray) or value.dtype.kind != np.dtype(dtype).kind:
        raise RecordError(f"{path} is no array of {np.dtype(dtype).name}")
    axes = holds.axes.split()
    require(value.ndim == len(axes), f"{path} has {value.ndim} axes, and needs {len(axes)}")
    for axis, length in zip(axes, value.shape, strict=True):
        needed = int(axis) if axis.isdigit() else lengths.setdefault(axis, length)
        require(length == needed, f"{path} has {length} for its {axis!r} axis, and needs {needed}")
    _check_range(value, holds, path)
    converted: np.ndarray = value.astype(dtype, copy=False)
    require(converted is value or np.array_equal(converted, value, True), f"{path} overflows")
    return converted


def _check_range(values: np.ndarray, holds: Holds, path: str) -> None:
    require(not holds.finite or np.isfinite(values).all(), f"{path} is not finite")
    if math.isfinite(holds.low) or math.isfinite(holds.high):
        is_within = np.all((holds.low <= values) & (values <= holds.high))
        require(is_within, f"{path} is not from {holds.low:g} to {holds.high:g}")
