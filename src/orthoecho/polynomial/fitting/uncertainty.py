"""Learn, from the rows left out, what a polynomial's intervals need."""

from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Block, column_scaling
from orthoecho.polynomial import marginals
from orthoecho.polynomial.families import classical
from orthoecho.polynomial.fitting import shrinking
from orthoecho.polynomial.fitting.responses import FEW_OUTPUTS
from orthoecho.polynomial.fitting.selecting import Path
from orthoecho.polynomial.fitting.shrinking import Belief
from orthoecho.polynomial.fitting.space import Space
from orthoecho.polynomial.fitting.validation import Candidate
from orthoecho.polynomial.reading.intervals import ranks
from orthoecho.solvers.evidence import inverse_factor
from orthoecho.stages import Polynomial
from orthoecho.stages.kernels.polynomial import expand
from orthoecho.store.findings.models import LocalNoise

# The uncertainty of so many weights is kept. The rest's counts as noise.
_LEADING = 100
_KNOTS, _QUANTILES = 17, 201
_NOISE_DEGREE, _NOISE_TERMS, _NOISE_ROUNDS = 6, 50, 4
_FEWEST_FOR_LOCAL_NOISE = 20
# Errors below this share of the typical one are all alike to the logarithm.
_SMALL, _LARGEST_RATIO = 0.2, 8.0
_UNLIKE = 2.0


class Uncertainty(NamedTuple):
    """The fields of ``PolynomialFindings`` with these names."""

    noise: Floats
    freedom: float
    sensitivity: Floats
    most_leverage: float
    local_noise: tuple[LocalNoise, ...]


def uncertainty_of(candidate: Candidate, total_weight: float) -> tuple[Uncertainty, Path]:
    """``total_weight`` is that of all the rows. The path comes of the same factorisation."""
    (terms, weights, left_out, path), rows = candidate.fitted, candidate.rows
    inputs, targets = candidate.inputs.apply(rows.features), candidate.values + left_out
    masses = np.ones(len(inputs)) if rows.weights is None else rows.weights
    leading = expand(candidate.space.recurrences, terms[:_LEADING], inputs)
    deviation = column_scaling(targets, rows.weights)[1]
    scales = np.where(deviation > 0, deviation, np.inf)
    error = np.average(np.square(left_out / scales), axis=0, weights=masses).mean()

    # Each weight's own size stands for its prior.
    sizes = np.square(weights / scales).mean(axis=1)
    gram = leading.T * (masses * total_weight / masses.sum()) @ leading
    ratios = np.append(np.inf, sizes[1:_LEADING] / max(error, 1e-300))
    roots = np.sqrt(np.minimum(ratios, 1e12 / (gram.diagonal() + total_weight)))
    sensitivity = (inverse_factor(gram * roots * roots[:, None]) * roots).T
    whitened = leading @ sensitivity
    leverages = np.square(whitened).sum(axis=1)
    spare = (1 - masses * leverages).clip(1e-9)
    shrink = np.sqrt(1 + leverages / spare)[:, None]

    freedom = total_weight - (masses * leverages).sum() * total_weight / masses.sum()
    noise = _root_mean_square(left_out / shrink, masses)
    local: tuple[LocalNoise, ...] = ()
    if freedom < 0.5:
        noise = np.full(len(noise), np.inf)
    elif len(noise) <= FEW_OUTPUTS and len(inputs) >= _FEWEST_FOR_LOCAL_NOISE and noise.all():
        curved = candidate.responses._replace(curves=candidate.output_curves).curved(rows.targets)
        errors = (curved - candidate.values if candidate.is_transformed else left_out) / shrink
        # Left-out values would give the errors away: a mean falls as the row that it lacks rises.
        fitted = Polynomial(tuple(candidate.space.recurrences), terms, None, weights)
        local = tuple(
            _local_noise(candidate, Block(inputs, own, rows.weights), values)
            for own, values in zip(errors.T, fitted.compile().apply(inputs).T, strict=True)
        )
    if path is None:
        standard = (targets - np.average(targets, axis=0, weights=masses)) / scales
        shares = np.square(whitened.T * masses @ standard).mean(axis=1)[1:] * total_weight
        shares /= masses.sum() ** 2
        rest = sizes[_LEADING:] * max(1 - error - shares.sum(), 0) / (sizes[_LEADING:].sum() or 1)
        path = Path(terms[1:], np.append(shares, rest))
    # A new row had no part in the fit, so its leverage is that of one left out.
    most = _UNLIKE * float(leverages.max() / spare.mean())
    return Uncertainty(noise, max(freedom, 1.0), sensitivity, most, local), path


def _root_mean_square(values: Floats, masses: Floats) -> Floats:
    peaks = np.abs(values).max(axis=0).clip(np.finfo(float).tiny)
    return peaks * np.sqrt(np.average(np.square(values / peaks), axis=0, weights=masses))


def _local_noise(candidate: Candidate, rows: Block, values: Floats) -> LocalNoise:
    """Fit the logarithm of the errors' size by the same shrinkage, with the prediction an input."""
    errors, knots = rows.targets, np.quantile(values, np.linspace(0, 1, _KNOTS))
    inputs = np.column_stack([rows.features, ranks(values, knots)])
    recurrences = [
        marginals.bounded_polynomials(one, _NOISE_DEGREE) for one in candidate.inputs.marginals
    ]
    space = Space([*recurrences, classical("chebyshev", 0, 1, _NOISE_DEGREE)], None)
    unit = float(np.abs(errors).mean())
    logs = np.log(np.abs(errors) / unit + _SMALL * np.median(np.abs(errors)) / unit + 1e-3)
    seen = Block(inputs, logs[:, None], rows.weights)
    belief = Belief.start(space, Belief.start(space).prior.favouring(len(recurrences)))
    solved = shrinking.learn(space, seen, belief._replace(noise=0.5), _NOISE_TERMS, _NOISE_ROUNDS)
    fitted = logs - shrinking.finish(solved).left_out[:, 0]
    # The logarithm understates both ends. One step on the sizes themselves restores them.
    ratios = (np.abs(errors) / unit / np.exp(fitted)).clip(max=_LARGEST_RATIO)
    logs = fitted + ratios / np.average(ratios, weights=rows.weights) - 1
    seen = seen._replace(targets=logs[:, None])
    solved = shrinking.learn(space, seen, solved.belief, _NOISE_TERMS, 1)
    terms, weights, left_out, _ = shrinking.finish(solved)
    weights[0] += np.log(unit)
    ends = np.column_stack([inputs.min(axis=0), inputs.max(axis=0)])
    standard = errors / unit / np.exp(logs - left_out[:, 0])
    quantiles = np.quantile(standard, np.linspace(0, 1, min(_QUANTILES, len(standard))))
    return LocalNoise(knots, Polynomial(tuple(space.recurrences), terms, ends, weights), quantiles)
