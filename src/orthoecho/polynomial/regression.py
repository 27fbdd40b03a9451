"""From rows to a sparse polynomial, with its limits and its findings."""

import math

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Block, column_scaling
from orthoecho.core.checks import check_choice, check_number
from orthoecho.polynomial import families, marginals
from orthoecho.polynomial.fitting import Request
from orthoecho.polynomial.joint_fitting import fit_joint
from orthoecho.polynomial.limits import with_limits
from orthoecho.polynomial.small_tables import fit_checked
from orthoecho.polynomial.terms import LETTERS
from orthoecho.solvers.problem import merge_repeats
from orthoecho.stages import Polynomial
from orthoecho.stages.recurrence import Recurrence
from orthoecho.store.findings.models import PolynomialFindings

MOST_INPUTS = 5000
DEFAULT_MEGABYTES = 256
_MOST_AUTOMATIC_DEGREE = 64


def checked_request(degree: int | str, n_terms: int | str, megabytes: float, most: int) -> Request:
    """An estimator's settings. An automatic choice takes ``most`` terms at most."""
    check_number("degree", degree, 0, families.MOST_DEGREE, whole=True, also=["auto"])
    check_number("n_terms", n_terms, 1, whole=True, also=["auto", "all"])
    check_number("memory_budget", megabytes, 1)
    if n_terms == "all" and isinstance(degree, str):
        raise ValueError("n_terms='all' needs a degree: set one, such as degree=3.")
    highest = None if isinstance(degree, str) else int(degree)
    return Request(highest, n_terms, int(megabytes * 1e6 / 8), most)


def fit_polynomial(
    rows: Block,
    family: str,
    request: Request,
    bounds: list[Floats | None] | None = None,
    *,
    extrapolate: bool = False,
) -> tuple[Polynomial, PolynomialFindings]:
    """Choose the terms and their weights. ``bounds`` has each input's domain, where it is known."""
    X, y, weights = rows
    check_choice("family", family, ("auto", *families.FAMILIES))
    check_number("The number of inputs", X.shape[1], 1, MOST_INPUTS)
    if not _is_small_grid(X):
        weights = merge_repeats(X, y, weights)
    data = Block(X, y.reshape(len(y), -1), weights)
    if weights is not None and not weights.all():
        data = data.rows(np.flatnonzero(weights))
    top = _MOST_AUTOMATIC_DEGREE if request.degree is None else request.degree
    described, recurrences = [], []
    for column, pair in zip(data.features.T, bounds or [None] * X.shape[1], strict=True):
        described.append(marginals.describe(column, data.weights, pair))
        recurrences.append(marginals.polynomials_for(described[-1], family, top, pair is not None))
    fitted = (fit_joint if family == "joint" else fit_checked)(recurrences, data, request)

    degrees, solution = fitted.terms.max(axis=0).clip(1).tolist(), fitted.solution
    kept = tuple(map(Recurrence.up_to, recurrences, degrees))
    polynomial = Polynomial(kept, fitted.terms, None, solution.weights)
    if not extrapolate:
        domain = np.array([(m.low, m.high) for m in described])
        polynomial = with_limits(polynomial, data, domain, solution.noise)
    return polynomial, PolynomialFindings(
        is_vector=y.ndim == 1,
        distributions=tuple(marginals.summary(m, len(data.features)) for m in described),
        letter=LETTERS.get(family, "P"),
        path=fitted.path,
        error_reduction=fitted.reductions,
        noise=solution.noise,
        freedom=solution.freedom,
        sensitivity=solution.sensitivity,
        deviation=column_scaling(data.targets, data.weights)[1],
    )


def _is_small_grid(X: Floats) -> bool:
    """Whether the rows go over a few settings again and again, so that new ones will be repeats."""
    sample = X[:: len(X) // 5000 + 1]
    levels = [len(np.unique(column)) for column in sample.T]
    return max(levels) <= 10 and math.prod(levels) <= 2 * len(np.unique(sample, axis=0))
