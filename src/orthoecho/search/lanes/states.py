"""The states of eight delay reservoirs at once, a block of rows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.blocks import spans
from orthoecho.core.compiled.jit import inline, kernel
from orthoecho.core.compiled.machine import advance
from orthoecho.core.compiled.vector import LANES, Vector, buffer, load, splat, store, with_lane
from orthoecho.stages import DelayLine
from orthoecho.stages.base import PREDICTION_NOISE
from orthoecho.stages.delay_line import Converter
from orthoecho.stages.kernels.delay import Levels, convert
from orthoecho.stages.kernels.step import delayed_value
from orthoecho.stages.nodes import Node, begin_response, finish_response, make_node
from orthoecho.stages.tape import room_for_arguments, running_line

# A step this long leaves nothing of x.
_FORGETTING_STEP = 1e3


def can_step_together(line: DelayLine) -> bool:
    """Whether ``_step_lanes`` gives this line's states.

    With a loop gain of 1 or more, rounding can grow. Only the reservoir's own kernel then gives the
    very states of a single fit.
    """
    return (
        abs(line.beta) < 1
        and line.response.has_unit_slope
        and len(line.scheme.lead) == 1
        and not line.separated
        and line.outlasts_row
    )


class Experiment:
    """What the points share: the rows, and a line whose β, γ and φ alone they change.

    The first ``n_fitted`` rows give the output converter its range, and have the noise of a fit.
    The others have that of a prediction.
    """

    def __init__(self, line: DelayLine, rows: Floats, n_fitted: int, bits: int | None) -> None:
        self.line, self.rows, self.n_fitted, self.output_bits = line, rows, n_fitted, bits
        longest = next(self.spans(0, len(rows))).stop
        self.block = buffer(longest, line.n_outputs * LANES).reshape(longest, -1, LANES)

    def spans(self, start: int, stop: int) -> Iterator[slice]:
        """Cut some rows into blocks."""
        return spans(start, stop, self.line.n_outputs * LANES)

    def noise_stream(self, row: int) -> int:
        """The stream from which a row's noise comes."""
        return 0 if row < self.n_fitted else PREDICTION_NOISE

    @cached_property
    def drive(self) -> tuple[Floats, Floats | None]:
        """J after its converter and its noise, and the noise on x, for each row and node.

        They are the arguments and the states of a line that neither responds nor remembers.
        """
        n_nodes = self.line.n_outputs
        idle = replace(
            self.line, beta=0.0, gamma=1.0, rest=0.0, bias=np.zeros(n_nodes), separated=True,
            integrator="frozen", theta=_FORGETTING_STEP, oversampling=1, delay_steps=n_nodes,
        )  # fmt: skip
        signal, noise = (
            room_for_arguments(idle, len(self.rows)),
            np.empty((len(self.rows), n_nodes)),
        )
        state = idle.rest_states()[0]
        for span in slice(0, self.n_fitted), slice(self.n_fitted, None):
            running = running_line(idle, self.noise_stream(span.start), signal[span])
            running.restore(state)
            assert running.machine is not None
            if advance(running.machine, self.rows[span], noise[span]) < len(noise[span]):
                signal[:] = np.nan
            state = running.state
        return signal[:, 0], noise if self.line.state_noise else None


class Bank:
    """Eight lines that step together, or eight that cannot. A lane that diverges holds NaN."""

    def __init__(self, experiment: Experiment, lines: Sequence[DelayLine]) -> None:
        kind = _Together if can_step_together(lines[0]) else _Apart
        self._experiment, self._stepper, self._levels = experiment, kind(experiment, lines), None
        if experiment.output_bits is not None:
            self._levels = self._converters(experiment.output_bits)
            self._stepper = kind(experiment, lines)

    def blocks(self, start: int, stop: int) -> Iterator[tuple[int, Floats]]:
        """Run on to ``stop``, and give each block's first row and states until the next is made."""
        for span in self._experiment.spans(start, stop):
            states = self._experiment.block[: span.stop - span.start]
            self._stepper.fill(span, states)
            if self._levels is not None:
                _convert_lanes(self._levels, states)
            yield span.start, states

    def _converters(self, bits: int) -> Floats:
        """Rows of each lane's lowest level, highest level and step."""
        blocks = self.blocks(0, self._experiment.n_fitted)
        ends = np.array([(states.min(axis=0), states.max(axis=0)) for _, states in blocks])
        ranges = zip(ends.min(axis=(0, 1, 2)), ends.max(axis=(0, 1, 2)), strict=True)
        converters = (Converter(low, high, int(bits)) for low, high in ranges)
        return np.array([(one.low, one.high, one.step) for one in converters]).T.copy()


