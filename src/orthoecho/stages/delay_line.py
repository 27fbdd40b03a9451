"""The stage of a delay reservoir."""

from functools import cached_property
from typing import Annotated

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.checks import check_choice
from orthoecho.core.records import Holds, Record, require
from orthoecho.stages import nodes
from orthoecho.stages.base import Running, State
from orthoecho.stages.integrators import INTEGRATORS, Scheme, interval_map, make_scheme
from orthoecho.stages.reservoir import ReservoirStage, rows_to_fade
from orthoecho.stages.tape import running_line
from orthoecho.stages.user_nodes import UserNode

MOST_DELAY_STEPS = 10_000_000
MOST_INPUT_DELAY = 100_000
MOST_OVERSAMPLING = 10_000
MOST_BITS = 52


class Converter(Record):
    """Clips to a range, and rounds to the nearest of its 2^bits even levels, ties to even."""

    low: float
    high: float
    bits: Annotated[int, Holds(low=1, high=MOST_BITS)]

    @property
    def step(self) -> float:
        """The distance between levels. With none, values pass as they are."""
        return float(self.high - self.low) / (2**self.bits - 1)

    @property
    def noise(self) -> float:
        """The deviation of its rounding."""
        return self.step / 12**0.5

    def check(self) -> None:
        require(self.low <= self.high, "the range is reversed")


class DelayLine(ReservoirStage):
    """dx/dt = −x(t) + f(x(t − τ) + γ J(t) + bias), sampled at the end of each node's interval θ.

    J is the standardised row times ``mask``, plus the rows ``input_delays`` back times theirs.
    τ is ``delay_steps`` steps of θ / oversampling.
    """

    kind = "delay_line"
    mask: Annotated[Floats, Holds("inputs nodes")]
    input_delays: Annotated[Integers, Holds("delays", 1, MOST_INPUT_DELAY)]
    delayed_masks: Annotated[Floats, Holds("delays inputs nodes")]
    node: UserNode | str
    beta: float
    gamma: float
    phi: float
    exponent: Annotated[float, Holds(low=0)]
    rest: float
    theta: float
    integrator: str
    oversampling: Annotated[int, Holds(low=1, high=MOST_OVERSAMPLING)]
    delay_steps: Annotated[int, Holds(low=1, high=MOST_DELAY_STEPS)]
    separated: bool  # Whether each row starts from rest.
    input_converter: Converter | None
    output_converter: Converter | None
    input_noise: Annotated[float, Holds(low=0)]
    state_noise: Annotated[float, Holds(low=0)]
    seed: Annotated[int, Holds(low=0)]

    @property
    def has_memory(self) -> bool:
        return not self.separated

    @property
    def response(self) -> nodes.Node:
        """f."""
        return nodes.make_node(self.node, self.beta, self.phi, self.exponent)

    @cached_property
    def scheme(self) -> Scheme:
        """The coefficients of one step."""
        return make_scheme(self.integrator, self.theta, self.oversampling)

    @property
    def outlasts_row(self) -> bool:
        """Whether a row ends before any of it comes round."""
        return self.delay_steps >= self.n_outputs * self.oversampling

    @property
    def feeds_back_rest(self) -> bool:
        """Whether x(t − τ) is always at rest."""
        return self.separated and self.outlasts_row

    @property
    def history_shape(self) -> tuple[int, int]:
        """Of the state's line: the stages of all the steps in an interval, by the intervals."""
        if self.feeds_back_rest:
            return 1, self.n_outputs
        return self.oversampling * len(self.scheme.lead), -(-self.delay_steps // self.oversampling)

    def taps(self) -> tuple[Integers, Floats]:
        """The places of the driving values among the recent rows, newest first, and their masks."""
        firsts = np.append(0, self.input_delays) * self.n_inputs
        places = np.add.outer(firsts, np.arange(self.n_inputs)).ravel()
        return places, np.vstack([self.mask, *self.delayed_masks])

    def interval_map(self) -> tuple[float, Floats]:
        """x at an interval's end is ``decay · x + weights · f``, with f at each row of the line."""
        decay, weights = interval_map(self.scheme, self.oversampling)
        return decay, weights.sum(keepdims=True) if self.feeds_back_rest else weights

    def rest_states(self) -> list[State]:
        line = np.broadcast_to(self.rest, self.history_shape)
        recent = np.broadcast_to(0.0, (int(self.input_delays.max(initial=0)), self.n_inputs))
        return [{"x": self.rest, "line": line, "recent": recent, "clock": 0}]

    def compile(self, noise_stream: int) -> Running:
        return running_line(self, noise_stream)

    def masked_inputs(self, rows: Floats) -> Floats:
        """J at each node for each row, before any converter or noise."""
        standard = (rows - self.mean) * self.scaling()[1]
        signal = standard @ self.mask
        for delay, mask in zip(self.input_delays, self.delayed_masks, strict=True):
            signal[delay:] += standard[:-delay] @ mask
        return signal

    def peaks(self, rows: Floats) -> Floats:
        """Each input's largest size in some rows, once it is standardised."""
        extremes = np.array([rows.min(axis=0), rows.max(axis=0)])
        return np.abs(extremes - self.mean).max(axis=0) * self.scaling()[1]

    def converter_for(self, rows: Floats, bits: int) -> Converter:
        """An input converter that spans all that values like these rows' can make of J."""
        masks = np.abs(self.mask) + np.abs(self.delayed_masks).sum(axis=0)
        peak = float((self.peaks(rows) @ masks).max())
        return Converter(-peak, peak, bits)

    def settling_rows(self) -> int:
        """Estimate how many rows it takes to forget the starting state."""
        if self.separated:
            return 0
        gain = abs(nodes.rest_slope(self.response, self.rest))
        # Each lap takes the delay plus about one response time.
        lap_rows = (self.delay_steps / self.oversampling + 1 / self.theta) / self.n_outputs
        return rows_to_fade(gain, lap_rows) + int(self.input_delays.max(initial=0))

    def check(self) -> None:
        if isinstance(self.node, str):
            check_choice("node", self.node, nodes.NODES)
        check_choice("integrator", self.integrator, INTEGRATORS)
        require(self.theta > 0 and self.exponent > 0, "theta or the exponent is not positive")
        require(self.scheme and self.delay_steps >= self.oversampling, "the delay is under theta")
        require(self.n_outputs * self.oversampling <= MOST_DELAY_STEPS, "a row has too many steps")
        require(not (self.separated and len(self.input_delays)), "separated rows have delays")
