"""Keep many terms, and shrink each by how plausible it is.

With every term this would be a Gaussian process. With the likeliest it is ridge regression, linear
in the rows, and still a plain polynomial. A term that the rows single out gets a variance of its
own on top of the prior's, so a few large ones need not widen the prior of all their kind.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from orthoecho.core.arrays import Floats, Integers, Terms
from orthoecho.core.blocks import Block
from orthoecho.polynomial import terms as sets
from orthoecho.polynomial.fitting.prior import Coefficients, Prior, coefficients
from orthoecho.polynomial.fitting.selecting import Fitted
from orthoecho.polynomial.fitting.space import Space
from orthoecho.solvers.evidence import Posterior, Regression

# A smaller model may have this share more squared error. Dropping terms may use up a part of it.
NEEDLESS, _DROPPED = 0.01, 0.004
# Rounds end once the logarithm of the evidence moves less than this for each row.
_PROGRESS = 0.01
# Terms, and the most rounds on them.
_SCHEDULE = (400, 3), (600, 10)
# More terms are tried if over this share of them is kept, or the error fell to this share.
FULL, _FALLING = 0.6, 0.9
# The noise is raised by this factor, at most so many times.
_RAISE, _MOST_RAISES = 4.0, 3
_FIRST_NOISE, _LEAST_NOISE = 0.1, 1e-28
# So many terms are screened, weighed exactly, and at most singled out at a time.
_SCREENED, _WEIGHED, _MOST_SINGLED = 2000, 40, 10
# What a term that was singled out takes off the leave-one-out error, in rows.
_LUCK = 3.0


class Belief(NamedTuple):
    """What has been learned of some targets of variance 1."""

    prior: Prior
    singled: Terms
    own_variances: Floats
    noise: float = _FIRST_NOISE  # A variance.

    @classmethod
    def start(cls, space: Space, prior: Prior | None = None) -> Self:
        """Before any rows."""
        prior = prior or Prior.start(len(space.caps), int(np.count_nonzero(space.caps)))
        return cls(prior, np.empty((0, len(space.caps)), dtype=np.int16), np.empty(0))

    def terms(self, space: Space, count: int) -> Terms:
        """Those singled out, and then about ``count`` of the likeliest."""
        likely = likeliest(space, self.prior, count)
        return sets.distinct(self.singled, likely) if len(self.singled) else likely

    def variances(self, of: Coefficients) -> Floats:
        """Of terms that begin with those singled out."""
        variances = self.prior.variances(of)
        variances[: len(self.singled)] += self.own_variances
        return variances

    def updated(self, of: Coefficients, squares: Floats, determined: Floats) -> Self:
        """As ``Prior.updated``. A weight that was singled out is split as its variance is."""
        shares, count = self.prior.variances(of) / self.variances(of), len(self.singled)
        own = (1 - shares[:count]) * squares[:count] / determined[:count].clip(1e-12)
        prior = self.prior.updated(of, shares**2 * squares, shares * determined)
        return self._replace(prior=prior, own_variances=own)


class Solved(NamedTuple):
    """The posterior of some terms' weights under a belief."""

    belief: Belief
    terms: Terms
    regression: Regression
    posterior: Posterior

    @classmethod
    def of(cls, belief: Belief, terms: Terms, regression: Regression) -> Self:
        """Solve."""
        ratios = belief.variances(coefficients(terms)) / belief.noise
        return cls(belief, terms, regression, regression.solve(ratios))


class Shrunk(NamedTuple):
    """A fit, and what a larger one would go on from."""

    belief: Belief
    fitted: Fitted
    n_enough: int | None = None  # Terms that were more than it needed, if it met with so many.


def likeliest(space: Space, prior: Prior, count: int) -> Terms:
    """The space's likeliest terms."""
    return space.allowed(prior.likeliest(space.caps, count, space.degree))


def learn(space: Space, rows: Block, belief: Belief, count: int, n_rounds: int) -> Solved:
    """Raise the evidence on the likeliest ``count`` terms, in at most ``n_rounds``."""
    terms = belief.terms(space, count)
    regression, of = Regression.of(space.expanded(terms, rows)), coefficients(terms)
    evidence = -np.inf
    for round_number in range(n_rounds + 1):
        posterior = regression.solve(belief.variances(of) / belief.noise)
        before, evidence = evidence, regression.evidence(posterior)
        if round_number == n_rounds or abs(evidence - before) < _PROGRESS:
            break
        belief = _updated(belief, of, posterior, regression.determined(posterior))
    return Solved(belief, terms, regression, posterior)


def _updated(belief: Belief, of: Coefficients, posterior: Posterior, determined: Floats) -> Belief:
    """MacKay's step, for the noise too."""
    n_rows, n_outputs = posterior.residuals.shape
    freedom = max(n_rows - 1 - determined.sum(), 1e-3) * n_outputs
    noise = max(float(np.square(posterior.residuals).sum()) / freedom, _LEAST_NOISE)
    squares = np.square(posterior.weights).sum(axis=1)
    return belief.updated(of, squares, n_outputs * determined)._replace(noise=noise)


