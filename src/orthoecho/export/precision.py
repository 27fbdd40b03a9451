"""Judge, without a compiler, whether a model survives single precision."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.machine import identity, run
from orthoecho.models.polynomial_regressor import PolynomialRegressor

# A float's rounding, allowing for what a feedback loop or a recurrence adds to it.
_ROUNDING = 6e-7
_N_PROBES = 400
# Rounding may reach this share of the model's own error, or else of the output's deviation.
_OF_OWN_ERROR, _OF_DEVIATION = 0.3, 1e-3
# Larger class scores all mean certainty.
_DECISIVE_SCORE = 10.0


def _probes(model: Any) -> Floats:
    """Random rows about where the training rows lay."""
    draws = np.random.default_rng(0).uniform(-1, 1, (_N_PROBES, model.n_features_in_))
    if hasattr(model, "reservoir_"):
        return model.reservoir_.mean_ + model.reservoir_.deviation_ * draws
    recurrences = model.series_.recurrences
    means = np.array([r.centre + r.scale * r.shifts[:1].sum() for r in recurrences])
    return means + draws * [r.scale * r.links[1:2].sum() for r in recurrences]


def _scores(model: Any, X: Floats) -> tuple[Floats, Floats]:
    """The linear scores of some rows, and the size of the rounding within them."""
    is_series = isinstance(model, PolynomialRegressor)
    weights = model.series_.weights if is_series else np.atleast_2d(model.readout_.coef_).T
    if not hasattr(model, "reservoir_"):
        features = model.series_.features(X)
        return features @ weights, _ROUNDING * np.sqrt(np.square(features) @ np.square(weights))
    reservoir = model.reservoir_
    states = reservoir.transform(X)
    noise = _ROUNDING * np.abs(states).max() * np.random.default_rng(1).normal(size=states.shape)

    def read_out(states: Floats) -> Floats:
        if getattr(model, "products_", None) is not None:
            states = run(model.products_.after(identity(reservoir.n_states_)), states)
        return np.tile(states, len(weights) // states.shape[1]) @ weights

    return read_out(states), read_out(states + noise) - read_out(states)


def _deviation(model: Any, scores: Floats) -> Floats:
    """The scores' deviation, as it is on real rows.

    Probes ignore how the inputs go together, and off the rows a polynomial can be vast.
    """
    if not isinstance(model, PolynomialRegressor):
        return scores.std(axis=0).clip(max=_DECISIVE_SCORE if is_classifier(model) else np.inf)
    # The sensitivity turns coordinates that are orthonormal on the training rows into weights.
    weights = np.column_stack([np.eye(len(model.series_.weights))[0], model.series_.weights])
    coordinates = np.linalg.lstsq(model.sensitivity_, weights)[0]
    on_rows = np.linalg.norm(coordinates[1:, 1:], axis=0) / abs(coordinates[0, 0])
    return np.minimum(scores.std(axis=0), on_rows)


def check_float_suffices(model: Any) -> None:
    """Raise if rounding the inputs and the arithmetic would move the scores too far."""
    X = _probes(model)
    scores, rounding = _scores(model, X)
    with np.errstate(over="ignore"):
        rounded = X.astype(np.float32).astype(np.float64)
    moved = _scores(model, rounded)[0] - scores if np.isfinite(rounded).all() else np.inf + scores
    errors = np.sqrt(np.mean(np.square(rounding) + np.square(moved), axis=0))
    deviation = _deviation(model, scores)
    own = getattr(model, "noise_", 0.0)
    if hasattr(getattr(model, "readout_", None), "validation_error_"):
        own = np.sqrt(min(model.readout_.validation_error_, 1.0)) * deviation
    allowed = np.maximum(_OF_OWN_ERROR * np.nan_to_num(own, posinf=0), _OF_DEVIATION * deviation)
    if np.any((errors > allowed) & (deviation > 0)):
        cure = "raise the readout's alpha" if hasattr(model, "reservoir_") else "lower the degree"
        if np.any(np.abs(moved).mean(axis=0) > allowed):
            cure = "subtract the inputs' offsets before fitting"
        share = np.max(errors / np.where(deviation > 0, deviation, np.inf))
        raise ValueError(
            f"In float, rounding would add errors of about {share:.2%} of the output's deviation: "
            f"export in double, or {cure}."
        )
