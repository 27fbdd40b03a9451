"""Each column's importance where the columns depend on each other, judged on real rows alone.

With f the model, Var E[f | xⱼ] is what column j explains alone, and E Var[f | the others] is what
is lost without it. For independent columns these are Sobol's first and total indices. Both
expectations are estimated by regression.
"""

from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Flags, Floats, Integers, Terms
from orthoecho.polynomial.reading.dependence import Curves, Dependence, regress, unexplained
from orthoecho.stages.curved import CurvedPolynomial
from orthoecho.stages.kernels.polynomial import expand

_MOST_COLUMNS = 24
_MOST_TERMS = 200
_N_STEPS = 32
# One column's curves are few and alike, so the search among them is charged little.
_PRICE_ALONE = 4.0


class Importance(NamedTuple):
    """A column's shares of the variance of the predictions, averaged over the outputs."""

    alone: float
    lost: float
    dependence: Dependence | None


def columns_used(path: Terms, owners: Integers) -> list[int]:
    """The columns in some terms, in the order in which they first appear."""
    return list(dict.fromkeys(owners[np.nonzero(path)[1]].tolist()))


def where_dependent(
    model: CurvedPolynomial, path: Terms, X: Floats, owners: Integers
) -> dict[int, Importance]:
    """The leading columns' importance; or nothing, if those that the model uses are independent.

    ``X`` has training rows, ``owners`` each input's column, and ``path`` the model's terms, the
    most important first.
    """
    curves, used = Curves.of(X, owners), columns_used(path, owners)[:_MOST_COLUMNS]
    dependences = {column: curves.dependence(column) for column in used}
    stand_ins = [other for own in dependences.values() if own for other in own.others]
    if not stand_ins:
        return {}
    columns = list(dict.fromkeys([*used, *stand_ins, *owners.tolist()]))[:_MOST_COLUMNS]
    leading, predicted = path[:_MOST_TERMS], model.predict(X)
    if not (varies := np.ptp(predicted, axis=0) > 0).any():
        return {}
    predicted, peaks = predicted[:, varies], np.abs(predicted[:, varies]).max(axis=0)
    terms = expand(model.polynomial.recurrences, leading, model.inputs(X))

    def left_by(*features: Floats, price: float | None = None) -> float:
        return unexplained(regress(np.hstack(features), predicted, price=price)[1]).mean()

    def importance(column: int) -> Importance:
        is_own, is_curve = owners == column, curves.owners == column
        own_terms = terms[:, ~leading[:, ~is_own].any(axis=1)]
        own = curves.values[:, is_curve], own_terms, _steps(X[:, is_own.argmax()])
        alone, lost = 1 - left_by(*own, price=_PRICE_ALONE), 0.0
        if path[:, is_own].any():
            # The model itself, told the others' guess of the column, keeps all that a refit of a
            # few terms would miss: its many small terms, and products with the stand-ins.
            guessed = model.predict(_with_guess(X, is_own, curves, is_curve))[:, varies] / peaks
            other_terms = terms[:, ~leading[:, is_own].any(axis=1)]
            lost = left_by(guessed, curves.values[:, ~is_curve], other_terms)
        return Importance(alone, lost, dependences.get(column) or curves.dependence(column))

    return {column: importance(column) for column in columns}


def _steps(x: Floats) -> Floats:
    """Steps at quantiles. Through its stand-ins, a column may explain more than a smooth curve."""
    edges = np.unique(np.quantile(x, np.linspace(0, 1, _N_STEPS), method="nearest"))
    return (x[:, None] >= edges).astype(float)


def _with_guess(X: Floats, is_own: Flags, curves: Curves, is_curve: Flags) -> Floats:
    """The rows, with one column's inputs as the other columns foretell them."""
    own, guessed = X[:, is_own], X.copy()
    problem, subset = regress(curves.values, own, is_curve)
    fitted = own - subset.residual.T * problem.scales
    guessed[:, is_own] = fitted.clip(own.min(axis=0), own.max(axis=0))
    return guessed
