"""The delay reservoir: one nonlinear node with delayed feedback."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from orthoecho.core.arrays import Data, Floats, Seed
from orthoecho.core.checks import check_choice, check_inputs, check_number, require_finite
from orthoecho.core.compiled.machine import Machine, assemble, run_in_blocks
from orthoecho.reservoir import nodes
from orthoecho.reservoir.base import MOST_NODES, Reservoir, State, rows_to_fade
from orthoecho.reservoir.delay_kernel import Noise, advance_line
from orthoecho.reservoir.delay_line import line_at_rest, read_state, write_state
from orthoecho.reservoir.integrators import INTEGRATORS, make_scheme
from orthoecho.reservoir.masks import MASKS

_MASK, _DELAYED_MASK, _BIAS, _NOISE = range(4)
_MOST_DELAY_STEPS = 10_000_000
_MOST_INPUT_DELAY = 100_000

# What "auto" stands for in each mode: the root mean square of γJ, and the bias amplitude.
_AUTOMATIC = {"continuous": (0.19, 0.2), "separated": (0.45, math.pi / 2)}
_CLASSIC = {
    "n_nodes": 50, "beta": 0.9, "gamma": 0.3, "phi": 2.0, "theta": 0.2, "delay_offset": 0,
    "oversampling": 2, "integrator": "euler", "mask": "binary", "bias": 0.0,
}  # fmt: skip


class DelayReservoir(Reservoir):
    """dx/dt = −x(t) + f(x(t − τ) + γ J(t) + bias), sampled at N instants θ apart for each row.

    J is the standardised input row times the mask. Time is in units of the node's response time.
    The defaults suit many tasks; ``classic`` gives the published settings.

    Parameters
    ----------
    n_nodes : int
        N, the number of virtual nodes.
    node : {"ikeda", "mackey_glass", "tanh"} or callable
        f(z) is β sin²(z + φ), β (z + φ) / (1 + |z + φ|^p), β tanh(z + φ), or β g(z + φ) for your
        function g of one float, which Numba compiles.
    beta : float
        β, the feedback gain.
    gamma : float or "auto"
        γ, the input gain. "auto" gives γJ a good size for any mask and number of inputs.
    phi : float or "auto"
        φ, the phase. "auto" rests the node on its steepest point, where β is the loop gain.
    exponent : float
        p, of the Mackey-Glass node.
    theta : float
        θ, the time between virtual nodes.
    delay_offset : float
        τ = (N + delay_offset) θ. It must be at least θ, and a whole number of steps.
    oversampling : int
        Integration steps for each θ.
    integrator : {"exponential", "euler", "heun", "rk4"}
        Of order 1, 1, 2 and 4. The exponential step is stable for any θ.
    mode : {"continuous", "separated"}
        Whether each row starts where the last one ended, or from rest.
    mask : {"graded", "uniform", "binary", "levels", "mls"} or array of shape (n_inputs, n_nodes)
        Uniform numbers under an envelope that grows along the line; uniform on [−1, 1]; ±1;
        ``mask_levels`` even levels from −1 to 1; a maximum-length sequence; or your own.
    mask_levels : int
        The number of levels of ``mask="levels"``.
    bias : float, "auto" or array of shape (n_nodes,)
        The amplitude of a uniform bias mask, or the bias of each node. γ does not scale it.
    input_delays : sequence of int
        Also feed in the rows this far back, each through its own mask: of the same kind, or
        uniform if the mask is your own.
    input_noise, state_noise : float
        Deviation of the Gaussian noise added to J and to x, once for each θ.
    input_bits, output_bits : int, optional
        Resolution of the converters that write J and read x. Each spans the training range.
    random_state : int, optional
        Seeds the masks and the noise.

    Attributes
    ----------
    mask_ : ndarray of shape (n_inputs, n_nodes)
    delayed_masks_ : ndarray of shape (n_delays, n_inputs, n_nodes)
    bias_ : ndarray of shape (n_nodes,)
    gamma_, phi_ : float
        The values in use.
    rest_ : float
        The fixed point from which runs start.
    mean_, deviation_ : ndarray of shape (n_inputs,)

    Examples
    --------
    >>> reservoir = DelayReservoir.classic(random_state=0)
    >>> reservoir.fit_transform([[0.1], [0.5], [0.3]]).shape
    (3, 50)
    >>> round(reservoir.rest_, 8)
    0.40560388
    """

    def __init__(
        self,
        n_nodes: int = 400,
        *,
        node: str | nodes.NodeFunction = "ikeda",
        beta: float = 0.85,
        gamma: float | str = "auto",
        phi: float | str = "auto",
        exponent: float = 1.0,
        theta: float = 1.0,
        delay_offset: float = 2,
        oversampling: int = 1,
        integrator: str = "exponential",
        mode: str = "continuous",
        mask: str | Data = "graded",
        mask_levels: int = 6,
        bias: float | str | Data = "auto",
        input_delays: Sequence[int] = (),
        input_noise: float = 0.0,
        state_noise: float = 0.0,
        input_bits: int | None = None,
        output_bits: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_nodes = n_nodes
        self.node = node
        self.beta = beta
        self.gamma = gamma
        self.phi = phi
        self.exponent = exponent
        self.theta = theta
        self.delay_offset = delay_offset
        self.oversampling = oversampling
        self.integrator = integrator
        self.mode = mode
        self.mask = mask
        self.mask_levels = mask_levels
        self.bias = bias
        self.input_delays = input_delays
        self.input_noise = input_noise
        self.state_noise = state_noise
        self.input_bits = input_bits
        self.output_bits = output_bits
        self.random_state = random_state

    @classmethod
    def classic(cls, **overrides: Any) -> Self:
        """The published settings, to be read out with ``RidgeReadout(alpha=0)``.

        50 Ikeda nodes with β = 0.9, γ = 0.3 and φ = 2; a ±1 mask and no bias; τ = Nθ and
        θ = 0.2; two Euler steps for each θ.
        """
        return cls(**(_CLASSIC | overrides))  # type: ignore[arg-type]

    def fixed_points(self) -> list[nodes.FixedPoint]:
        """Solve x = f(x), with no input or bias. It needs no fit.

        >>> [point.stable for point in DelayReservoir(beta=3.0, phi=0.0).fixed_points()]
        [True, False, False]
        """
        return nodes.fixed_points(self._node())

    def start(self, state: State | None = None, noise_stream: int = 0) -> Machine:
        deviations = float(self.settings_["input_noise"]), float(self.settings_["state_noise"])
        noises: list[Noise | None] = [None, None]
        if any(deviations):
            keys = self._rng(_NOISE, noise_stream).integers(2**63, size=2).tolist()
            noises = [*map(Noise, deviations, keys)]
        line = line_at_rest(self, *noises)
        if state is not None:
            write_state(line, state)
        return assemble(advance_line, line, self.n_states_)

    def state_of(self, machine: Machine) -> State:
        return read_state(machine.parts)

    def restore(self, machine: Machine, state: State) -> None:
        write_state(machine.parts, state)

    def masked_inputs(self, X: Data) -> Floats:
        """J at each node for each row, before any converter or noise."""
        standard = (check_inputs(self, X, reset=False) - self.mean_) * self.standardiser()[1]
        signal = standard @ self.mask_
        for delay, mask in zip(self.input_delays_, self.delayed_masks_, strict=True):
            signal[delay:] += standard[:-delay] @ mask
        return signal

    def drive_values(self, X: Data) -> Floats:
        """γJ + bias at each node for each row, before any converter or noise."""
        return self.gamma_ * self.masked_inputs(X) + self.bias_

    def settling_rows(self) -> int:
        return self.settling_rows_at(self._node(), self.rest_)

    def settling_rows_at(self, node: nodes.Node, rest: float) -> int:
        """``settling_rows`` for this line with another node."""
        if self.mode == "separated":
            return 0
        gain = abs(float(nodes.rest_slope(node, rest)))
        # Each lap takes the delay plus about one response time.
        lap_rows = (self.delay_steps_ / self.oversampling + 1 / self.theta) / self.n_nodes
        return rows_to_fade(gain, lap_rows) + max(self.input_delays_, default=0)

    def _node(self) -> nodes.Node:
        return nodes.checked_node(self.node, self.beta, self.phi, self.exponent)

    def _build(self, X: Floats) -> None:
        self._check_settings()
        self.n_states_ = int(self.n_nodes)
        self.delay_steps_ = self._count_delay_steps()
        node = self._node()
        self.phi_, self.rest_ = node.phi, nodes.rest_value(node)
        self._draw_masks()
        self.input_range_ = self.output_range_ = None
        if self.input_bits is not None:
            peaks = np.abs(np.array([X.min(axis=0), X.max(axis=0)]) - self.mean_).max(axis=0)
            masks = np.abs(self.mask_) + np.abs(self.delayed_masks_).sum(axis=0)
            self.input_range_ = np.array([-1, 1]) * ((peaks * self.standardiser()[1]) @ masks).max()
        if self.output_bits is not None:
            blocks = run_in_blocks(self.start(), X)
            extremes = np.array([(states.min(), states.max()) for _, states in blocks])
            self.output_range_ = np.array([extremes.min(), extremes.max()])

    def _check_settings(self) -> None:
        check_number("n_nodes", self.n_nodes, 1, MOST_NODES, whole=True)
        check_number("gamma", self.gamma, also=["auto"])
        check_number("theta", self.theta, 0, above=True)
        check_number("delay_offset", self.delay_offset)
        check_number("oversampling", self.oversampling, 1, 10_000, whole=True)
        check_choice("integrator", self.integrator, INTEGRATORS)
        check_choice("mode", self.mode, _AUTOMATIC)
        check_number("mask_levels", self.mask_levels, 2, 2**20, whole=True)
        for name in ("input_noise", "state_noise"):
            check_number(name, getattr(self, name), 0)
        for name in ("input_bits", "output_bits"):
            check_number(name, getattr(self, name), 1, 52, whole=True, also=[None])
        make_scheme(self.integrator, self.theta, self.oversampling)

    def _count_delay_steps(self) -> int:
        steps = (self.n_nodes + self.delay_offset) * self.oversampling
        if steps < self.oversampling:
            raise ValueError(
                f"delay_offset={self.delay_offset} makes the delay shorter than theta: "
                f"with {self.n_nodes} nodes it must be at least {1 - self.n_nodes}."
            )
        if max(steps, self.n_nodes * self.oversampling) > _MOST_DELAY_STEPS:
            raise ValueError(
                f"A row or a delay takes more than {_MOST_DELAY_STEPS:,} steps: "
                "lower n_nodes, delay_offset or oversampling."
            )
        if abs(steps - round(steps)) > 1e-6:
            raise ValueError(
                f"delay_offset={self.delay_offset} is not a whole number of steps: make it a "
                f"multiple of 1/{self.oversampling}, or change oversampling."
            )
        return round(steps)

    def _draw_masks(self) -> None:
        automatic_drive, automatic_bias = _AUTOMATIC[self.mode]
        shape = (self.n_features_in_, self.n_states_)
        is_drawn = isinstance(self.mask, str)
        if is_drawn:
            check_choice("mask", self.mask, MASKS)
        draw = MASKS[self.mask if is_drawn else "uniform"]
        self.mask_ = (
            draw(self._rng(_MASK), shape, self.mask_levels)
            if is_drawn
            else _given_array("mask", self.mask, shape, "(n_inputs, n_nodes)")
        )
        self.input_delays_ = self._delays()
        self.delayed_masks_ = np.array(
            [draw(self._rng(_DELAYED_MASK, d), shape, self.mask_levels) for d in self.input_delays_]
        ).reshape(-1, *shape)
        if np.ndim(self.bias) == 0:
            check_number("bias", self.bias, also=["auto"])
            amplitude = float(automatic_bias if self.bias == "auto" else self.bias)
            self.bias_ = amplitude * self._rng(_BIAS).uniform(-1, 1, self.n_states_)
        else:
            self.bias_ = _given_array("bias", self.bias, shape[1:], "(n_nodes,)")
        driving = np.array([self.mask_, *self.delayed_masks_])[:, self.deviation_ > 0]
        size = math.sqrt(np.square(driving).sum() / self.n_states_) or 1.0
        self.gamma_ = float(automatic_drive / size if self.gamma == "auto" else self.gamma)

    def _delays(self) -> tuple[int, ...]:
        delays = np.ravel(self.input_delays).tolist()
        for delay in delays:
            check_number("Each of input_delays", delay, 1, _MOST_INPUT_DELAY, whole=True)
        if delays and self.mode == "separated":
            raise ValueError(
                "input_delays would carry one row into the next: remove them in separated mode, "
                "and give the earlier values as columns instead."
            )
        return tuple(delays)


def _given_array(name: str, given: Data, shape: tuple[int, ...], meaning: str) -> Floats:
    array = np.array(given, dtype=np.float64, ndmin=len(shape))
    if array.shape != shape:
        raise ValueError(f"{name} has shape {np.shape(given)}, but needs {meaning} = {shape}.")
    return require_finite(array, name)
