"""The compiled delay line.

Within one delay the forcing f depends only on the previous lap, so it is computed for many nodes
at once. What remains is linear: a scan gives x at the end of each node's interval, and the values
inside the intervals follow from those, again for many nodes at once.

A *phase* is one stage of one step within a node's interval. The tape has a row for each phase and
a column for each interval, and slides back when it is full.
"""

from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.elementary import gaussian
from orthoecho.core.compiled.jit import inline, kernel
from orthoecho.core.compiled.machine import copy_values
from orthoecho.core.compiled.vector import (
    LANES,
    Vector,
    at_least,
    at_most,
    lane,
    load,
    nearest,
    prefetch,
    shift_up,
    splat,
    store,
)
from orthoecho.stages.integrators import Scheme
from orthoecho.stages.kernels.step import delayed_value, take_stage
from orthoecho.stages.nodes import Node, begin_response, finish_response

CURSOR, CLOCK = 0, 1
TAPS_AT_ONCE = 3


class Levels(NamedTuple):
    """Rounds to the nearest of the levels from ``low`` to ``high``. A step of 0 is ideal."""

    low: float = 0.0
    high: float = 0.0
    step: float = 0.0


class Noise(NamedTuple):
    """Gaussian noise, one number for each node's interval. None spares compiling it."""

    deviation: float
    key: int


class Drive(NamedTuple):
    """What turns an input row into the term γJ + bias at each node."""

    scaling: Floats  # (2, D): the mean, and one over the deviation.
    recent: Floats  # Standardised rows, flat, the newest first.
    taps: Integers  # Where in `recent` each row of `masks` reads.
    masks: Floats  # After the first, rows come in groups of TAPS_AT_ONCE, padded with zeros.
    bias: Floats
    signal: Floats
    gamma: float
    converter: Levels
    noise: Noise | None


class Line(NamedTuple):
    """A delay reservoir in motion."""

    n_nodes: int
    node: Node
    scheme: Scheme
    drive: Drive
    noise: Noise | None
    converter: Levels
    separated: bool
    lap: int  # Intervals of history that the tape must keep.
    stride: int  # Intervals that can be computed at once: at most one delay.
    decay: float
    weights: Floats  # Of each phase's forcing in x at the end of the interval.
    # Each phase's delayed value, and that of a step later, as offsets from the interval's column.
    reads: Integers
    tape: Floats  # With one spare row, which takes the end of the last step.
    forcing: Floats
    pushes: Floats
    arguments: Floats  # Of f, for each of the rows in a call, if there is room.
    position: Integers  # The tape's column at CURSOR, and the rows seen so far at CLOCK.


@inline
def convert(converter: Levels, value: Vector) -> Vector:
    """What a converter that is not ideal makes of some values."""
    clipped = at_most(at_least(value, converter.low), converter.high)
    return converter.low + nearest((clipped - converter.low) / converter.step) * converter.step


@inline
def _is_on(noise: Noise | None) -> bool:
    return noise is not None


@inline
def _add_noise(noise: Noise | None, tick: int, values: Floats, first: int, stop: int) -> None:
    if noise is not None and noise.deviation != 0:
        for node in range(first, stop, LANES):
            draw = gaussian(noise.key, tick + node)
            store(values, node, load(values, node) + noise.deviation * draw)


@inline
def _mask_row(drive: Drive, rows: Floats, row: int, n_nodes: int, tick: int) -> None:
    """Fill ``drive.signal`` with γJ + bias."""
    recent, taps, masks, signal = drive.recent, drive.taps, drive.masks, drive.signal
    n_inputs, width = drive.scaling.shape[1], masks.shape[1]
    for column in range(n_inputs):
        recent[column] = (rows[row, column] - drive.scaling[0, column]) * drive.scaling[1, column]
    newest = recent[0]
    if len(taps) == 1 and drive.converter.step == 0 and not _is_on(drive.noise):
        for node in range(0, n_nodes, LANES):
            store(signal, node, drive.gamma * newest * load(masks, node) + load(drive.bias, node))
        return
    for node in range(0, n_nodes, LANES):
        store(signal, node, newest * load(masks, node))
    for tap in range(1, len(taps), TAPS_AT_ONCE):
        a, b, c = recent[taps[tap]], recent[taps[tap + 1]], recent[taps[tap + 2]]
        for node in range(0, n_nodes, LANES):
            at = tap * width + node
            total = load(signal, node) + a * load(masks, at) + b * load(masks, at + width)
            store(signal, node, total + c * load(masks, at + 2 * width))
    if drive.converter.step != 0:
        for node in range(0, n_nodes, LANES):
            store(signal, node, convert(drive.converter, load(signal, node)))
    _add_noise(drive.noise, tick, signal, 0, n_nodes)
    for node in range(0, n_nodes, LANES):
        store(signal, node, drive.gamma * load(signal, node) + load(drive.bias, node))


@inline
def _argument(line: Line, delayed: int, later: int, node: int) -> Vector:
    """x(t − τ) + γJ + bias."""
    x = load(line.tape, delayed + node)
    if line.scheme.ahead != 0:
        x = delayed_value(x, load(line.tape, later + node), line.scheme.ahead)
    return x + load(line.drive.signal, node)


