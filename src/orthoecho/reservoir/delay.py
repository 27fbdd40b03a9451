"""The delay reservoir: one nonlinear node with delayed feedback."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from orthoecho.core.arrays import Data, Floats, Integers, Seed
from orthoecho.core.blocks import column_scaling
from orthoecho.core.checks import check_choice, check_number, require_finite
from orthoecho.estimator.base import StageField
from orthoecho.reservoir.base import Reservoir, random_stream
from orthoecho.reservoir.masks import MASKS
from orthoecho.stages import Stages, nodes
from orthoecho.stages.delay_line import (
    MOST_BITS,
    MOST_DELAY_STEPS,
    MOST_INPUT_DELAY,
    MOST_OVERSAMPLING,
    Converter,
    DelayLine,
)
from orthoecho.stages.integrators import INTEGRATORS, automatic_oversampling, make_scheme
from orthoecho.stages.reservoir import MOST_NODES
from orthoecho.stages.user_nodes import NodeFunction
from orthoecho.store.findings.expansions import DelayFindings

_MASK, _DELAYED_MASK, _BIAS = range(3)

# What "auto" stands for in each mode: the root mean square of γJ, and the bias amplitude.
_AUTOMATIC = {"continuous": (0.19, 0.2), "separated": (0.45, math.pi / 2)}
_CLASSIC = {
    "n_nodes": 50, "beta": 0.9, "gamma": 0.3, "phi": 2.0, "theta": 0.2, "delay_offset": 0,
    "oversampling": 2, "integrator": "euler", "mask": "binary", "bias": 0.0,
}  # fmt: skip


class DelayReservoir(Reservoir[DelayFindings]):
    """dx/dt = −x(t) + f(x(t − τ) + γ J(t) + bias), sampled at N instants θ apart for each row.

    J is the standardised input row times the mask. Time is in units of the node's response time.
    The defaults suit many tasks; ``classic`` gives the published settings.

    Parameters
    ----------
    n_nodes : int
        N, the number of virtual nodes.
    node : {"ikeda", "mackey_glass", "tanh"} or callable
        f(z) is β sin²(z + φ), β (z + φ) / (1 + |z + φ|^p), β tanh(z + φ), or β g(z + φ) for your
        function g of one float, which Numba compiles with its constants as they are at the fit.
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
    oversampling : int or "auto"
        Integration steps for each θ. "auto" takes an exponential step for each response time, up
        to 16, and one step of any other integrator.
    integrator : {"exponential", "euler", "heun", "rk4", "frozen"}
        Of order 2, 1, 2, 4 and 1. The exponential step solves the equation at any θ. The frozen
        one holds f at its value at the step's start, which lengthens the delay by up to a step.
    mode : {"continuous", "separated"}
        Whether each row starts where the last one ended, or from rest.
    mask : {"graded", "uniform", "binary", "levels", "mls"} or array of shape (n_inputs, n_nodes)
        Uniform numbers under an envelope that grows along the line; uniform on [−1, 1]; ±1;
        ``mask_levels`` even levels from −1 to 1; a maximum-length sequence; or your own. With
        a first axis of length 1 + n_delays, yours holds the delayed inputs' masks too.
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

    References
    ----------
    Appeltant and others (2011), "Information processing using a single dynamical node as complex
    system", Nature Communications 2, 468.

    Morán Costoya (2016), Universitat de les Illes Balears: the classic settings and the heartbeat
    protocol.

    Examples
    --------
    >>> reservoir = DelayReservoir.classic(random_state=0)
    >>> reservoir.fit_transform([[0.1], [0.5], [0.3]]).shape
    (3, 50)
    >>> round(reservoir.rest_, 8)
    0.40560388
    """

    schema = DelayFindings
    mask_, delayed_masks_, bias_ = StageField[Floats](), StageField[Floats](), StageField[Floats]()
    mean_, deviation_ = StageField[Floats](), StageField[Floats]()
    gamma_, phi_, rest_ = StageField[float](), StageField[float](), StageField[float]()

    def __init__(
        self,
        n_nodes: int = 400,
        *,
        node: str | NodeFunction = "ikeda",
        beta: float = 0.85,
        gamma: float | str = "auto",
        phi: float | str = "auto",
        exponent: float = 1.0,
        theta: float = 1.0,
        delay_offset: float = 3,
        oversampling: int | str = "auto",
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

        Parameters
        ----------
        **overrides
            Settings to change.

        Returns
        -------
        DelayReservoir
        """
        return cls(**(_CLASSIC | overrides))  # type: ignore[arg-type]

    def fixed_points(self) -> list[nodes.FixedPoint]:
        """Solve x = f(x), with no input or bias. It needs no fit.

        Returns
        -------
        list of FixedPoint
            Each with its ``value``, its ``slope`` and whether it is ``stable``, in rising order.

        Examples
        --------
        >>> [point.stable for point in DelayReservoir(beta=3.0, phi=0.0).fixed_points()]
        [True, False, False]
        """
        kind = nodes.checked_kind(self.node)
        return nodes.fixed_points(nodes.checked_node(kind, self.beta, self.phi, self.exponent))

    def masked_inputs(self, X: Data) -> Floats:
        """J, before any converter or noise.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_inputs)

        Returns
        -------
        ndarray of shape (n_rows, n_nodes)
        """
        rows = self.encode(X)
        return self._stage.masked_inputs(rows)

    def drive_values(self, X: Data) -> Floats:
        """γJ + bias, before any converter or noise.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_inputs)

        Returns
        -------
        ndarray of shape (n_rows, n_nodes)
        """
        return self.masked_inputs(X) * self.gamma_ + self.bias_

    @property
    def line_(self) -> DelayLine:
        """Its stage."""
        return self._stage

    def remembers(self) -> bool:
        return self.mode != "separated"

    def for_independent_rows(self) -> Self:
        return self.set_params(mode="separated")

    def settling_rows(self) -> int:
        return self._stage.settling_rows()

    def _numeric_stages(self) -> Stages:
        return (self._stage,)

    def _findings(self) -> DelayFindings:
        return DelayFindings()

    def _adopt(self, stages: Stages, findings: DelayFindings, parts: Sequence[object]) -> None:
        assert isinstance(stages[0], DelayLine)
        self._stage = stages[0]

    def _build(self, X: Floats, weights: Floats | None, seed: int) -> None:
        self._check_settings()
        delay_steps, kind = self._count_delay_steps(), nodes.checked_kind(self.node)
        node = nodes.checked_node(kind, self.beta, self.phi, self.exponent)
        mean, deviation = column_scaling(X, weights)
        delays = self._delays()
        masks = self._masks(seed, X.shape[1], delays)
        size = math.sqrt(np.square(masks[:, deviation > 0]).sum() / self.n_nodes) or 1.0
        line = DelayLine(
            mean=mean,
            deviation=deviation,
            bias=self._bias(seed),
            mask=masks[0],
            input_delays=delays,
            delayed_masks=masks[1:],
            node=kind,
            beta=node.beta,
            gamma=float(_AUTOMATIC[self.mode][0] / size if self.gamma == "auto" else self.gamma),
            phi=node.phi,
            exponent=float(self.exponent),
            rest=nodes.rest_value(node),
            theta=float(self.theta),
            integrator=self.integrator,
            oversampling=self._oversampling(),
            delay_steps=delay_steps,
            separated=self.mode == "separated",
            input_converter=None,
            output_converter=None,
            input_noise=float(self.input_noise),
            state_noise=float(self.state_noise),
            seed=seed,
        )
        self._stage = self._with_converters(line, X)

    def _with_converters(self, line: DelayLine, X: Floats) -> DelayLine:
        """Each spans what the training rows can give it."""
        if self.input_bits is not None:
            line = replace(line, input_converter=line.converter_for(X, int(self.input_bits)))
        if self.output_bits is not None:
            ends = np.array([(states.min(), states.max()) for _, states in line.start(0).blocks(X)])
            converter = Converter(float(ends.min()), float(ends.max()), int(self.output_bits))
            line = replace(line, output_converter=converter)
        return line

    def _check_settings(self) -> None:
        check_number("n_nodes", self.n_nodes, 1, MOST_NODES, whole=True)
        check_number("gamma", self.gamma, also=["auto"])
        check_number("theta", self.theta, 0, above=True)
        check_number("delay_offset", self.delay_offset)
        check_number(
            "oversampling", self.oversampling, 1, MOST_OVERSAMPLING, whole=True, also=["auto"]
        )
        check_choice("integrator", self.integrator, INTEGRATORS)
        check_choice("mode", self.mode, _AUTOMATIC)
        check_number("mask_levels", self.mask_levels, 2, 2**20, whole=True)
        for name in ("input_noise", "state_noise"):
            check_number(name, getattr(self, name), 0)
        for name in ("input_bits", "output_bits"):
            check_number(name, getattr(self, name), 1, MOST_BITS, whole=True, also=[None])
        make_scheme(self.integrator, self.theta, self._oversampling())

    def _oversampling(self) -> int:
        if isinstance(self.oversampling, str):
            return automatic_oversampling(self.integrator, self.theta)
        return int(self.oversampling)

    def _count_delay_steps(self) -> int:
        oversampling = self._oversampling()
        steps = (self.n_nodes + self.delay_offset) * oversampling
        if steps < oversampling:
            raise ValueError(
                f"delay_offset={self.delay_offset} makes the delay shorter than theta: "
                f"with {self.n_nodes} nodes it must be at least {1 - self.n_nodes}."
            )
        if max(steps, self.n_nodes * oversampling) > MOST_DELAY_STEPS:
            raise ValueError(
                f"A row or a delay takes more than {MOST_DELAY_STEPS:,} steps: "
                "lower n_nodes, delay_offset or oversampling."
            )
        if abs(steps - round(steps)) > 1e-6:
            raise ValueError(
                f"delay_offset={self.delay_offset} is not a whole number of steps: make it a "
                f"multiple of 1/{oversampling}, or change oversampling."
            )
        return round(steps)

    def _masks(self, seed: int, n_inputs: int, delays: Integers) -> Floats:
        """The mask, and then each delayed input's."""
        shape, is_drawn = (n_inputs, int(self.n_nodes)), isinstance(self.mask, str)
        if np.ndim(self.mask) == 3:
            meaning = "(1 + n_delays, n_inputs, n_nodes)"
            return _given_array("mask", self.mask, (1 + len(delays), *shape), meaning)
        if is_drawn:
            check_choice("mask", self.mask, MASKS)
        draw = MASKS[self.mask if is_drawn else "uniform"]
        first = (
            draw(random_stream(seed, _MASK), shape, self.mask_levels)
            if is_drawn
            else _given_array("mask", self.mask, shape, "(n_inputs, n_nodes)")
        )
        streams = (random_stream(seed, _DELAYED_MASK, delay) for delay in delays.tolist())
        return np.array([first, *(draw(rng, shape, self.mask_levels) for rng in streams)])

    def _bias(self, seed: int) -> Floats:
        if np.ndim(self.bias) > 0:
            return _given_array("bias", self.bias, (int(self.n_nodes),), "(n_nodes,)")
        check_number("bias", self.bias, also=["auto"])
        amplitude = float(_AUTOMATIC[self.mode][1] if self.bias == "auto" else self.bias)
        return amplitude * random_stream(seed, _BIAS).uniform(-1, 1, self.n_nodes)

    def _delays(self) -> Integers:
        delays = np.ravel(self.input_delays).tolist()
        for delay in delays:
            check_number("Each of input_delays", delay, 1, MOST_INPUT_DELAY, whole=True)
        if delays and self.mode == "separated":
            raise ValueError(
                "input_delays would carry one row into the next: remove them in separated mode, "
                "and give the earlier values as columns instead."
            )
        return np.array(delays, dtype=np.int64)


def _given_array(name: str, given: Data, shape: tuple[int, ...], meaning: str) -> Floats:
    array = np.array(given, dtype=np.float64, ndmin=len(shape))
    if array.shape != shape:
        raise ValueError(f"{name} has shape {np.shape(given)}, but needs {meaning} = {shape}.")
    return require_finite(array, name)
