"""How large each term's weight is likely to be, learned from the evidence.

The term with degrees k has a normal prior, of variance v:

    log v = level + Σ [order + importanceⱼ − (smoothness + ownⱼ) log kⱼ − decay (kⱼ − 1) / 4]

The sum is over the inputs in the term. A term of one input gains ``alone`` and that input's own
share of it, and a linear term gains ``linear`` too. All these numbers have normal priors of their
own, so that few rows move them little.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from orthoecho.core.arrays import Floats, Integers, Terms
from orthoecho.core.compiled.jit import kernel
from orthoecho.core.compiled.machine import dot

LEVEL, ORDER, SMOOTHNESS, DECAY, ALONE, LINEAR = range(_N_SHARED := 6)
# Of the shared numbers; then of each input's importance, smoothness and share alone.
_CENTRES = np.array([-1.2, -1.5, 3.0, 0.4, 0.0, 0.0])
_SPREADS, _OWN_SPREADS = np.array([5.0, 2.0, 0.5, 0.5, 1.0, 2.0]), np.array([1.3, 0.9, 1.1])
_NEWTON_STEPS, _LONGEST_STEP = 3, 2.0
_MOST_ITERATIONS, _CONVERGED = 30, 1e-2
_LOG_LIMITS = -70.0, 25.0
# Only so many inputs, the most important, enter the likeliest products.
_MOST_FACTORS = 250


class Coefficients(NamedTuple):
    """The sparse matrix that turns a prior's numbers into some terms' log variances."""

    terms: Integers
    numbers: Integers
    values: Floats
    n_terms: int

    def times(self, numbers: Floats) -> Floats:
        """A value for each term."""
        return np.bincount(self.terms, self.values * numbers[self.numbers], self.n_terms).astype(
            float
        )


def coefficients(terms: Terms) -> Coefficients:
    """The formula above, for these terms."""
    (n_terms, n_inputs), (inputs, rows) = terms.shape, np.nonzero(terms.T)
    degrees = terms[rows, inputs].astype(np.float64)
    logs, orders = np.log(degrees), np.bincount(rows, minlength=n_terms)
    excess, is_alone = np.bincount(rows, degrees - 1, n_terms), orders == 1
    shared = [np.ones(n_terms), orders - 1, -np.bincount(rows, logs, n_terms), -excess / 4]
    shared += [is_alone, is_alone & (excess == 0)]
    places = np.concatenate([*[np.arange(n_terms)] * _N_SHARED, rows, rows, rows])
    own = (_N_SHARED + part * n_inputs + inputs for part in range(3))
    numbers = np.concatenate([np.arange(_N_SHARED).repeat(n_terms), *own])
    values = np.concatenate([*shared, np.ones(len(rows)), -logs, is_alone[rows]])
    kept = np.flatnonzero(values)
    return Coefficients(places[kept], numbers[kept], values[kept], n_terms)


@dataclass(frozen=True)
class Prior:
    """The numbers of the formula above, for a target of variance 1."""

    numbers: Floats
    centres: Floats
    precisions: Floats
    freedom: float = 0.0  # How many of the numbers the rows have fixed.

    @classmethod
    def start(cls, n_inputs: int, n_varying: int, variance: float = 1.0) -> Self:
        """Before any rows: the inputs share the variance, and the pairs a part of it."""
        centres = np.append(_CENTRES, np.zeros(3 * n_inputs))
        centres[[LEVEL, ORDER]] -= np.log(max(n_varying, 1))
        centres[LEVEL] += np.log(variance)
        return cls(centres, centres, np.append(_SPREADS, _OWN_SPREADS.repeat(n_inputs)) ** -2)

    def narrowed(self, factor: float) -> Self:
        """Expect the inputs to differ this much less."""
        precisions = self.precisions.copy()
        precisions[_N_SHARED:] *= factor**2
        return replace(self, precisions=precisions)

    def leaning(self, hints: Floats) -> Self:
        """Begin a little toward some inputs, so that their order settles no tie between terms."""
        own = np.concatenate([hints, -np.sqrt(hints), 0 * hints]) / 100
        return replace(self, numbers=self.numbers + np.pad(own, (_N_SHARED, 0)))

    def favouring(self, column: int) -> Self:
        """Expect one input to matter as much as all the others."""
        centres = self.centres.copy()
        centres[_N_SHARED + column] += np.log((len(centres) - _N_SHARED) / 3)
        return replace(self, numbers=centres, centres=centres)

    def variances(self, of: Coefficients) -> Floats:
        """Each term's."""
        return np.exp(of.times(self.numbers).clip(*_LOG_LIMITS))

    def updated(self, of: Coefficients, squares: Floats, determined: Floats) -> Self:
        """MacKay's step toward the evidence's peak, given the weights' posterior.

        ``squares`` has the squared weights, and ``determined`` how far the rows fix each. Both are
        summed over any outputs that share the prior. The step is a gamma regression.
        """
        numbers, count, room = self.numbers, len(self.numbers), np.empty(of.n_terms)
        excess = squares / self.variances(of)
        for _ in range(_NEWTON_STEPS):
            masses, work = (excess + determined) / 4, np.zeros((4, count))
            work[0] = (
                np.bincount(of.numbers, of.values * (excess - determined)[of.terms], count) / 2
            )
            work[0] -= self.precisions * (numbers - self.centres)
            curvatures = np.bincount(of.numbers, np.square(of.values) * masses[of.terms], count)
            diagonal = curvatures + self.precisions
            _conjugate_gradients(of, masses, self.precisions, diagonal, work, room)
            step = work[1] / max(1.0, float(np.abs(work[1]).max()) / _LONGEST_STEP)
            numbers, excess = numbers + step, excess * np.exp(-of.times(step))
        return replace(self, numbers=numbers, freedom=float((curvatures / diagonal).sum()))

    def likeliest(self, caps: Integers, count: int, degree: int | None = None) -> Terms:
        """The ``count`` terms of largest variance, and every linear one, but no constant.

        Input j goes no higher than ``caps[j]``, and a term no higher than ``degree`` in all.
        """
        shared, own = self.numbers[:_N_SHARED], self.numbers[_N_SHARED:].reshape(3, -1, 1)
        k = np.arange(1, caps.max() + 1)
        gains = shared[ORDER] + own[0] - (shared[SMOOTHNESS] + own[1]) * np.log(k)
        gains = np.where(k <= caps[:, None], gains - shared[DECAY] * (k - 1) / 4, -np.inf)
        n_linear = int(np.count_nonzero(caps))
        count = max(count, n_linear + min(n_linear, count) + count // 3)
        products, scores = _best_products(gains, count, degree)
        alone = gains + shared[ALONE] + own[2]
        alone[:, :2] += np.array([1e6, 1e3])[: len(k)]  # A prior that is wrong must not hide these.
        scores = np.append(scores, alone)
        best = np.argsort(-scores, kind="stable")[: min(count, np.count_nonzero(scores > -np.inf))]
        inputs, powers = np.divmod(best[best >= len(products)] - len(products), len(k))
        singles = np.zeros((len(inputs), len(caps)), dtype=np.int16)
        singles[np.arange(len(inputs)), inputs] = powers + 1
        return np.concatenate([singles, products[best[best < len(products)]]])


def _best_products(gains: Floats, count: int, degree: int | None) -> tuple[Terms, Floats]:
    """Terms of several inputs with the largest Σ gains[j, kⱼ − 1], and those sums.

    The best terms in the first j inputs extend the best in the first j − 1.
    """
    count += min(count, int(np.isfinite(gains).sum()) + 1)  # Some will have a lone input.
    scores, totals, least, steps = np.zeros(1), np.zeros(1, dtype=np.int64), -np.inf, []
    for column in np.argsort(-gains.max(axis=1), kind="stable")[:_MOST_FACTORS].tolist():
        powers = np.flatnonzero(gains[column] + scores.max() > least) + 1
        if not len(powers):
            break
        powers, n_before = np.append(0, powers), len(scores)
        sums = np.add.outer(np.append(0.0, gains[column, powers[1:] - 1]), scores).ravel()
        if degree is not None:
            sums[np.add.outer(powers, totals).ravel() > degree] = -np.inf
        kept = np.flatnonzero(sums > -np.inf if least == -np.inf else sums >= least)
        if len(kept) > count:
            kept = kept[np.argpartition(sums[kept], -count)[-count:]]
            least = sums[kept].min()
        chosen, parents = np.divmod(kept, n_before)
        scores, totals = sums[kept], totals[parents] + powers[chosen]
        steps.append((column, powers[chosen], parents))
    terms, at = np.zeros((len(scores), len(gains)), dtype=np.int16), np.arange(len(scores))
    for column, powers, parents in reversed(steps):
        terms[:, column], at = powers[at], parents[at]
    is_product = np.count_nonzero(terms, axis=1) > 1
    return terms[is_product], scores[is_product]


@kernel
def _conjugate_gradients(
    of: Coefficients,
    masses: Floats,
    precisions: Floats,
    diagonal: Floats,
    work: Floats,
    logs: Floats,
) -> None:
    """Solve (Cᵀ diag(masses) C + diag(precisions)) step = work[0], into work[1]."""
    residual, step, direction, image = work[0], work[1], work[2], work[3]
    size = 0.0
    for _ in range(_MOST_ITERATIONS):
        before, size = size, 0.0
        for i in range(len(step)):
            size += residual[i] ** 2 / diagonal[i]
        if size < _CONVERGED:
            return
        for i in range(len(step)):
            direction[i] = residual[i] / diagonal[i] + (
                size / before * direction[i] if before else 0.0
            )
            image[i] = precisions[i] * direction[i]
        for term in range(len(logs)):
            logs[term] = 0.0
        for at in range(len(of.terms)):
            logs[np.uint64(of.terms[at])] += of.values[at] * direction[np.uint64(of.numbers[at])]
        for term in range(len(logs)):
            logs[term] *= masses[term]
        for at in range(len(of.terms)):
            image[np.uint64(of.numbers[at])] += of.values[at] * logs[np.uint64(of.terms[at])]
        length = size / dot(direction, 0, image, 0, len(step))
        for i in range(len(step)):
            step[i] += length * direction[i]
            residual[i] -= length * image[i]
