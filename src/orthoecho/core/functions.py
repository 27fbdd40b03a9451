"""Tell users' functions apart by what they compute with."""

import hashlib
import inspect
import math
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType

import numpy as np

_PROBES = np.sinh(np.linspace(-4, 4.1, 33)).tolist()


def function_digest(function: Callable[..., object]) -> str:
    """A digest of a function's code, of all that it refers to, and of some of its values.

    It changes with a global, a closure or a helper, and is the same in another process.
    """
    described = code_digest(function), [_value_at(function, z) for z in _PROBES]
    return hashlib.sha256(repr(described).encode()).hexdigest()


def code_digest(function: Callable[..., object]) -> str:
    """The same for any function, which is not called."""
    return hashlib.sha256(repr(_describe(function, (), set())).encode()).hexdigest()


def plain_function(function: object) -> FunctionType | None:
    """The Python function itself, also from within Numba's decorator. A built-in has none."""
    source = getattr(function, "py_func", function)
    return source if isinstance(source, FunctionType) else None


def _value_at(function: Callable[..., object], z: float) -> float:
    try:
        with np.errstate(all="ignore"):
            return float(function(z))  # type: ignore[arg-type]
    except Exception:  # Such as a point outside its domain.
        return math.nan


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _describe(value: object, names: tuple[str, ...], seen: set[object]) -> object:
    """Plain values. Of a module, only the attributes that the code ``names`` count."""
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, tuple | list):
        return [_describe(item, names, seen) for item in value]
    function = plain_function(value)
    if function is None and not isinstance(value, ModuleType):
        return None if isinstance(value, CodeType) else repr(value)
    if (id(value), names) in seen:
        return None
    seen.add((id(value), names))
    if function is None:
        return _describe([vars(value).get(name) for name in names], names, seen)
    codes = list(_codes(function.__code__))
    names = tuple(name for code in codes for name in code.co_names)
    referred = [
        [code.co_consts for code in codes],
        [function.__globals__.get(name) for name in names],
        [*inspect.getclosurevars(function).nonlocals.values()],
        function.__defaults__,
    ]
    return [code.co_code for code in codes], names, _describe(referred, names, seen)
