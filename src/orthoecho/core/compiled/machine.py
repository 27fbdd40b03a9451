"""Machines: the compiled form of everything that turns rows into rows.

A machine is a kernel together with its parts, a named tuple of constants and working arrays.
Stages build them, and ``chain`` joins them, so that blocks, streams
and closed loops all run the same code. Machines call each other by address, so joining two does
not compile either of them again.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import lower_builtin, type_callable

from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.jit import Kernel, inline, kernel
from orthoecho.core.compiled.vector import LANES, lane, load, splat, store

# What passes between two chained machines should stay in the first-level cache.
_HANDOVER_VALUES = 2048
_ROWS_A_CALL = 2**15


class Machine(NamedTuple):
    """Build one with ``assemble``."""

    n_outputs: int
    parts: Any
    address: int


_entry_points: dict[int, Callable[..., int]] = {}
_NO_ROWS = np.empty((2, 2))[:0]


def assemble[Parts](
    body: Kernel[[Parts, Floats, Floats], int], parts: Parts, n_outputs: int
) -> Machine:
    """Make a machine of a kernel ``body(parts, rows, out)``, which behaves as ``advance`` says."""
    version = body.version_for((parts, _NO_ROWS, _NO_ROWS))
    _entry_points[version.address] = version.call
    return Machine(int(n_outputs), parts, version.address)


def bind(machine: Machine, rows: Floats, out: Floats) -> Callable[[], int]:
    """``advance`` with fixed arguments, for Python to call many times."""
    return partial(_entry_points[machine.address], machine.parts, rows, out)


def advance(machine: Machine, rows: Floats, out: Floats) -> int:
    """Write a row of ``out`` for each of ``rows``, and return how many came out finite.

    Both are C-ordered float64 matrices. Kernels can call this too.
    """
    return bind(machine, rows, out)()


type_callable(advance)(lambda context: lambda machine, rows, out: numba.int64)


@lower_builtin(advance, numba.types.BaseNamedTuple, numba.types.Array, numba.types.Array)
def _emit_advance(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    parts, address = (builder.extract_value(values[0], field) for field in (1, 2))
    arguments = [parts, *values[1:]]
    kind = ir.FunctionType(ir.IntType(64), [argument.type for argument in arguments])
    return builder.call(builder.inttoptr(address, kind.as_pointer()), arguments)


class DivergenceError(ValueError):
    """A model's values became infinite or NaN."""

    row = 0

    @classmethod
    def at(cls, row: int) -> DivergenceError:
        """Describe a divergence at a row of the input."""
        error = cls(
            f"The states became infinite or NaN at row {row}: lower beta or gamma, use a bounded "
            "node, or check that row for extreme inputs."
        )
        error.row = row
        return error


def run(machine: Machine, rows: Floats) -> Floats:
    """Advance a machine over rows."""
    out = np.empty((len(rows), machine.n_outputs))
    # Python sees Ctrl-C between calls.
    for start in range(0, len(rows), _ROWS_A_CALL):
        piece = np.require(rows[start : start + _ROWS_A_CALL], np.float64, ["C", "W", "A"])
        done = advance(machine, piece, out[start:])
        if done < len(piece):
            raise DivergenceError.at(start + done)
    return out


@inline
def copy_values(source: Floats, start: int, target: Floats, to: int, count: int) -> None:
    """Copy between flat positions of two arrays that do not overlap, touching nothing else."""
    if count < LANES:
        for index in range(count):
            target.flat[to + index] = source.flat[start + index]
        return
    for index in range(0, count - LANES, LANES):
        store(target, to + index, load(source, start + index))
    store(target, to + count - LANES, load(source, start + count - LANES))


@inline
def dot(left: Floats, left_start: int, right: Floats, right_start: int, count: int) -> float:
    """The inner product of two flat stretches."""
    whole = count - count % LANES
    sums = others = splat(0.0)
    for index in range(0, whole, LANES):
        # Two sums in turn, so that each addition need not wait for the last.
        product = load(left, left_start + index) * load(right, right_start + index)
        sums, others = others, sums + product
    sums += others
    total = (lane(sums, 0) + lane(sums, 1)) + (lane(sums, 2) + lane(sums, 3))
    total += (lane(sums, 4) + lane(sums, 5)) + (lane(sums, 6) + lane(sums, 7))
    for index in range(whole, count):
        total += left.flat[left_start + index] * right.flat[right_start + index]
    return total


class _Affine(NamedTuple):
    weights: Floats
    offsets: Floats


@kernel
def _advance_affine(parts: _Affine, rows: Floats, out: Floats) -> int:
    width = parts.weights.shape[1]
    for row in range(len(rows)):
        for output in range(len(parts.weights)):
            product = dot(rows, row * rows.shape[1], parts.weights, output * width, width)
            out[row, output] = product + parts.offsets[output]
    return len(rows)


def affine(weights: Floats, offsets: Floats | float, n_inputs: int) -> Machine:
    """out = weights · row + offsets, for weights of shape (n_outputs, n_inputs) or (n_inputs,)."""
    weights = np.array(weights, dtype=np.float64, order="C").reshape(np.size(offsets), n_inputs)
    parts = _Affine(weights, np.array(offsets, dtype=np.float64).ravel())
    return assemble(_advance_affine, parts, len(weights))


class _Chain(NamedTuple):
    first: Machine
    second: Machine
    handover: Floats


@kernel
def _advance_chain(parts: _Chain, rows: Floats, out: Floats) -> int:
    for start in range(0, len(rows), len(parts.handover)):
        count = min(len(parts.handover), len(rows) - start)
        done = advance(parts.first, rows[start : start + count], parts.handover)
        done = advance(parts.second, parts.handover[:done], out[start:])
        if done < count:
            return start + done
    return len(rows)


def _handover(machine: Machine) -> Floats:
    """Room for a few rows of a machine's output."""
    n_rows = _HANDOVER_VALUES // max(machine.n_outputs, 1) // LANES * LANES
    return np.empty((max(LANES, n_rows), machine.n_outputs))


def chain(first: Machine, *others: Machine) -> Machine:
    """Join machines in series."""
    for second in others:
        first = assemble(_advance_chain, _Chain(first, second, _handover(first)), second.n_outputs)
    return first


@kernel
def _advance_identity(width: int, rows: Floats, out: Floats) -> int:
    copy_values(rows, 0, out, 0, len(rows) * width)
    return len(rows)


def identity(width: int) -> Machine:
    """out = row."""
    return assemble(_advance_identity, int(width), width)


class _Pair(NamedTuple):
    first: Machine
    second: Machine
    first_out: Floats
    second_out: Floats


@kernel
def _advance_pair(parts: _Pair, rows: Floats, out: Floats) -> int:
    left, right = parts.first.n_outputs, parts.second.n_outputs
    step = min(len(parts.first_out), len(parts.second_out))
    for start in range(0, len(rows), step):
        count = min(step, len(rows) - start)
        done = advance(parts.first, rows[start : start + count], parts.first_out)
        done = advance(parts.second, rows[start : start + done], parts.second_out)
        for row in range(done):
            at = (start + row) * (left + right)
            copy_values(parts.first_out, row * left, out, at, left)
            copy_values(parts.second_out, row * right, out, at + left, right)
        if done < count:
            return start + done
    return len(rows)


def beside(first: Machine, second: Machine) -> Machine:
    """Give two machines the same rows, and join their outputs."""
    parts = _Pair(first, second, _handover(first), _handover(second))
    return assemble(_advance_pair, parts, first.n_outputs + second.n_outputs)