class _Lanes(NamedTuple):
    """Eight lines in motion, whose step is x ← x + pull · (f − x)."""

    node: Node  # With β = 1 and φ = 0.
    settings: Floats  # Rows: each lane's β and γ.
    pull: float
    ahead: float | None  # None for 0, which spares compiling it.
    owners: Integers  # The node in whose interval each of a row's steps lies.
    phases: Floats  # φ + bias, at each step.
    ends: Floats  # 1 for the last step of an interval, and 0 for the others.
    ring: Floats  # x over a delay, both ends included.
    forcing: Floats


class _Together:
    def __init__(self, experiment: Experiment, lines: Sequence[DelayLine]) -> None:
        line, self._drive = experiment.line, experiment.drive
        owners, substeps = np.divmod(
            np.arange(line.n_outputs * line.oversampling), line.oversampling
        )
        self._lanes = _Lanes(
            node=make_node(line.node, 1, 0, line.exponent),
            settings=np.array([(one.beta, one.gamma) for one in lines]).T.copy(),
            pull=line.scheme.blend[0],
            ahead=line.scheme.ahead or None,
            owners=owners.astype(np.uint64),
            phases=buffer(len(owners), LANES),
            ends=(substeps == line.oversampling - 1).astype(np.float64),
            ring=buffer(line.delay_steps + 1, LANES),
            forcing=buffer(len(owners), LANES),
        )
        self._lanes.phases[:] = line.bias[owners, None] + [one.phi for one in lines]
        self._lanes.ring[:], self._oldest = [one.rest for one in lines], 0

    def fill(self, span: slice, states: Floats) -> None:
        signal, noise = self._drive
        noise = None if noise is None else noise[span]
        self._oldest = _step_lanes(self._lanes, self._oldest, signal[span], noise, states)


class _Apart:
    def __init__(self, experiment: Experiment, lines: Sequence[DelayLine]) -> None:
        self._experiment, self._lines = experiment, lines
        # A line that fills several lanes runs once.
        self._runs = {line: line.start(0) for line in dict.fromkeys(lines)}
        self._diverged: set[DelayLine] = set()
        self._places = np.array([list(self._runs).index(line) for line in lines])
        self._states = np.empty((len(self._runs), *experiment.block.shape[:2]))

    def fill(self, span: slice, states: Floats) -> None:
        experiment, rows = self._experiment, self._experiment.rows[span]
        for (line, running), own in zip(self._runs.items(), self._states, strict=True):
            if span.start == experiment.n_fitted and (line.input_noise or line.state_noise):
                state, running = running.state, line.start(experiment.noise_stream(span.start))
                running.restore(state)
                self._runs[line] = running
            assert running.machine is not None
            if line in self._diverged or advance(running.machine, rows, own) < len(rows):
                self._diverged.add(line)
                own[:] = np.nan
        _interleave(self._states.reshape(len(self._runs), -1), self._places, states)


@inline
def _add_noise(x: Vector, noise: Floats | None, row: int, node: int, share: float) -> Vector:
    if noise is None:
        return x
    return x + share * noise[row, node]


@kernel
def _step_lanes(
    lanes: _Lanes, oldest: int, signal: Floats, noise: Floats | None, out: Floats
) -> int:
    """Write the states for some rows of J, and return the new place of the ring's oldest value."""
    node, settings, pull, ahead, owners, phases, ends, ring, forcing = lanes
    gain, gamma = pull * load(settings, 0), load(settings, LANES)
    x, kept = load(ring, (oldest or ring.size) - LANES), 1.0 - pull
    for row in range(len(signal)):
        at, first = oldest, row * out.shape[1]
        for step in range(len(owners)):
            delayed, at = load(ring, at), at + LANES if at + LANES < ring.size else 0
            delayed = delayed_value(delayed, load(ring, at), ahead)
            z = delayed + (gamma * signal[row, owners[step]] + load(phases, step * LANES))
            store(forcing, step * LANES, begin_response(node, z))
        for step in range(len(owners)):
            x = kept * x + gain * finish_response(node, load(forcing, step * LANES))
            x = _add_noise(x, noise, row, owners[step], ends[step])
            store(ring, oldest, x)
            oldest = oldest + LANES if oldest + LANES < ring.size else 0
            store(out, (first + np.int64(owners[step])) * LANES, x)
    return oldest


@kernel
def _interleave(sources: Floats, places: Integers, out: Floats) -> None:
    """Fill each lane from the row of ``sources`` that ``places`` gives it."""
    for index in range(out.size // LANES):
        values = splat(0.0)
        for lane in range(LANES):
            values = with_lane(values, lane, sources[np.uint64(places[lane]), index])
        store(out, index * LANES, values)


@kernel
def _convert_lanes(levels: Floats, states: Floats) -> None:
    converter = Levels(load(levels, 0), load(levels, LANES), load(levels, 2 * LANES))
    for at in range(0, states.size, LANES):
        store(states, at, convert(converter, load(states, at)))
