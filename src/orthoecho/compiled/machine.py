"""Machines: the compiled form of everything that turns rows into rows.

A machine is a named tuple of constants and working arrays, with an ``advance`` body registered
for its class and an ``n_outputs`` field. Reservoirs, bases and readouts each build one, and
``chain`` joins them, so that blocks, streams and closed loops all run the same code.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeAlias, cast

import numba
import numpy as np

from orthoecho.arrays import Floats
from orthoecho.compiled.jit import ByType, inline, kernel
from orthoecho.compiled.vector import LANES, lane, load, splat, store

Machine: TypeAlias = Any

# What passes between two chained machines should stay in the first-level cache.
_HANDOVER_VALUES = 2048
_ROWS_A_CALL = 2**15


@ByType
def machines(machine: Machine, rows: Floats, out: Floats) -> int:
    """Write one row of ``out`` for each of ``rows``; return how many came out finite."""
    raise NotImplementedError


advance = machines.call


@kernel
def advance_compiled(machine: Machine, rows: Floats, out: Floats) -> int:
    """``advance``, for Python to call with writable C-ordered float64 arrays."""
    return advance(machine, rows, out)


_entry_points: dict[Any, Callable[..., int]] = {}


def _layout(value: Any) -> Any:
    """The nested classes of a machine, which decide the version of the kernel that runs it."""
    return (type(value), *map(_layout, value)) if isinstance(value, tuple) else type(value)


def bind(machine: Machine, rows: Floats, out: Floats) -> Callable[[], int]:
    """``advance`` with fixed arguments, skipping Numba's slow inspection of named tuples."""
    if numba.config.DISABLE_JIT:
        return partial(advance_compiled, machine, rows, out)
    layout = _layout(machine)
    if layout not in _entry_points:
        types = tuple(map(numba.typeof, (machine, rows, out)))
        _entry_points[layout] = cast(Any, advance_compiled).compile(types)
    return partial(_entry_points[layout], machine, rows, out)


class DivergenceError(ValueError):
    """A model's values became infinite or NaN."""

    @classmethod
    def at(cls, row: int) -> "DivergenceError":
        """Describe a divergence at a row of the input."""
        return cls(
            f"The states became infinite or NaN at row {row}: lower beta or gamma, use a bounded "
            "node, or check that row for extreme inputs."
        )


def run(machine: Machine, rows: Floats, first_row: int = 0) -> Floats:
    """Advance a machine over rows, numbered from ``first_row`` in errors."""
    out = np.empty((len(rows), machine.n_outputs))
    # Python sees Ctrl-C between calls.
    for start in range(0, len(rows), _ROWS_A_CALL):
        piece = np.require(rows[start : start + _ROWS_A_CALL], np.float64, ["C", "W", "A"])
        done = bind(machine, piece, out[start:])()
        if done < len(piece):
            raise DivergenceError.at(first_row + start + done)
    return out


def run_in_blocks(
    machine: Machine, rows: Floats, spans: Iterator[slice]
) -> Iterator[tuple[slice, Floats]]:
    """Advance a machine over consecutive spans of rows, yielding each with its output."""
    for span in spans:
        yield span, run(machine, rows[span], span.start)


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
    sums = splat(0.0)
    for index in range(0, whole, LANES):
        sums += load(left, left_start + index) * load(right, right_start + index)
    total = (lane(sums, 0) + lane(sums, 1)) + (lane(sums, 2) + lane(sums, 3))
    total += (lane(sums, 4) + lane(sums, 5)) + (lane(sums, 6) + lane(sums, 7))
    for index in range(whole, count):
        total += left.flat[left_start + index] * right.flat[right_start + index]
    return total


class Affine(NamedTuple):
    """out = weights · row + offsets."""

    n_outputs: int
    weights: Floats
    offsets: Floats


def affine(weights: Floats, offsets: Floats | float) -> Affine:
    """Build the machine for weights of shape (n_outputs, n_inputs) or (n_inputs,)."""
    weights = np.array(weights, dtype=np.float64, order="C", ndmin=2)
    return Affine(len(weights), weights, np.full(len(weights), offsets, dtype=np.float64))


@machines.register(Affine)
def _advance_affine(machine: Affine, rows: Floats, out: Floats) -> int:
    width = min(rows.shape[1], machine.weights.shape[1])
    for row in range(len(rows)):
        for output in range(machine.n_outputs):
            product = dot(rows, row * rows.shape[1], machine.weights, output * width, width)
            out[row, output] = product + machine.offsets[output]
    return len(rows)


class Chain(NamedTuple):
    """One machine's output is the next one's input."""

    n_outputs: int
    first: Machine
    second: Machine
    handover: Floats


def chain(first: Machine, *others: Machine) -> Machine:
    """Join machines in series."""
    for second in others:
        n_rows = max(LANES, _HANDOVER_VALUES // max(first.n_outputs, 1) // LANES * LANES)
        first = Chain(second.n_outputs, first, second, np.empty((n_rows, first.n_outputs)))
    return first


@machines.register(Chain)
def _advance_chain(machine: Chain, rows: Floats, out: Floats) -> int:
    for start in range(0, len(rows), len(machine.handover)):
        count = min(len(machine.handover), len(rows) - start)
        done = advance(machine.first, rows[start : start + count], machine.handover[:count])
        done = advance(machine.second, machine.handover[:done], out[start : start + done])
        if done < count:
            return start + done
    return len(rows)
