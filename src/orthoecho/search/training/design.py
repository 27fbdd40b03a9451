"""What is trained, as one vector; and what the hardware allows of it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.search.training.examples import Examples
from orthoecho.stages import DelayLine, nodes
from orthoecho.stages.integrators import automatic_oversampling

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Design:
    """The vector holds each tap's γ × mask, then the bias, and then the ``settings``.

    θ stands as its logarithm. The setting "gain" multiplies all the masks.
    """

    start: DelayLine
    examples: Examples
    settings: tuple[str, ...]
    drive_limit: float
    has_automatic_steps: bool

    @property
    def n_entries(self) -> int:
        """Of the masks and the bias."""
        return self.start.taps()[1].size + self.start.n_outputs

    def first(self) -> Floats:
        """The vector of the line that training starts from."""
        line = self.start
        values = {"beta": line.beta, "phi": line.phi, "theta": math.log(line.theta), "gain": 0.0}
        settings = [values[name] for name in self.settings]
        return np.concatenate([line.gamma * line.taps()[1].ravel(), line.bias, settings])

    def line(self, parameters: Floats) -> DelayLine:
        """With γ = 1, and no converters. A ``ValueError`` says that it cannot run."""
        start, count = self.start, self.n_entries
        values = dict(zip(self.settings, parameters[count:].tolist(), strict=True))
        *masks, bias = parameters[:count].reshape(-1, start.n_outputs)
        masks = math.exp(values.get("gain", 0)) * np.reshape(masks, (-1, *start.mask.shape))
        beta, phi = values.get("beta", start.beta), values.get("phi", start.phi)
        theta = math.exp(values["theta"]) if "theta" in values else start.theta
        steps = start.oversampling
        if self.has_automatic_steps:
            steps = automatic_oversampling(start.integrator, theta)
        return replace(
            start, mask=masks[0], delayed_masks=masks[1:], bias=bias, gamma=1.0, beta=beta, phi=phi,
            rest=nodes.rest_value(nodes.make_node(start.node, beta, phi, start.exponent)),
            theta=theta, oversampling=steps, delay_steps=start.delay_steps * steps // start.oversampling,
            input_converter=None, output_converter=None,
        )  # fmt: skip

    def allowed(self, parameters: Floats) -> Floats:
        return parameters
