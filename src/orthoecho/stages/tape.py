"""Lay a delay line out for its kernel, and read its state back."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.machine import assemble
from orthoecho.core.compiled.vector import LANES, buffer
from orthoecho.stages.base import Running, State
from orthoecho.stages.kernels.delay import (
    CLOCK,
    CURSOR,
    TAPS_AT_ONCE,
    Drive,
    Levels,
    Line,
    Noise,
    advance_line,
)

if TYPE_CHECKING:
    from orthoecho.stages.delay_line import Converter, DelayLine

# Spare columns on the tape, so that it seldom slides.
_SPARE_INTERVALS = 512
# The seed's lower streams draw the masks and the bias.
_NOISE_STREAM = 3


def running_line(stage: DelayLine, noise_stream: int, arguments: Floats | None = None) -> Running:
    """Build the machine with the whole line at its rest value.

    Each call fills ``arguments``, which ``room_for_arguments`` makes, with those of f.
    """
    input_noise, state_noise = _noises(stage, noise_stream)
    n_nodes, (n_phases, lap) = stage.n_outputs, stage.history_shape
    # Where the feedback is the rest value throughout, one phase stands for them all.
    oversampling, delay_steps = (
        (1, n_nodes) if stage.feeds_back_rest else (stage.oversampling, stage.delay_steps)
    )
    length, n_stages = 2 * lap + n_nodes + _SPARE_INTERVALS, n_phases // oversampling
    step, substep = np.divmod(np.arange(n_phases), n_stages)
    intervals_back, delayed_step = np.divmod(
        [step - delay_steps, step + 1 - delay_steps], oversampling
    )
    decay, weights = stage.interval_map()
    line = Line(
        n_nodes=n_nodes,
        node=stage.response,
        scheme=stage.scheme,
        drive=_drive(stage, input_noise),
        noise=state_noise,
        converter=_levels(stage.output_converter),
        separated=stage.separated,
        lap=lap,
        stride=delay_steps // oversampling,
        decay=decay,
        weights=weights,
        reads=(delayed_step * n_stages + substep) * length + intervals_back,
        tape=np.full((n_phases + 1, length), stage.rest),
        forcing=buffer(max(2, n_phases), n_nodes + LANES),
        pushes=buffer(1, n_nodes + LANES),
        arguments=room_for_arguments(stage, 0) if arguments is None else arguments,
        position=np.array([lap, 0], dtype=np.int64),
    )
    return Running.of(assemble(advance_line, line, n_nodes), (_Tape(line),))


def room_for_arguments(stage: DelayLine, n_rows: int) -> Floats:
    """An array of shape (n_rows, n_phases, n_nodes and some spare)."""
    return np.zeros((n_rows, stage.history_shape[0], stage.n_outputs + LANES))


def _noises(stage: DelayLine, noise_stream: int) -> list[Noise | None]:
    deviations = stage.input_noise, stage.state_noise
    if not any(deviations):
        return [None, None]
    rng = np.random.default_rng([_NOISE_STREAM, noise_stream, stage.seed])
    return [*map(Noise, deviations, rng.integers(2**63, size=2).tolist(), strict=True)]


def _levels(converter: Converter | None) -> Levels:
    return Levels(converter.low, converter.high, converter.step) if converter else Levels()


def _drive(stage: DelayLine, noise: Noise | None) -> Drive:
    places, tap_masks = stage.taps()
    n_taps, n_nodes = tap_masks.shape
    taps = np.zeros(n_taps + (1 - n_taps) % TAPS_AT_ONCE, dtype=np.int64)
    taps[:n_taps] = places
    masks, (bias, signal) = buffer(len(taps), n_nodes), buffer(2, n_nodes + LANES)
    masks[:n_taps, :n_nodes] = tap_masks
    bias[:n_nodes] = stage.bias
    return Drive(
        scaling=stage.scaling(),
        recent=np.zeros(places.max() + 1),
        taps=taps,
        masks=masks,
        bias=bias,
        signal=signal,
        gamma=float(stage.gamma),
        converter=_levels(stage.input_converter),
        noise=noise,
    )


class _Tape(NamedTuple):
    """The state is x, the last delay of every phase, the recent inputs and the row count."""

    line: Line

    def read(self) -> State:
        line, cursor = self.line, self.line.position[CURSOR]
        return {
            "x": float(line.tape[0, cursor]),
            "line": line.tape[:-1, cursor - line.lap : cursor].copy(),
            "recent": self._earlier_inputs().copy(),
            "clock": int(line.position[CLOCK]),
        }

    def write(self, state: State) -> None:
        line = self.line
        line.tape[:-1, : line.lap] = state["line"]
        line.tape[0, line.lap] = state["x"]
        self._earlier_inputs()[:] = state["recent"]
        line.position[CURSOR], line.position[CLOCK] = line.lap, state["clock"]

    def _earlier_inputs(self) -> Floats:
        drive = self.line.drive
        return drive.recent.reshape(-1, drive.scaling.shape[1])[1:]
