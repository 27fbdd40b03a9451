"""Decorators that compile kernels and keep them on disk."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so they run without reference counts. Fused multiply-add is the only
# fast-math licence: NaN and infinity must stay detectable.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}


@cache
def _cache_folder() -> str:
    """Name a folder after all kernel sources, since Numba misses edits to a callee's file."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"compiled.jit import" in source or path.parent.name == "compiled":
            digest.update(source)
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("orthoecho")
    return str(Path(root, "kernels", digest.hexdigest()[:16]))


class _QuickCache(FunctionCache):
    """Loads a kernel without first importing all of Numba's compiler, which takes 0.3 s."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder()
    with suppress(OSError, RuntimeError):  # With nowhere to write, each process compiles anew.
        Path(_cache_folder()).mkdir(parents=True, exist_ok=True)
        if os.access(_cache_folder(), os.W_OK):
            compiled._cache = _QuickCache(function)
    numba.config.CACHE_DIR = previous
    return compiled


def inline(function: Function) -> Function:
    """Mark a helper that is compiled into the kernels that call it."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


class ByType:
    """A function that picks its body by the named-tuple class of its first argument.

    The choice is made at compile time, so one kernel serves every class at no cost and is cached
    for each. A function passed as an argument would defeat the cache.
    """

    def __init__(self, declaration: Callable[..., Any]) -> None:
        self._bodies: dict[type, Callable[..., Any]] = {}

        @wraps(declaration)
        def call(*arguments: Any) -> Any:
            return self._bodies[type(arguments[0])](*arguments)

        @wraps(declaration)
        def choose(*argument_types: Any) -> Callable[..., Any]:
            return self._bodies[argument_types[0].instance_class]

        overload(call, jit_options={"forceinline": True, **_OPTIONS}, strict=False)(choose)
        self.call = call

    def register(self, kind: type) -> Callable[..., Any]:
        """Give the body for one class."""
        return partial(self._bodies.setdefault, kind)
