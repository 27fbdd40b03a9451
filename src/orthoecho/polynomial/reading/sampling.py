"""The parts of a variance by quasi-Monte Carlo, where limits or curves bend the outputs.

Two sets of rows are drawn. Giving the first some factors of the second changes only the terms that
hold those factors, so all the indices together cost a few evaluations of the polynomial.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import scipy

from orthoecho.core.arrays import Flags, Floats
from orthoecho.core.blocks import spans
from orthoecho.polynomial.reading.factors import Factor
from orthoecho.polynomial.reading.variances import Variances
from orthoecho.stages import Polynomial
from orthoecho.stages.curved import CurvedPolynomial

_PILOT_ROWS = 2**13
# As powers of two: the rows drawn, and about how many steps of arithmetic they may take.
_FEWEST_ROWS, _MOST_ROWS, _WORK = 13, 17, 30
_VALUES_AT_ONCE = 2_000_000
# From this many outputs on, a matrix product is quicker than the polynomial's kernel.
_MANY_OUTPUTS = 16


def pilot_values(polynomial: Polynomial, factors: Sequence[Factor]) -> Floats:
    """The polynomial, without its output limits, on a Latin hypercube."""
    rng, strata = np.random.default_rng(0), (np.arange(_PILOT_ROWS) + 0.5) / _PILOT_ROWS
    rows = np.zeros((_PILOT_ROWS, polynomial.n_inputs))
    for factor in factors:
        if factor.inputs:
            rows[:, factor.inputs] = _quantiles(factor, strata)[rng.permutation(_PILOT_ROWS)]
    return _values(polynomial, rows)


def bending(model: CurvedPolynomial) -> Callable[[Floats], Floats]:
    """What turns the polynomial's values, before its output limits, into the predictions."""
    limits = model.polynomial.output_limits
    # On short blocks of many outputs the machine is far quicker than NumPy.
    invert = model.after.compile().apply if model.after else model.outputs
    return lambda values: invert(values if limits is None else values.clip(*limits.T))


def _quantiles(factor: Factor, shares: Floats) -> Floats:
    return factor.points[factor.masses.cumsum()[:-1].searchsorted(shares, side="right")]


def _values(polynomial: Polynomial, rows: Floats) -> Floats:
    if polynomial.n_outputs < _MANY_OUTPUTS:
        return replace(polynomial, output_limits=None).compile().apply(rows)
    cuts = spans(0, len(rows), len(polynomial.terms))
    return np.vstack([polynomial.features(rows[span]) @ polynomial.weights for span in cuts])


class Sampler:
    """Estimates for the predictions, followed by those for the bare polynomial on the same rows.

    Both are taken as (value − centre) / unit, with ``centres`` and ``units`` in that order too.
    """

    def __init__(
        self, model: CurvedPolynomial, factors: Sequence[Factor], centres: Floats, units: Floats
    ) -> None:
        self._model, self._factors, self._centres, self._units = model, factors, centres, units
        self._used = [place for place, factor in enumerate(factors) if factor.inputs]
        polynomial = model.polynomial
        self._holds = {i: polynomial.terms[:, factors[i].inputs].any(axis=1) for i in self._used}
        self._work = int(np.count_nonzero(polynomial.terms)) * (2 + polynomial.n_outputs / 4)
        self._work += len(self._used) * (200 + 30 * polynomial.n_outputs)

    def variances(self) -> Variances:
        """Of each factor alone, by Saltelli's estimator, and in total, by Jansen's."""
        mean, square = np.zeros((2, len(self._units)))
        first, total = np.zeros((2, len(self._units), len(self._factors)))
        n_rows, seen = _rows_for(self._work), self._seeing()
        for rows, others in self._blocks(n_rows, len(self._units)):
            values = _values(self._model.polynomial, rows)
            own, other = seen(values), seen(_values(self._model.polynomial, others))
            mean += (own + other).sum(axis=0) / 2
            square += (_dots(own, own) + _dots(other, other)) / 2
            for place in self._used:
                change = seen(values + self._change(rows, others, [place])) - own
                first[:, place] += _dots(other, change)
                total[:, place] += _dots(change, change) / 2
        mean, square, first, total = (sums / n_rows for sums in (mean, square, first, total))
        return Variances(mean, square - mean**2, first, total)

    def pairs(self, interacts: Flags) -> Floats:
        """Of each pair among the factors that interact, and 0 for the others."""
        places = [place for place in self._used if interacts[place]]
        sums = np.zeros((len(self._units), len(self._factors), len(self._factors)))
        n_rows, seen = _rows_for(self._work * max(len(places) / 4, 1)), self._seeing()
        for rows, others in self._blocks(n_rows, len(self._units) * len(places)):
            values = _values(self._model.polynomial, rows)
            own, other = seen(values), seen(_values(self._model.polynomial, others))
            changes = {place: self._change(rows, others, [place]) for place in places}
            alone = {i: _dots(other, seen(values + changes[i]) - own) for i in places}
            for i, j in combinations(places, 2):
                moved = values + changes[i] + changes[j] + self._change(rows, others, [i, j])
                sums[:, i, j] += _dots(other, seen(moved) - own) - alone[i] - alone[j]
        return (sums + sums.swapaxes(1, 2)) / n_rows

    def _blocks(self, n_rows: int, width: int) -> Iterator[tuple[Floats, Floats]]:
        """The two sets of rows, a block at a time."""
        n_inputs = self._model.polynomial.n_inputs
        length = 2 ** int(np.log2(max(_VALUES_AT_ONCE / max(width, n_inputs), 64)))
        engine = scipy.stats.qmc.Sobol(2 * len(self._used), rng=0)
        for _ in range(0, n_rows, length := min(length, n_rows)):
            shares = engine.random(length).T.reshape(len(self._used), 2, length)
            rows = np.zeros((2, length, n_inputs))
            for place, own in zip(self._used, shares, strict=True):
                rows[:, :, self._factors[place].inputs] = _quantiles(self._factors[place], own)
            yield rows[0], rows[1]

    def _change(self, rows: Floats, others: Floats, places: list[int]) -> Floats | float:
        """The difference that one factor from the other rows makes, or two's mixed difference."""
        polynomial = self._model.polynomial
        if not (holds := np.logical_and.reduce([self._holds[place] for place in places])).any():
            return 0.0
        part = polynomial.of_terms(holds)

        def difference(left: list[int]) -> Floats:
            if not left:
                return _values(part, rows)
            inputs, before = self._factors[left[0]].inputs, difference(left[1:])
            kept, rows[:, inputs] = rows[:, inputs], others[:, inputs]
            after, rows[:, inputs] = difference(left[1:]), kept
            return after - before

        return difference(places)

    def _seeing(self) -> Callable[[Floats], Floats]:
        """What turns the polynomial's values into the two things that are estimated."""
        bend = bending(self._model)
        return lambda values: (np.hstack([bend(values), values]) - self._centres) / self._units


def _rows_for(work: float) -> int:
    return 2 ** int(np.clip(_WORK - np.log2(work + 1), _FEWEST_ROWS, _MOST_ROWS))


def _dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("ro,ro->o", left, right)