def singling_out(space: Space, rows: Block, solved: Solved) -> Belief:
    """Give their own variance to the terms that raise the evidence past all luck (Tipping)."""
    belief, _, regression, posterior = solved
    residuals = posterior.residuals * regression.row_roots[:, None]
    pairs = space.promising_pairs(rows.features, residuals.T)
    terms = sets.distinct(belief.terms(space, _SCREENED), pairs, space.triples)[
        len(belief.singled) :
    ]
    values = space.expanded(terms, rows).features
    price = 2 * math.log(len(terms) + len(space.caps) ** 2 / 2 + 10)
    best = np.argsort(-np.square(values.T @ residuals).sum(axis=1), kind="stable")[:_WEIGHED]
    columns, new = regression.unexplained(posterior, values[:, best])
    sizes = np.einsum("ij,ij->j", columns, new).clip(1e-300)
    gains = np.square(columns.T @ posterior.residuals).mean(axis=1) / sizes
    # Where the noise is uneven, a few rows can fake a gain.
    local = np.square(posterior.residuals).mean(axis=1)
    uneven = local @ np.square(new) / (local.mean() * np.square(new).sum(axis=0)).clip(1e-300)
    scores = gains / belief.noise / uneven.clip(1)
    chosen = np.argsort(-scores, kind="stable")[: min(_MOST_SINGLED, np.sum(scores > price))]
    return belief._replace(
        singled=np.concatenate([belief.singled, terms[best[chosen]]]),
        own_variances=np.append(
            belief.own_variances, (gains / sizes)[chosen] / max(len(chosen), 1)
        ),
    )


def grow(space: Space, rows: Block, pilot: Shrunk) -> Shrunk:
    """Go on from a pilot's fit to ever more terms, for as long as they are of use."""
    belief, error, n_enough = pilot.belief, _error(pilot.fitted, rows), None
    for count, n_rounds in _SCHEDULE:
        solved = learn(space, rows, belief, count, n_rounds)
        belief = singling_out(space, rows, solved)
        if len(belief.singled) > len(solved.belief.singled):
            belief = (solved := learn(space, rows, belief, count, n_rounds)).belief
        before, error = error, _error(fitted := finish(solved), rows)
        if len(fitted.terms) <= FULL * len(solved.terms) and error > _FALLING * before:
            n_enough = len(solved.terms)
            break
    # The evidence forgives a wild prediction wherever the model doubts itself. A user does not.
    for _ in range(_MOST_RAISES if error > before else 0):
        noisier = belief._replace(noise=_RAISE * belief.noise)
        other = finish(Solved.of(noisier, solved.terms, solved.regression))
        if _error(other, rows) >= error:
            break
        belief, fitted, error = noisier, other, _error(other, rows)
    return Shrunk(belief, fitted, n_enough)


def _error(fitted: Fitted, rows: Block) -> float:
    return math.sqrt(np.average(np.square(fitted.left_out), axis=0, weights=rows.weights).sum())


def finish(solved: Solved) -> Fitted:
    """The posterior mean, less the terms that it can do without."""
    belief, terms, regression, posterior = solved
    left_out = regression.left_out(posterior)
    error = np.square(left_out.T * regression.row_roots).sum() / len(left_out)
    kept, dropped = _needed(regression, posterior, _DROPPED * error)
    slopes = posterior.weights[kept]
    weights = np.vstack([regression.levels - regression.means[kept] @ slopes, slopes])
    # The prior has seen the rows that are left out. And what is dropped is lost.
    luck = (belief.prior.freedom + _LUCK * len(belief.singled)) / left_out.size
    growth = math.exp(luck + luck**2 / 2) * (1 + dropped / max(error, 1e-300))
    return Fitted(np.pad(terms[kept], [(1, 0), (0, 0)]), weights, left_out * math.sqrt(growth))


def _needed(
    regression: Regression, posterior: Posterior, allowance: float
) -> tuple[Integers, float]:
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
        count = max(int(np.searchsorted(apart, 0.8 * apart[count] * allowance / together)) - 1, 0)


def on_all_rows(space: Space, trial: Shrunk, most: int, data: Block, some: Block) -> Fitted:
    """Finish a trial that was made on ``some`` of the rows, which are those with residuals."""
    has_all = len(some.features) == len(data.features)
    if has_all and trial.n_enough:
        return trial.fitted
    # More rows make more terms worth having.
    count = min(most, 2 * (trial.n_enough or most))
    terms = trial.belief.terms(space, count)
    at_hand = space.expanded(terms, some)
    if has_all:
        return finish(Solved.of(trial.belief, terms, Regression.of(at_hand)))
    regression = Regression.of_blocks(space.source(terms, data), at_hand)
    return finish(Solved.of(trial.belief, terms, regression))
