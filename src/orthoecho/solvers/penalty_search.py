"""Choose the ridge penalty by cross-validation, without going back to the rows.

Neighbouring rows of a time series are alike, so leaving out single rows flatters small penalties.
Here whole stretches are left out. One factorisation of the other rows' Gram matrix, G = Q T Qᵀ with
T tridiagonal, then serves every penalty, since T + αI is solved in linear time.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from orthoecho.core.arrays import Flags, Floats
from orthoecho.core.threads import in_threads
from orthoecho.solvers.summaries import Summary, centred, total_gram

# Relative to the trace. Rounding in a Gram matrix hides anything below the first.
PENALTIES = np.logspace(-14, 2, 33)
_FEWEST_ROWS_FOR_FOLDS = 64
_MOST_OUTPUTS_SEARCHED = 8
# With this many features the factorisations take most of the time, so folds are joined.
COSTLY_FEATURES, _COSTLY_FOLDS = 200, 4
# Of penalties whose errors are this close, the largest is the safest.
_TIE = 1.002
# Columns whose deviations differ by more are taken to be in different units.
_SAME_UNITS = 1e4
# Up to this size, reflections are quickest applied one by one.
_UNBLOCKED = 100
_EPSILON = np.finfo(float).eps


class Choice(NamedTuple):
    """The solution at the penalty of least held-out error."""

    weights: Floats
    mean: Floats  # Less the shift.
    alpha: float
    error: float  # Over the variance, averaged over the outputs.


def solve_with_best_penalty(summary: Summary, n_features: int, forward: bool = False) -> Choice:
    """Choose the penalty. ``forward`` predicts the later stretches from those before them alone."""
    total = total_gram(summary)
    mean, products = centred(total)
    scale = column_scale(products, summary["shift"], total[0, 0], n_features)
    gram = _scaled(products, scale)
    right = products[:n_features, n_features:] * scale[:, None]
    mixes = _output_mixes(products[n_features:, n_features:])
    if not scale.any() or mixes.shape[1] == 0:
        return Choice(np.zeros_like(right), mean, 1.0, float(mixes.shape[1] > 0))
    squares = np.trace(mixes.T @ products[n_features:, n_features:] @ mixes)
    alphas = PENALTIES * gram.trace()
    folds = [fold for fold in summary["folds"] if fold[0, 0] > 0]

    if not can_leave_out(summary["n_rows"], len(folds)):
        n_rows = total[0, 0] / summary["unit"] if summary.get("unit") else summary["n_rows"]
        weights, alpha, error = solve_generalised(gram, right, mixes, squares, n_rows)
        return Choice(scale[:, None] * weights, mean, alpha, error)

    if not forward and n_features >= COSTLY_FEATURES and len(folds) > _COSTLY_FOLDS:
        groups = np.array_split(np.arange(len(folds))[::-1], _COSTLY_FOLDS)
        folds = [reduce(np.add, (folds[index] for index in group)) for group in groups]

    def fold_errors(index: int) -> Floats:
        others = reduce(np.add, folds[:index]) if forward else total - folds[index]
        return _fold_errors(folds[index], others, scale, mixes, alphas)

    tested = tested_folds(len(folds), forward)
    errors = np.sum(list(in_threads(fold_errors, tested, 50 * n_features**3)), axis=0)
    alpha = choose_penalty(alphas, errors)
    share = sum(folds[index][0, 0] for index in tested) / total[0, 0]
    np.fill_diagonal(gram, gram.diagonal() + alpha)
    weights = scale[:, None] * np.linalg.solve(gram, right)
    return Choice(weights, mean, alpha, float(errors.min() / (share * squares)))


def solve_generalised(
    gram: Floats, right: Floats, mixes: Floats, squares: float, n_rows: float
) -> tuple[Floats, float, float]:
    """The weights, the penalty and the NMSE, by generalised cross-validation of centred products.

    ``squares`` is the sum of those of the targets times ``mixes``.
    """
    values, vectors = np.linalg.eigh(gram)
    is_real = values > _EPSILON * len(values) * values[-1]
    values, vectors, alphas = values[is_real], vectors[:, is_real], PENALTIES * gram.trace()
    right = vectors.T @ right
    errors = _generalised_errors(values, right @ mixes, squares, alphas, n_rows)
    alpha = choose_penalty(alphas, errors)
    weights = vectors @ (right / (values + alpha)[:, None])
    return weights, alpha, float(errors.min() * n_rows**2 / squares)


def _scaled(products: Floats, scale: Floats) -> Floats:
    gram = products[: len(scale), : len(scale)]
    return gram if np.all(scale == 1) else gram * np.outer(scale, scale)


def can_leave_out(n_rows: int, n_folds: int) -> bool:
    """Whether there are enough rows, and enough folds with some weight, to hold folds out."""
    return n_rows >= _FEWEST_ROWS_FOR_FOLDS and n_folds >= 2


def tested_folds(n_folds: int, forward: bool) -> range:
    """Which of the folds with some weight are held out in turn."""
    return range(n_folds // 2 if forward else 0, n_folds)


def choose_penalty(alphas: Floats, errors: Floats) -> float:
    """The largest of the rising penalties whose errors tie for the least."""
    return float(alphas[errors <= _TIE * errors.min()][-1])


def column_scale(products: Floats, shift: Floats, weight: float, n_features: int) -> Floats:
    """0 for a constant column; else 1, or what standardises columns in different units."""
    deviation = np.sqrt(products.diagonal()[:n_features].clip(0) / weight)
    varies = deviation > 16 * _EPSILON * np.abs(shift[:n_features])
    scale = varies.astype(float)
    if varies.any() and deviation.max() > _SAME_UNITS * deviation[varies].min():
        scale[varies] /= deviation[varies]
    return scale


def _output_mixes(target_products: Floats) -> Floats:
    """Standardise the outputs; stand in for many by a few fixed random mixtures of them."""
    squares = target_products.diagonal()
    mixes = np.eye(len(squares))[:, squares > 0] / np.sqrt(squares[squares > 0])
    if mixes.shape[1] <= _MOST_OUTPUTS_SEARCHED:
        return mixes
    shape = (mixes.shape[1], _MOST_OUTPUTS_SEARCHED)
    return mixes @ np.random.default_rng(0).choice([-1, 1], shape)


def _generalised_errors(
    values: Floats, products: Floats, squares: float, alphas: Floats, n_rows: float
) -> Floats:
    """Generalised cross-validation, for too few rows to cut into stretches."""
    explained = np.square(products).sum(axis=1) / values
    shrinkage = alphas[:, None] / (values + alphas[:, None])
    residuals = (
        max(squares - explained.sum(), 0) + 1e-14 * squares + np.square(shrinkage) @ explained
    )
    # Counting each degree of freedom 1.4 times guards against interpolation.
    freedom = n_rows - 1.4 * (1 + len(values) - shrinkage.sum(axis=1))
    return residuals / np.square(freedom.clip(_EPSILON))


def _fold_errors(
    fold: Floats, others: Floats, scale: Floats, mixes: Floats, alphas: Floats
) -> Floats:
    """For each penalty, the squared error on one fold of the fit to the others."""
    n_features, n_mixes = len(scale), mixes.shape[1]
    mean, products = centred(others)
    gram = _scaled(products, scale)
    right = scale[:, None] * products[:n_features, n_features:] @ mixes
    weights, solved = _ridge_path(gram, right, alphas)
    # Each column of `residuals` turns a row [1, x, y] into one residual.
    slopes = np.vstack([-scale[:, None] * weights, np.tile(mixes, len(alphas))])
    residuals = np.vstack([-mean @ slopes, slopes])
    errors = np.abs(np.einsum("ij,ij->j", residuals, fold @ residuals))
    # Where that sum cancels to rounding, count the rounding.
    errors += _EPSILON * fold.diagonal() @ np.square(residuals)
    return np.where(solved, errors.reshape(-1, n_mixes).sum(axis=1), np.inf)


def _ridge_path(gram: Floats, right: Floats, alphas: Floats) -> tuple[Floats, Flags]:
    """Solve (gram + αI) w = right for each α, side by side, and say where that succeeded."""
    size = len(gram)
    if size == 1:
        return np.hstack([right / (gram + alpha) for alpha in alphas]), np.ones(len(alphas), bool)
    packed, diagonal, off_diagonal, tau, _ = lapack.dsytrd(
        gram.T, lower=True, lwork=32 * size, overwrite_a=True
    )
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotate(vectors: Floats, way: str) -> Floats:
        space = 64 * (vectors.shape[1] + 65) if size > _UNBLOCKED else vectors.shape[1]
        vectors[1:] = lapack.dormqr("L", way, reflectors, tau, vectors[1:], space)[0]
        return vectors

    # All the penalties' systems stand end to end in one, the largest penalty first.
    diagonals = (diagonal + alphas[::-1, None]).ravel()
    links = np.tile(np.append(off_diagonal, 0.0), len(alphas))
    diagonals, links, failure = lapack.dpttrf(diagonals, links[:-1])
    n_solved = (failure - 1) // size if failure else len(alphas)
    length, solutions = n_solved * size, np.zeros((len(alphas) * size, right.shape[1]))
    rights = np.tile(rotate(right, "T"), (n_solved, 1))
    solutions[:length] = lapack.dpttrs(diagonals[:length], links[: length - 1], rights)[0]
    side_by_side = solutions.reshape(len(alphas), size, -1)[::-1].swapaxes(0, 1).reshape(size, -1)
    return rotate(np.asfortranarray(side_by_side), "N"), np.arange(len(alphas))[::-1] < n_solved
