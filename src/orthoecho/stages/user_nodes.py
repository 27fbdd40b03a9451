"""A user's own node function: compiled as it stands at the fit, and recognised by its values."""

import inspect
import threading
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Annotated, Any, Self

import numba
import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.functions import function_digest, plain_function
from orthoecho.core.records import Holds, Record, require

type NodeFunction = Callable[[float], float]

# Dense about zero, where nodes work, and reaching past ±100.
_PROBES = np.sinh(np.linspace(-5.3, 5.31, 2000))
# By digest, with their values at the probes. This also keeps the code behind each address alive.
_compiled: dict[str, tuple[Any, Floats]] = {}
_compiling = threading.Lock()


class MissingFunctionError(ValueError):
    """The model has a node of the user's own, and that function is not at hand."""

    @classmethod
    def named(cls, name: str) -> Self:
        """Ask for a function."""
        return cls(
            f"The model uses your node function {name!r}, and a model file holds no code: "
            "load it in Python with load(path, node=that_function)."
        )


class UserNode(Record):
    """A function's name, and its values at some points."""

    name: str
    probes: Annotated[Floats, Holds("probes")]
    values: Annotated[Floats, Holds("probes", finite=False)]
    function: Annotated[NodeFunction | None, Holds(is_saved=False)] = None
    digest: Annotated[str, Holds(is_saved=False)] = ""

    @classmethod
    def of(cls, function: NodeFunction) -> Self:
        """Compile a function with the constants that it refers to now."""
        digest = function_digest(function)
        with _compiling:
            if digest not in _compiled:
                code = _compile(function)
                _compiled[digest] = code, _values(code, _PROBES)
        name = getattr(function, "__name__", type(function).__name__)
        return cls(name, _PROBES, _compiled[digest][1], function, digest)

    def computed_by(self, function: NodeFunction | None) -> Self:
        """This node, with a function that must give its values."""
        if function is None:
            raise MissingFunctionError.named(self.name)
        node = self.of(function)
        found = _values(_compiled[node.digest][0], self.probes)
        if not np.allclose(found, self.values, rtol=1e-9, atol=1e-12, equal_nan=True):
            raise MissingFunctionError(
                f"The function given differs from {self.name!r} as it was when the model was "
                "fitted: pass that one, with the constants that it had."
            )
        return node

    @property
    def address(self) -> int:
        """Of the compiled function."""
        if self.digest not in _compiled:  # It was fitted in another process.
            _compiled[self.digest] = _compiled[self.computed_by(self.function).digest]
        return _compiled[self.digest][0].address

    def check(self) -> None:
        require(len(self.probes), "there is nothing to recognise the function by")


def _values(code: Any, probes: Floats) -> Floats:
    return np.array([*map(code.ctypes, probes.tolist())])


def _with_fresh_helpers(function: Any, fresh: dict[object, object]) -> FunctionType:
    """A copy whose helpers in the same module compile anew, since Numba freezes their constants."""

    def renewed(value: object) -> object:
        helper = plain_function(value)
        if helper is None or helper.__globals__ is not function.__globals__:
            return value
        if helper not in fresh:
            fresh[helper] = value  # For a helper that calls itself.
            fresh[helper] = numba.njit(error_model="numpy")(_with_fresh_helpers(helper, fresh))
        return fresh[helper]

    used = inspect.getclosurevars(function).globals.items()
    names = function.__globals__ | {name: renewed(value) for name, value in used}
    cells = tuple(CellType(renewed(cell.cell_contents)) for cell in function.__closure__ or ())
    return FunctionType(function.__code__, names, function.__name__, function.__defaults__, cells)


def _compile(function: NodeFunction) -> Any:
    def call_built_in(z: float) -> float:
        return function(z)

    try:
        source = _with_fresh_helpers(plain_function(function) or call_built_in, {})
        return numba.cfunc("float64(float64)", error_model="numpy")(source)
    except (numba.NumbaError, TypeError) as error:
        raise ValueError(
            "The node function could not be compiled: it must take one float, return one float, "
            "and use only arithmetic and the math or NumPy functions that Numba supports."
        ) from error