@inline
def _keep_arguments(line: Line, cursor: int, first: int, stop: int, row: int) -> None:
    _, n_phases, width = line.arguments.shape
    for phase in range(n_phases):
        delayed, later = cursor + line.reads[0, phase], cursor + line.reads[1, phase]
        for node in range(first, stop, LANES):
            z = _argument(line, delayed, later, node)
            store(line.arguments, (row * n_phases + phase) * width + node, z)


@inline
def _force(line: Line, cursor: int, first: int, stop: int, out: Floats, to: int) -> None:
    """Evaluate f at every phase of some intervals."""
    forcing, width = line.forcing, line.forcing.shape[1]
    for phase in range(len(line.weights)):
        delayed, later = cursor + line.reads[0, phase], cursor + line.reads[1, phase]
        for node in range(first, stop, LANES):
            z = _argument(line, delayed, later, node)
            store(forcing, phase * width + node, begin_response(line.node, z))
    for phase in range(len(line.weights)):
        for at in range(phase * width + first, phase * width + stop, LANES):
            store(forcing, at, finish_response(line.node, load(forcing, at)))
            prefetch(out, to + at - phase * width)  # Memory is idle while f is computed.


@inline
def _sum_pushes(line: Line, tick: int, first: int, stop: int) -> None:
    """Sum what moves x over each interval, but for the first two phases, which the scan adds."""
    for node in range(first, stop, LANES):
        total = splat(0.0)
        for phase in range(2, len(line.weights)):
            total += line.weights[phase] * load(line.forcing, phase * line.forcing.shape[1] + node)
        store(line.pushes, node, total)
    _add_noise(line.noise, tick, line.pushes, first, stop)


@inline
def _scan(pushes: Vector, decay: float) -> Vector:
    """Solve x[n] = decay · x[n − 1] + pushes[n] from zero, in three doubling steps."""
    square = decay * decay
    pushes += decay * shift_up(pushes, 1, 0.0)
    pushes += square * shift_up(pushes, 2, 0.0)
    return pushes + (square * square) * shift_up(pushes, 4, 0.0)


@inline
def _record_phases(line: Line, cursor: int, first: int, stop: int) -> None:
    """Given x at the start of some intervals, write their other phases to the tape."""
    n_stages = len(line.scheme.lead)
    length, width = line.tape.shape[1], line.forcing.shape[1]
    for phase in range(0, len(line.weights) - 1, n_stages):
        for node in range(first, stop, LANES):
            x = stage = start = load(line.tape, phase * length + cursor + node)
            for index in range(n_stages):
                forcing = load(line.forcing, (phase + index) * width + node)
                stage, x = take_stage(line.scheme, index, start, stage, x, forcing)
                store(line.tape, (phase + index + 1) * length + cursor + node, stage)


@kernel
def advance_line(line: Line, rows: Floats, out: Floats) -> int:
    """The body of the delay reservoir's machine."""
    n_nodes, tape, cursor = line.n_nodes, line.tape, line.position[CURSOR]
    carried = _scan(shift_up(splat(0.0), 1, line.decay), line.decay)
    forcing, width = line.forcing, line.forcing.shape[1]
    early, late = line.weights[0], line.weights[1] if len(line.weights) > 1 else 0.0
    recent, n_inputs = line.drive.recent, line.drive.scaling.shape[1]
    has_more_pushes = len(line.weights) > 2 or _is_on(line.noise)
    for row in range(len(rows)):
        tick = line.position[CLOCK] * n_nodes
        _mask_row(line.drive, rows, row, n_nodes, tick)
        if cursor + n_nodes + 2 * LANES > tape.shape[1]:
            for start in range(0, len(line.weights) * tape.shape[1], tape.shape[1]):
                copy_values(tape, start + cursor - line.lap, tape, start, line.lap + 1)
            cursor = line.lap
        first = 0
        while first < n_nodes:
            stop = min(first + line.stride, n_nodes)
            if row < len(line.arguments):
                _keep_arguments(line, cursor, first, stop, row)
            _force(line, cursor, first, stop, out, row * n_nodes)
            if has_more_pushes:
                _sum_pushes(line, tick, first, stop)
            x = tape[0, cursor + first]
            for node in range(first, stop, LANES):
                pushes = early * load(forcing, node) + late * load(forcing, width + node)
                if has_more_pushes:
                    pushes += load(line.pushes, node)
                from_zero = _scan(pushes, line.decay)
                store(tape, cursor + node + 1, from_zero + carried * x)
                x = lane(from_zero, LANES - 1) + lane(carried, LANES - 1) * x
            _record_phases(line, cursor, first, stop)
            first = stop
        if not np.isfinite(tape[0, cursor + n_nodes]):
            return row
        if line.converter.step == 0:
            copy_values(tape, cursor + 1, out, row * n_nodes, n_nodes)
        else:
            for node in range(0, n_nodes, LANES):
                store(line.pushes, node, convert(line.converter, load(tape, cursor + 1 + node)))
            copy_values(line.pushes, 0, out, row * n_nodes, n_nodes)
        # Only now does the state change, so a row that fails leaves no trace.
        for index in range(len(recent) - 1, n_inputs - 1, -1):
            recent[np.uint64(index)] = recent[np.uint64(index - n_inputs)]
        if not line.separated:
            cursor += n_nodes
        line.position[CURSOR], line.position[CLOCK] = cursor, line.position[CLOCK] + 1
    return len(rows)
