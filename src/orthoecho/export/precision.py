"""Judge, without a compiler, whether a model survives single precision."""

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.stages import (
    Affine,
    Branches,
    Classes,
    JointTerms,
    Polynomial,
    Pool,
    Stages,
    Transform,
)
from orthoecho.stages.base import walk
from orthoecho.stages.polynomial import ProductStage
from orthoecho.stages.reservoir import ReservoirStage
from orthoecho.store.findings.models import ModelFindings, PolynomialFindings
from orthoecho.store.findings.readouts import ReadoutFindings, RidgeFindings
from orthoecho.store.saved import Saved

# A float's rounding, allowing for what a feedback loop or a recurrence adds to it.
ROUNDING = 6e-7
_N_PROBES = 400
# Rounding may reach this share of the model's own error, or else of the output's deviation.
OF_OWN_ERROR, OF_DEVIATION = 0.3, 1e-3
# Larger class scores all mean certainty.
_DECISIVE_SCORE = 10.0


def check_float_suffices(model: Saved) -> None:
    """Raise if rounding the inputs and the arithmetic would move the scores too far."""
    stages, X = model.numeric_stages, _probes(model)
    scores = _scores(stages, X, 0.0)
    rounding = _scores(stages, X, ROUNDING) - scores
    with np.errstate(over="ignore"):
        rounded = X.astype(np.float32).astype(np.float64)
    moved = (
        _scores(stages, rounded, 0.0) - scores if np.isfinite(rounded).all() else np.inf + scores
    )
    errors = np.sqrt(np.mean(np.square(rounding) + np.square(moved), axis=0))
    deviation, own = _deviation_and_error(model, scores.std(axis=0))
    allowed = np.maximum(OF_OWN_ERROR * np.nan_to_num(own, posinf=0), OF_DEVIATION * deviation)
    if np.any((errors > allowed) & (deviation > 0)):
        is_polynomial = isinstance(stages[0], ProductStage | JointTerms | Transform)
        cure = "lower the degree" if is_polynomial else "raise the readout's alpha"
        if np.any(np.abs(moved).mean(axis=0) > allowed) and not isinstance(stages[0], Affine):
            cure = "subtract the inputs' offsets before fitting"
        share = np.max(errors / np.where(deviation > 0, deviation, np.inf))
        raise ValueError(
            f"In float, rounding would add errors of about {share:.2%} of the output's deviation: "
            f"export in double, or {cure}."
        )


def _probes(model: Saved) -> Floats:
    """Random rows about where the training rows lay."""
    first = next(stage for stage in walk(model.numeric_stages) if not stage.inner)
    draws = np.random.default_rng(0).uniform(-1, 1, (_N_PROBES, first.n_inputs))
    if isinstance(first, ReservoirStage | JointTerms):
        return first.mean + np.nan_to_num(first.deviation, posinf=0) * draws
    if isinstance(first, ProductStage):
        return _about_the_mean(first, draws)
    if isinstance(first, Transform) and isinstance(terms := model.numeric_stages[1], ProductStage):
        probes, means = _about_the_mean(terms, draws), _about_the_mean(terms, 0 * draws)
        for column, curve in first.curved().items():
            u = probes[:, column]
            if curve.function == "reciprocal":  # Keep to the data's side of the pole.
                u = np.maximum(u, means[:, column] / 10)
            probes[:, column] = curve.invert(u)
        return probes
    if isinstance(model.findings, ReadoutFindings) and model.findings.spread:
        return np.sqrt(3) * model.findings.spread.sizes * draws
    raise ValueError(
        f"The {model.estimator} has no record of how large its inputs are, so float cannot be "
        "judged: export in double, or fit it again by itself."
    )


def _about_the_mean(stage: ProductStage, draws: Floats) -> Floats:
    """Each input's mean, plus the draws times its deviation, as its polynomials have them."""
    means = np.array([r.centre + r.scale * r.shifts[:1].sum() for r in stage.recurrences])
    return means + draws * [r.scale * r.links[1:2].sum() for r in stage.recurrences]


def _scores(stages: Stages, rows: Floats, rounding: float) -> Floats:
    """The outputs before any link or inverse curve, with rounding of this relative size."""
    rng = np.random.default_rng(1)

    def blurred(values: Floats, size: Floats | float) -> Floats:
        return values + rounding * size * rng.normal(size=values.shape)

    def through(stages: Stages, rows: Floats) -> Floats:
        for stage in stages:
            match stage:
                case Branches():
                    rows = np.hstack([through(branch, rows) for branch in stage.branches])
                case Pool():
                    rows = np.tile(through(stage.stages, rows), max(stage.n_stretches, 1))
                case Transform(is_inverse=False):
                    is_curved = [not curve.is_identity for curve in stage.curves]
                    rows = blurred(rows := stage.apply(rows), rows * is_curved)
                case Transform():  # Adding the shift rounds too, which counts as for a usual score.
                    slopes = np.abs(stage.slopes(np.median(rows, axis=0, keepdims=True)))
                    rows = blurred(rows, [c.shift for c in stage.curves] / slopes.clip(1e-100))
                case Polynomial():
                    rows = blurred(terms := stage.features(rows), terms) @ stage.weights
                case ProductStage():
                    rows = blurred(terms := stage.start(0).apply(rows), terms)
                case JointTerms():  # Each polynomial is what is left of a cancellation.
                    rows = blurred(stage.apply(rows), 1 / stage.overlaps.diagonal().min())
                case ReservoirStage():
                    rows = blurred(states := stage.start(0).apply(rows), np.abs(states).max())
                case Affine():
                    rows = stage.apply(rows)
        return rows

    return through(stages, blurred(rows, rows) if isinstance(stages[0], Affine) else rows)


def _deviation_and_error(model: Saved, probed: Floats) -> tuple[Floats, Floats | float]:
    """The scores' deviation as it is on real rows, and the model's own error if that is known.

    Probes ignore how the inputs go together, and off the rows a model can be vast.
    """
    findings, last = model.findings, model.stages[-1]
    if isinstance(findings, ModelFindings):
        return _deviation_and_error(model.parts[-1], probed)
    if isinstance(findings, PolynomialFindings):
        return np.minimum(probed, findings.deviation), findings.noise
    deviation = probed.clip(max=_DECISIVE_SCORE if isinstance(last, Classes) else np.inf)
    if isinstance(findings, ReadoutFindings) and findings.spread:
        deviation = np.minimum(deviation, findings.spread.deviations)
    if isinstance(findings, RidgeFindings) and findings.validation_error is not None:
        return deviation, np.sqrt(min(findings.validation_error, 1.0)) * deviation
    return deviation, 0.0
