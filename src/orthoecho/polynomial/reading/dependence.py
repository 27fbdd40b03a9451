"""How well the other columns of a table foretell each one."""

from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import chdtri

from orthoecho.core.arrays import Flags, Floats, Integers
from orthoecho.core.blocks import column_scaling
from orthoecho.solvers import selection
from orthoecho.solvers.problem import Problem
from orthoecho.solvers.subset import Subset

# The chance that a table of independent columns shows any dependence.
_SIGNIFICANCE = 0.01
# A column of which the others explain less, as at a correlation of 0.3, counts as independent.
_WEAK = 0.1
_MOST_FEATURES = 20


class Dependence(NamedTuple):
    """The share of a column's variation that others explain on held-out rows, and those."""

    share: float
    others: list[int]  # The best first.


class Curves(NamedTuple):
    """Simple functions of each column: its value and a cubic in its rank, or its indicators."""

    values: Floats
    owners: Integers  # The column of each.
    # Those by which dependence is judged. They are bounded, so that no outlier decides it, and
    # the square shows a dependence that has no direction.
    are_tested: Flags

    @classmethod
    def of(cls, X: Floats, owners: Integers) -> Self:
        """Of encoded rows, given the column of each input."""
        mean, deviation = column_scaling(X)
        values, columns, are_tested = [np.empty((len(X), 0))], [], []
        for place in np.flatnonzero(deviation):
            _, codes, counts = np.unique(X[:, place], return_inverse=True, return_counts=True)
            values.append((X[:, [place]] - mean[place]) / deviation[place])
            tested = [True]
            if len(counts) > 2:
                ranks = (2 * counts.cumsum() - counts)[codes] / len(X) - 1
                values.append(legvander(ranks, 3)[:, 1:])
                tested = [False, True, True, False]
            columns += [owners[place]] * len(tested)
            are_tested += tested
        return cls(np.hstack(values), np.array(columns, np.int64), np.array(are_tested, bool))

    def dependence(self, column: int) -> Dependence | None:
        """How a column depends on the others, unless that is weak or may be chance."""
        is_own = self.owners == column
        targets = self.values[:, is_own & self.are_tested]
        if not (count := targets.shape[1]):
            return None
        # Bonferroni's bound, over every pair of a column and a curve.
        level = _SIGNIFICANCE / len(self.owners) / len(np.unique(self.owners))
        subset = regress(self.values, targets, is_own, chdtri(count, level) / count)[1]
        share = 1 - unexplained(subset).min()
        others = list(dict.fromkeys(self.owners[subset.chosen].tolist()))
        return Dependence(float(share), others) if share > _WEAK else None


def regress(
    features: Floats, targets: Floats, is_barred: Flags | None = None, price: float | None = None
) -> tuple[Problem, Subset]:
    """Fit by those features, unless barred, whose gain in noise variances exceeds the price."""
    problem = Problem.of(features, targets, None, True)
    subset = problem.subset()
    if is_barred is not None:
        subset.remaining[is_barred] = np.inf
    prices = np.full(features.shape[1], price or 2 + 2 * np.log(features.shape[1]))
    selection.grow_while_better(subset, problem.criterion(prices), _MOST_FEATURES)
    return problem, subset


def unexplained(subset: Subset) -> Floats:
    """The share of each target's variance that a fit leaves, by leaving out each row."""
    return np.minimum([selection.press(own, subset.leverage) for own in subset.residual], 1)
