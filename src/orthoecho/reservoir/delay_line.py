"""Lay a fitted ``DelayReservoir`` out for its kernel, and read its state back."""

from typing import TYPE_CHECKING

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.vector import LANES, buffer
from orthoecho.reservoir.base import State
from orthoecho.reservoir.delay_kernel import (
    CLOCK,
    CURSOR,
    TAPS_AT_ONCE,
    Converter,
    DelayLine,
    Drive,
    Noise,
)
from orthoecho.reservoir.integrators import interval_map, make_scheme
from orthoecho.reservoir.nodes import make_node

if TYPE_CHECKING:
    from orthoecho.reservoir.delay import DelayReservoir

# Spare columns on the tape, so that it seldom slides.
_SPARE_INTERVALS = 512


def _converter(bits: int | None, limits: Floats | None) -> Converter:
    if bits is None or limits is None:
        return Converter()
    low, high = map(float, limits)
    return Converter(low, high, (high - low) / (2**bits - 1))


def _drive(reservoir: "DelayReservoir", noise: Noise | None) -> Drive:
    n_inputs, n_nodes = reservoir.n_features_in_, reservoir.n_states_
    lags = np.array([0, *reservoir.input_delays_], dtype=np.int64)
    n_taps = len(lags) * n_inputs
    taps = np.zeros(n_taps + (1 - n_taps) % TAPS_AT_ONCE, dtype=np.int64)
    taps[:n_taps] = (np.abs(lags)[:, None] * n_inputs + np.arange(n_inputs)).ravel()
    masks, (bias, signal) = buffer(len(taps), n_nodes), buffer(2, n_nodes + LANES)
    masks[:n_taps, :n_nodes] = np.vstack([reservoir.mask_, *reservoir.delayed_masks_])
    bias[:n_nodes] = reservoir.bias_
    return Drive(
        scaling=reservoir.standardiser(),
        recent=np.zeros((lags.max() + 1) * n_inputs),
        taps=taps,
        masks=masks,
        bias=bias,
        signal=signal,
        gamma=float(reservoir.gamma_),
        converter=_converter(reservoir.settings_["input_bits"], reservoir.input_range_),
        noise=noise,
    )


def line_at_rest(
    reservoir: "DelayReservoir", input_noise: Noise | None, state_noise: Noise | None
) -> DelayLine:
    """Build the machine with the whole line at its rest value."""
    settings, n_nodes = reservoir.settings_, reservoir.n_states_
    oversampling, delay_steps = int(settings["oversampling"]), reservoir.delay_steps_
    scheme = make_scheme(settings["integrator"], settings["theta"], oversampling)
    decay, weights = interval_map(scheme, oversampling)
    separated = settings["mode"] == "separated"
    if separated and delay_steps >= n_nodes * oversampling:
        # The feedback is the rest value throughout, so one phase stands for them all.
        weights, oversampling, delay_steps = weights.sum(keepdims=True), 1, n_nodes

    lap = -(-delay_steps // oversampling)
    length = 2 * lap + n_nodes + _SPARE_INTERVALS
    n_stages = len(weights) // oversampling
    step, stage = np.divmod(np.arange(len(weights)), n_stages)
    intervals_back, delayed_step = np.divmod(step - delay_steps, oversampling)
    return DelayLine(
        n_nodes=n_nodes,
        node=make_node(settings["node"], settings["beta"], reservoir.phi_, settings["exponent"]),
        scheme=scheme,
        drive=_drive(reservoir, input_noise),
        noise=state_noise,
        converter=_converter(settings["output_bits"], reservoir.output_range_),
        separated=separated,
        lap=lap,
        stride=delay_steps // oversampling,
        decay=decay,
        weights=weights,
        reads=(delayed_step * n_stages + stage) * length + intervals_back,
        tape=np.full((len(weights) + 1, length), float(reservoir.rest_)),
        forcing=buffer(max(2, len(weights)), n_nodes + LANES),
        pushes=buffer(1, n_nodes + LANES),
        position=np.array([lap, 0], dtype=np.int64),
    )


def _earlier_inputs(line: DelayLine) -> Floats:
    return line.drive.recent.reshape(-1, line.drive.scaling.shape[1])[1:]


def read_state(line: DelayLine) -> State:
    """Copy out x, the last delay's worth of every phase, the recent inputs and the row count."""
    cursor = line.position[CURSOR]
    return {
        "x": float(line.tape[0, cursor]),
        "line": line.tape[:-1, cursor - line.lap : cursor].copy(),
        "recent": _earlier_inputs(line).copy(),
        "clock": int(line.position[CLOCK]),
    }


def write_state(line: DelayLine, state: State) -> None:
    """Put a machine in a state that ``read_state`` gave."""
    line.tape[:-1, : line.lap] = state["line"]
    line.tape[0, line.lap] = state["x"]
    _earlier_inputs(line)[:] = state["recent"]
    line.position[CURSOR], line.position[CLOCK] = line.lap, state["clock"]
