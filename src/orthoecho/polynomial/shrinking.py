"""Keep many terms, and shrink each by how plausible it is.

With every term this would be a Gaussian process. With the likeliest it is ridge regression, linear
in the rows, and still a plain polynomial.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Terms
from orthoecho.core.blocks import Block
from orthoecho.polynomial.fitting import Fitted
from orthoecho.polynomial.prior import Prior, coefficients
from orthoecho.polynomial.space import Space
from orthoecho.solvers.evidence import Posterior, Regression

# Terms, and rounds on them. They are chosen afresh for each pair.
Schedule = Sequence[tuple[int, int]]
# Terms are dropped until they would add this share to the squared error.
NEEDLESS = 0.01
_FIRST_NOISE, _LEAST_NOISE = 0.1, 1e-28
# What each number of the prior that the rows fix takes off their leave-one-out error, in rows.
_LUCK = 1.0


class Belief(NamedTuple):
    """What has been learned of some targets of variance 1."""

    prior: Prior
    noise: float = _FIRST_NOISE  # A variance.

    @classmethod
    def start(cls, space: Space, *, is_linear: bool = False) -> "Belief":
        """Before any rows."""
        return cls(Prior.start(len(space.caps), int(np.count_nonzero(space.caps))))


def likeliest(space: Space, prior: Prior, count: int) -> Terms:
    """The space's likeliest terms."""
    return space.allowed(prior.likeliest(space.caps, count, space.degree))


def learn(
    space: Space, rows: Block, belief: Belief, schedule: Schedule
) -> tuple[Belief, Terms, Regression]:
    """Raise the evidence. The last terms and their regression come back too."""
    (prior, noise), (n_rows, n_outputs) = belief, rows.targets.shape
    for count, n_rounds in schedule:
        terms = likeliest(space, prior, count)
        regression, of = Regression.of(space.expanded(terms, rows)), coefficients(terms)
        for _ in range(n_rounds):
            posterior = regression.solve(prior.variances(of) / noise)
            determined = regression.determined(posterior)
            freedom = max(n_rows - 1 - determined.sum(), 1e-3) * n_outputs
            noise = max(float(np.square(posterior.residuals).sum()) / freedom, _LEAST_NOISE)
            squares = np.square(posterior.weights).sum(axis=1)
            prior = prior.updated(of, squares, n_outputs * determined)
    return Belief(prior, noise), terms, regression


def solve(belief: Belief, terms: Terms, regression: Regression) -> Fitted:
    """The posterior mean, less the terms that it can do without."""
    posterior = regression.solve(belief.prior.variances(coefficients(terms)) / belief.noise)
    left_out = regression.left_out(posterior)
    error = np.square(left_out.T * regression.row_roots).sum() / len(left_out)
    kept, dropped = _needed(regression, posterior, NEEDLESS * error)
    slopes = posterior.weights[kept]
    weights = np.vstack([regression.levels - regression.means[kept] @ slopes, slopes])
    # The dropped part is the fit's own estimate of what is lost with it.
    luck = _LUCK * belief.prior.freedom / left_out.size + np.log1p(dropped / max(error, 1e-300))
    return Fitted(np.pad(terms[kept], [(1, 0), (0, 0)]), weights, left_out * np.exp(luck / 2))


def _needed(regression: Regression, posterior: Posterior, allowance: float) -> tuple[Floats, float]:
    """The columns to keep, the largest first, and the mean square of the others' sum."""
    sizes = np.square(posterior.weights).sum(axis=1) * regression.norms / regression.total_weight
    order = np.argsort(sizes, kind="stable")
    # Apart is how the terms add up on new rows, and together how they do on these.
    apart = np.append(0.0, np.cumsum(sizes[order]))
    count = int(np.searchsorted(apart, allowance, side="right")) - 1
    while True:
        part = np.zeros_like(posterior.weights)
        part[order[:count]] = posterior.weights[order[:count]]
        together = np.square(regression.columns @ part).sum() / len(regression.columns)
        if together <= allowance or count == 0:
            return order[count:][::-1], float(together)
        count = int(np.searchsorted(apart, 0.8 * apart[count] * allowance / together)) - 1
        count = max(count, 0)


def solve_on_all(space: Space, belief: Belief, count: int, data: Block, some: Block) -> Fitted:
    """``solve`` on the likeliest ``count`` terms, with residuals for ``some`` of the rows."""
    terms = likeliest(space, belief.prior, count)
    at_hand = space.expanded(terms, some)
    if len(some.features) == len(data.features):
        return solve(belief, terms, Regression.of(at_hand))
    return solve(belief, terms, Regression.of_blocks(space.source(terms, data), at_hand))
