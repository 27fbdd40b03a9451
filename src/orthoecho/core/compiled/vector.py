"""Vectors of eight doubles for kernels.

Numba vectorises only simple loops, and finishes each with scalar code that costs more than the
rest when a loop is 50 long. These vectors map straight to the processor's. Each function's Python
body says what it does, and runs when compilation is off; the lowering below it is what is compiled.

``load`` and ``store`` index the flat data of a C-ordered array and check no bounds: size buffers
with ``buffer``.
"""

import ctypes
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from orthoecho.core.arrays import Floats

LANES = 8
type Vector = Any

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_WORDS = ir.VectorType(ir.IntType(64), LANES)
_PICKS = ir.VectorType(ir.IntType(32), LANES)
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023


class _VectorType(types.Type):
    pass


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _DOUBLES)


_VECTOR = _VectorType("vector")


def padded(length: int) -> int:
    """Round a length up to whole vectors."""
    return -(-length // LANES) * LANES


def buffer(n_rows: int, length: int) -> Floats:
    """Allocate zeroed rows of whole vectors, none of which straddles a cache line."""
    size = n_rows * padded(length)
    values = np.zeros(size + LANES)
    start = -values.ctypes.data // values.itemsize % LANES
    return values[start : start + size].reshape(n_rows, padded(length))


def _lowers(function: Any, result: Any = _VECTOR) -> Callable[[Callable[..., Any]], None]:
    """Register ``emit(builder, *values)`` as the compiled form of a function of this module."""
    arity = function.__code__.co_argcount
    typers = {1: lambda a: result, 2: lambda a, b: result, 3: lambda a, b, c: result}

    def register(emit: Callable[..., Any]) -> None:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            emitted = emit(builder, *operands)
            return context.get_dummy_value() if result is types.none else emitted

        type_callable(function)(lambda context: typers[arity])
        lower_builtin(function, *[types.Any] * arity)(lower)

    return register


def _spread(builder: Any, value: Any) -> Any:
    """Make a vector of a vector or a number."""
    if value.type == _DOUBLES:
        return value
    if isinstance(value.type, ir.IntType):
        value = builder.sitofp(value, ir.DoubleType())
    first = builder.insert_element(_DOUBLES(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _PICKS([0] * LANES))


def _address(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), _DOUBLES.as_pointer())


def _intrinsic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(_DOUBLES, [_DOUBLES])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
        return builder.call(function, [value])

    return emit


def _choose(comparison: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any, bound: Any) -> Any:
        bound = _spread(builder, bound)
        return builder.select(builder.fcmp_ordered(comparison, value, bound), bound, value)

    return emit


def _define_operator(plain: Any, in_place: Any, instruction: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        return _VECTOR if _VECTOR in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = (_spread(builder, value) for value in values)
        return getattr(builder, instruction)(left, right, flags=("contract",))

    for function in (plain, in_place):
        type_callable(function)(lambda context: typer)
        for kinds in ((_VECTOR, _VECTOR), (_VECTOR, types.Number), (types.Number, _VECTOR)):
            lower_builtin(function, *kinds)(lower)


_define_operator(operator.add, operator.iadd, "fadd")
_define_operator(operator.sub, operator.isub, "fsub")
_define_operator(operator.mul, operator.imul, "fmul")
_define_operator(operator.truediv, operator.itruediv, "fdiv")


class _Value(np.ndarray):
    """A vector without compilation. As in compiled code, ``a += b`` leaves other names alone."""

    __iadd__, __isub__ = np.ndarray.__add__, np.ndarray.__sub__  # type: ignore[assignment]
    __imul__, __itruediv__ = np.ndarray.__mul__, np.ndarray.__truediv__  # type: ignore[assignment]


def splat(value: float) -> Vector:
    """Put one number in every lane."""
    return np.full(LANES, float(value)).view(_Value)


def _neighbours(array: Floats, index: int) -> Floats:
    if not (array.flags.c_contiguous and 0 <= index <= array.size - LANES):
        raise IndexError(f"A vector at {index} is outside an array of {array.size} values.")
    return array.reshape(-1)[index : index + LANES]


def load(array: Floats, index: int) -> Vector:
    """Read eight neighbours."""
    return _neighbours(array, index).copy().view(_Value)


def store(array: Floats, index: int, value: Vector) -> None:
    """Write eight neighbours."""
    _neighbours(array, index)[:] = value


def prefetch(array: Floats, index: int) -> None:
    """Start fetching a cache line that will be written soon. Any index is safe."""


def lane(value: Vector, index: int) -> float:
    """Read one lane."""
    return value[index]


def with_lane(value: Vector, index: int, number: float) -> Vector:
    """Replace one lane."""
    return np.where(np.arange(LANES) == index, number, value)


def shift_up(value: Vector, places: int, fill: float) -> Vector:
    """Move the lanes up by 1, 2 or 4 places, filling from below."""
    return np.concatenate([np.full(places, fill), value[:-places]])


def absolute(value: Vector) -> Vector:
    """Drop each lane's sign."""
    return np.abs(value)


def square_root(value: Vector) -> Vector:
    """Take each lane's square root."""
    return np.sqrt(value)


def nearest(value: Vector) -> Vector:
    """Round each lane to a whole number."""
    return np.rint(value)


def at_least(value: Vector, bound: Vector) -> Vector:
    """Clip from below. NaN stays NaN."""
    return np.maximum(value, bound)


def at_most(value: Vector, bound: Vector) -> Vector:
    """Clip from above. NaN stays NaN."""
    return np.minimum(value, bound)


def power_of_two(whole: Vector) -> Vector:
    """Raise 2 to whole numbers from −1022 to 1023."""
    return 2.0**whole


def binary_exponent(value: Vector) -> Vector:
    """Take the floor of log₂ of positive normal numbers."""
    return np.frexp(value)[1] - 1.0


def call_address(address: int, number: float) -> float:
    """Call a compiled function of one double."""
    return ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(address)(number)


_lowers(splat)(_spread)
_lowers(lane, types.float64)(lambda builder, value, index: builder.extract_element(value, index))
_lowers(with_lane)(lambda builder, value, at, number: builder.insert_element(value, number, at))
_lowers(absolute)(_intrinsic("fabs"))
_lowers(square_root)(_intrinsic("sqrt"))
_lowers(nearest)(_intrinsic("rint"))
_lowers(at_least)(_choose("<"))
_lowers(at_most)(_choose(">"))


@_lowers(call_address, types.float64)
def _emit_call_address(builder: Any, address: Any, number: Any) -> Any:
    kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()])
    return builder.call(builder.inttoptr(address, kind.as_pointer()), [number])


