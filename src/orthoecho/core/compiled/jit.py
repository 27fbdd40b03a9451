"""Decorators for kernels, which Python calls, and for the helpers that are compiled into them."""

import threading
from collections.abc import Callable
from functools import update_wrapper
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import overload, register_jitable

from orthoecho.core.compiled.cache import Signature, compiled

# Fused multiply-add is the only fast-math licence: NaN and infinity must stay detectable.
# Kernels never allocate, so they run without reference counts. That option is Numba's private one,
# for which pyproject.toml bounds its version.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}


class Version(NamedTuple):
    """A kernel compiled for one layout of its arguments, which it no longer checks."""

    call: Callable[..., Any]
    address: int  # By which other kernels call it.


def _layout(value: object) -> object:
    """All that decides which version takes a value. Numba's own inspection is far slower."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return (type(value), *map(_layout, value)) if isinstance(value, tuple) else type(value)


class Kernel[**Arguments, Result]:
    """A function that is compiled on first use, kept on disk, and run without the GIL."""

    def __init__(self, function: Callable[Arguments, Result]) -> None:
        update_wrapper(self, function)
        self._function, self._compiling = function, threading.Lock()
        self._by_layout: dict[object, Version] = {}
        self._by_signature: dict[Signature, Version] = {}

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return self.version_for(arguments).call(*arguments, **keywords)

    def version_for(self, arguments: tuple[object, ...]) -> Version:
        """The version that takes arguments like these."""
        if numba.config.DISABLE_JIT:
            return Version(self._interpret, id(self))
        layout = _layout(arguments)
        if layout not in self._by_layout:
            self._by_layout[layout] = self._compile(tuple(map(numba.typeof, arguments)))
        return self._by_layout[layout]

    def _compile(self, signature: Signature) -> Version:
        with self._compiling:
            if signature not in self._by_signature:
                dispatcher = compiled(self._function, signature, nogil=True, **_OPTIONS)
                (result,) = dispatcher.overloads.values()
                address = numba.types.CompileResultWAP(result).__wrapper_address__()
                _alive.append(dispatcher)
                self._by_signature[signature] = Version(result.entry_point, address)
            return self._by_signature[signature]

    def _interpret(self, *arguments: Any) -> Result:
        with np.errstate(all="ignore"):  # As in compiled code.
            return self._function(*arguments)  # type: ignore[call-arg]


# Machine code lasts only as long as its dispatcher.
_alive: list[object] = []


def kernel[**Arguments, Result](function: Callable[Arguments, Result]) -> Kernel[Arguments, Result]:
    """Mark a function that Python calls."""
    return Kernel(function)


def inline[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Mark a helper that is compiled into the kernels that call it."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def method(name: str) -> Callable[[Any, Any], Any]:
    """A function ``(owner, value)`` by which kernels call a method of a named tuple.

    The body is chosen at compile time, so one kernel serves every class at no cost and is cached
    for each. A function passed as an argument would defeat the cache.
    """

    def call(owner: Any, value: Any) -> Any:
        return getattr(owner, name)(value)

    def choose(owner: Any, value: Any) -> Callable[..., Any]:
        return getattr(owner.instance_class, name)

    overload(call, jit_options={"forceinline": True, **_OPTIONS}, strict=False)(choose)
    return call
