"""What is worth tuning in each kind of model, and over what range."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import optuna
from sklearn.base import BaseEstimator, clone

from orthoecho.estimator.parts import Composite
from orthoecho.forecast.forecaster import Forecaster
from orthoecho.models.polynomial_classifier import PolynomialClassifier
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.models.reservoir_classifier import ReservoirClassifier
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.reservoir.delay import DelayReservoir
from orthoecho.reservoir.echo_state import EchoStateReservoir
from orthoecho.reservoir.stack import ReservoirStack
from orthoecho.search.grid import Settings
from orthoecho.stages import nodes

_HARDWARE = "theta", "delay_offset", "oversampling", "integrator"
# The first trials: about the defaults, and a nearly linear ring with a long memory.
_STARTS = [
    {"beta": 0.85, "phase": 0.0, "theta": 1.0, "bias": 0.2, "mask": 0,
     "delay_offset": 3, "drive": 1.0},
    {"beta": 0.95, "phase": 0.0, "theta": 4.0, "bias": 0.03, "mask": 1,
     "delay_offset": 1, "drive": 0.1},
]  # fmt: skip


def first_trials() -> list[Settings]:
    """Good places to start, under each name that a delay reservoir may have in a model."""
    prefixes = "", "reservoir.", "model.", "model.reservoir."
    return [
        {prefix + name: value for prefix in prefixes for name, value in (start | more).items()}
        for more in (
            {"has_copy": 0, "n_components": 36, "recall": 2},
            {"has_copy": 1, "n_components": 24, "recall": 0},
        )
        for start in _STARTS
    ]


@dataclass(frozen=True)
class Chooser:
    """Asks a trial for values, under names that keep a model's parts apart."""

    trial: optuna.Trial
    n_inputs: int
    has_memory: bool
    prefix: str = ""

    def within(self, name: str, n_inputs: int | None = None) -> Self:
        """The chooser for a part."""
        return replace(self, n_inputs=n_inputs or self.n_inputs, prefix=f"{self.prefix}{name}.")

    def number(self, name: str, low: float, high: float, *, log: bool = False) -> float:
        """A number; a whole one if both ends are."""
        is_whole = isinstance(low, int) and isinstance(high, int)
        suggest: Callable[..., float] = (
            self.trial.suggest_int if is_whole else self.trial.suggest_float
        )
        return suggest(self.prefix + name, low, high, log=log)

    def one_of[Option](self, name: str, options: Sequence[Option]) -> Option:
        """One of some values."""
        place = self.trial.suggest_categorical(self.prefix + name, range(len(options)))
        return options[place]


def _delay(reservoir: DelayReservoir, choose: Chooser) -> Settings:
    beta = choose.number("beta", 0.2, 1.15) if choose.has_memory else reservoir.beta
    phase = choose.number("phase", -0.7, 0.7)
    settings: Settings = {"beta": beta, "phi": nodes.steepest_phase(reservoir.node, beta) + phase}
    # Whoever has set any of these is describing a set-up.
    given, defaults = reservoir.get_params(), DelayReservoir().get_params()
    is_built = any(given[name] != defaults[name] for name in _HARDWARE)
    if not is_built:
        settings["theta"] = choose.number("theta", 0.2, 4.0, log=True)
    if np.ndim(reservoir.bias) == 0:
        settings["bias"] = choose.number("bias", 0.01, math.pi / 2, log=True)
    if isinstance(reservoir.mask, str) and reservoir.mask in ("graded", "uniform"):
        settings["mask"] = choose.one_of("mask", ["graded", "uniform"])
    if choose.has_memory and reservoir.mode == "continuous" and not is_built:
        settings["delay_offset"] = choose.number("delay_offset", 1, 6)
        delay = choose.one_of("has_copy", [0, 1]) * choose.number("input_delay", 1, 16, log=True)
        if not len(reservoir.input_delays) and np.ndim(reservoir.mask) < 3:
            settings["input_delays"] = (delay,) if delay else ()
    # γ is searched about its automatic value, which allows for the mask and the inputs.
    probe = clone(reservoir).set_params(
        **settings, gamma="auto", input_bits=None, output_bits=None, random_state=0
    )
    usual = probe.fit(np.eye(2)[:, [0] * choose.n_inputs]).gamma_
    return settings | {"gamma": usual * choose.number("drive", 0.02, 8.0, log=True)}


def _echo_state(reservoir: EchoStateReservoir, choose: Chooser) -> Settings:
    return {
        "spectral_radius": choose.number("spectral_radius", 0.1, 1.4),
        "leak_rate": min(1.0, choose.number("leak_rate", 0.05, 1.5, log=True)),
        "input_scaling": choose.number("input_scaling", 0.005, 3.0, log=True),
        "bias": choose.number("bias", 0.01, 2.0, log=True),
    }


def _stack(stack: ReservoirStack, choose: Chooser) -> Settings:
    layers, n_inputs = [], choose.n_inputs
    for index, layer in enumerate(stack.layers):
        settings = suggest(layer, choose.within(str(index), n_inputs))
        layers.append(clone(layer).set_params(**settings))
        n_inputs = (
            layer.get_params().get("n_nodes", 1) if stack.arrangement == "series" else n_inputs
        )
    return {"layers": layers}


def _part(model: Composite, name: str, choose: Chooser) -> Settings:
    settings = suggest(model.part(name), choose.within(name))
    return {f"{name}__{key}": value for key, value in settings.items()}


def _reservoir_regressor(model: ReservoirRegressor, choose: Chooser) -> Settings:
    settings = _part(model, "reservoir", choose)
    if model.degree != 1 and model.n_components == "auto":
        settings["n_components"] = choose.number("n_components", 6, 44)
        settings["recall"] = choose.one_of("recall", [0.0, 0.35, 0.7, 1.0])
    return settings


def _polynomial(model: PolynomialRegressor | PolynomialClassifier, choose: Chooser) -> Settings:
    return {
        "family": choose.one_of("family", ["auto", "legendre", "data"]),
        "degree": choose.one_of("degree", ["auto", 1, 2, 3, 4, 6]),
    }


_SPACES: dict[type, Callable[[Any, Chooser], Settings]] = {
    DelayReservoir: _delay,
    EchoStateReservoir: _echo_state,
    ReservoirStack: _stack,
    ReservoirRegressor: _reservoir_regressor,
    ReservoirClassifier: lambda model, choose: _part(model, "reservoir", choose),
    PolynomialRegressor: _polynomial,
    PolynomialClassifier: _polynomial,
    Forecaster: lambda model, choose: _part(model, "model", choose),
}


def suggest(model: BaseEstimator, choose: Chooser) -> Settings:
    """One trial's settings for a model."""
    for kind, space in _SPACES.items():
        if isinstance(model, kind):
            return space(model, choose)
    raise ValueError(f"There is no built-in search space for a {type(model).__name__}: give one.")