@_lowers(load)
def _emit_load(builder: Any, data: Any, index: Any) -> Any:
    return builder.load(_address(builder, data, index), align=8, typ=_DOUBLES)


@_lowers(store, types.none)
def _emit_store(builder: Any, data: Any, index: Any, value: Any) -> None:
    builder.store(value, _address(builder, data, index), align=8)


@_lowers(prefetch, types.none)
def _emit_prefetch(builder: Any, data: Any, index: Any) -> None:
    address = builder.bitcast(builder.gep(data, [index]), cgutils.voidptr_t)
    for_writing, every_level, as_data = (cgutils.int32_t(flag) for flag in (1, 3, 1))
    kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, for_writing, every_level, as_data])


@_lowers(shift_up)
def _emit_shift_up(builder: Any, value: Any, places: Any, fill: Any) -> Any:
    # A shuffle needs constant picks. Emit all three: the optimiser keeps the one in use.
    shifted = value
    for option in (1, 2, 4):
        picks = _PICKS([LANES] * option + list(range(LANES - option)))
        candidate = builder.shuffle_vector(value, _spread(builder, fill), picks)
        is_chosen = builder.icmp_signed("==", places, places.type(option))
        shifted = builder.select(is_chosen, candidate, shifted)
    return shifted


@_lowers(power_of_two)
def _emit_power_of_two(builder: Any, whole: Any) -> Any:
    # Adding 2⁵² leaves the biased exponent in the low bits, with no conversion to integers.
    biased = builder.fadd(whole, _DOUBLES([2.0**_MANTISSA_BITS + _EXPONENT_BIAS] * LANES))
    moved = builder.shl(builder.bitcast(biased, _WORDS), _WORDS([_MANTISSA_BITS] * LANES))
    return builder.bitcast(moved, _DOUBLES)


@_lowers(binary_exponent)
def _emit_binary_exponent(builder: Any, value: Any) -> Any:
    biased = builder.lshr(builder.bitcast(value, _WORDS), _WORDS([_MANTISSA_BITS] * LANES))
    exponents = builder.sitofp(builder.trunc(biased, _PICKS), _DOUBLES)
    return builder.fsub(exponents, _DOUBLES([float(_EXPONENT_BIAS)] * LANES))
