"""What is trained, as one vector; and what the hardware allows of it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.search.training.examples import Examples
from orthoecho.stages import DelayLine, nodes

_ROWS_AT_ONCE = 2048
# The outermost level is tried at these shares of the largest entry.
_SPANS = np.linspace(0.05, 1, 96)[::-1]


@dataclass(frozen=True)
class Design:
    """The vector holds each tap's γ × mask, then the bias, and then the ``settings``.

    θ stands as its logarithm, and so does "gain", which multiplies all the masks.
    """

    start: DelayLine
    examples: Examples
    settings: tuple[str, ...] = ()
    drive_limit: float = math.inf
    levels: int | None = None
    mask_peak: float = 1.0  # The masks keep this largest entry, and γ takes up the rest.

    @cached_property
    def n_mask_entries(self) -> int:
        """Of all the taps."""
        return self.start.taps()[1].size

    @property
    def n_entries(self) -> int:
        """Of the masks and the bias."""
        return self.n_mask_entries + self.start.n_outputs

    def first(self) -> Floats:
        """The vector of the line that training starts from."""
        line = self.start
        values = {"beta": line.beta, "phi": line.phi, "theta": math.log(line.theta), "gain": 0.0}
        settings = [values[name] for name in self.settings]
        return np.concatenate([line.gamma * line.taps()[1].ravel(), line.bias, settings])

    def line(self, parameters: Floats) -> DelayLine:
        """The line that is simulated. Its converters give way to noise, which has a slope."""
        start, values = self.start, self._values(parameters)
        masks, bias = self._masks_and_bias(parameters)
        gamma = float(np.abs(masks).max() / self.mask_peak) or start.gamma
        masks = masks.reshape(-1, *start.mask.shape) / (gamma or 1)
        node = nodes.make_node(
            start.node, values.get("beta", start.beta), values.get("phi", start.phi), start.exponent
        )
        line = replace(
            start, mask=masks[0], delayed_masks=masks[1:], bias=bias, gamma=gamma,
            beta=node.beta, phi=node.phi, rest=nodes.rest_value(node),
            theta=math.exp(values["theta"]) if "theta" in values else start.theta,
            input_converter=None, output_converter=None,
        )  # fmt: skip
        if start.input_converter is None:
            return line
        converter = line.converter_for(self.examples.extremes, start.input_converter.bits)
        return replace(line, input_noise=math.hypot(line.input_noise, converter.noise))

    @cached_property
    def ceilings(self) -> Floats:
        """Of the parameters. θ may not buy its gains with the errors of a longer step."""
        step, is_exponential = self.start.theta / self.start.oversampling, self.start.scheme.ahead
        longest = max(step, 1.0) if is_exponential else min(2 * step, max(step, 1.0))
        most = {"theta": math.log(longest * self.start.oversampling)}
        others = [most.get(name, np.inf) for name in self.settings]
        return np.append(np.full(self.n_entries, np.inf), others)

    def allowed(self, parameters: Floats) -> Floats:
        """Nearby parameters that are under their ceilings, and keep the drive within its limit."""
        parameters, limit = np.minimum(parameters, self.ceilings), self.drive_limit
        masks, bias = self._masks_and_bias(parameters)
        peaks = np.resize(self.start.peaks(self.examples.extremes), len(masks))
        if (peaks @ np.abs(masks) + np.abs(bias)).max() <= limit:
            return parameters
        low, high = self.swings(masks)
        shares = 2 * limit / np.maximum(high - low, 2 * limit)
        shares = np.full_like(shares, shares.min()) if self.levels else shares
        parameters[: masks.size] *= np.resize(shares, masks.size)
        parameters[masks.size : self.n_entries] = bias.clip(
            -limit - shares * low, limit - shares * high
        )
        return parameters

    def swings(self, masks: Floats) -> Floats:
        """The least and the most that these masks of the taps give each node, over the rows."""
        pieces = self.examples.pieces(_ROWS_AT_ONCE)
        signals = (self.examples.inputs(self.start, piece)[:, :-1] @ masks for piece in pieces)
        ends = np.array([(signal.min(axis=0), signal.max(axis=0)) for signal in signals])
        return np.array([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])

    def rounded(self, parameters: Floats) -> Floats:
        """With the masks on the even levels that are nearest to them, if there are to be any."""
        entries = parameters[: self.n_mask_entries]
        if not self.levels or not entries.any():
            return parameters
        spans, gaps = np.abs(entries).max() * _SPANS[:, None], self.levels - 1
        units = np.rint((entries / spans + 1) * gaps / 2).clip(0, gaps) * 2 / gaps - 1
        units = units[np.square(units * spans - entries).sum(axis=1).argmin()]
        return np.append(units * (units @ entries) / (units @ units), parameters[len(entries) :])

    def _values(self, parameters: Floats) -> dict[str, float]:
        return dict(zip(self.settings, parameters[self.n_entries :].tolist(), strict=True))

    def _masks_and_bias(self, parameters: Floats) -> tuple[Floats, Floats]:
        rows = parameters[: self.n_entries].reshape(-1, self.start.n_outputs)
        return rows[:-1] * math.exp(self._values(parameters).get("gain", 0)), rows[-1]
