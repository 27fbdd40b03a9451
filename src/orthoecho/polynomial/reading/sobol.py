"""Moments and Sobol indices of what a polynomial regressor predicts, for independent inputs."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.polynomial.reading.factors import Factor
from orthoecho.polynomial.reading.sampling import Sampler, bending, pilot_values
from orthoecho.polynomial.reading.variances import Orthonormal, Variances
from orthoecho.polynomial.terms import TooManyTermsError
from orthoecho.stages.curved import CurvedPolynomial

# Output limits do not act if what they cut off has less than this share of the variance.
_IDLE_LIMITS = 1e-8
# A sample has missed the polynomial's tails if the true variance is this many times its own.
_MISSED_TAILS = 1.25
# No pair is sampled for a column whose interactions together have a smaller share than this.
_SLIGHT_INTERACTION = 0.002


@dataclass(frozen=True)
class SobolIndices:
    """Shares of the output's variance, of shape (n_columns,) or (n_outputs, n_columns).

    Attributes
    ----------
    first : ndarray
        What each column explains alone.
    total : ndarray
        What it explains alone and in all its interactions.
    second : ndarray of shape (n_columns, n_columns) or (n_outputs, n_columns, n_columns)
        What each pair explains beyond its two columns alone. It is symmetric, with a diagonal of
        zeros, and is computed on first use.
    names : list of str
    """

    first: Floats
    total: Floats
    names: list[str]
    _pairs: Callable[[], Floats] = field(repr=False, compare=False)

    @cached_property
    def second(self) -> Floats:
        """The indices of pairs."""
        return self._pairs().reshape(*self.first.shape, len(self.names))


@dataclass(frozen=True)
class Moments:
    """The predictions' mean and variance: numbers, or arrays of shape (n_outputs,)."""

    mean: Floats | float
    variance: Floats | float


class Analysis:
    """Exact for each output that is the polynomial itself, and sampled for those that are bent.

    Sampling errs much alike for the predictions and for the bare polynomial, whose figures are
    known. So the polynomial's error, scaled by the slope between the two, is taken off.
    """

    def __init__(self, model: CurvedPolynomial, factors: Sequence[Factor]) -> None:
        polynomial = model.polynomial
        self._n_outputs, self._n_factors = polynomial.n_outputs, len(factors)
        # Working in units of the weights keeps squares from overflowing or vanishing.
        varying = polynomial.weights[polynomial.terms.any(axis=1)]
        self._units = _sizes(varying)
        self._exact: Orthonormal | None = None
        self._sampler: Sampler | None = None
        self._found = Variances(
            *np.zeros((2, self._n_outputs)), *np.zeros((2, self._n_outputs, len(factors)))
        )
        with suppress(TooManyTermsError):
            scaled = replace(polynomial, weights=polynomial.weights / self._units)
            self._exact = Orthonormal(scaled, factors)
            self._found = self._exact.variances()
        self._means = self._found.mean * self._units
        if model.after or polynomial.output_limits is not None or not self._exact:
            self._sample(model, factors)

    def moments(self) -> Moments:
        """Of each output."""
        with np.errstate(over="ignore"):
            return Moments(self._means, self._found.whole.clip(0) * self._units * self._units)

    def indices(self, names: list[str]) -> SobolIndices:
        """Of each output."""
        total = self._shares(self._found.total)
        first = np.minimum(self._shares(self._found.first), total)
        return SobolIndices(first, total, names, self._pairs)

    def _sample(self, model: CurvedPolynomial, factors: Sequence[Factor]) -> None:
        """Replace the figures of the outputs that are bent."""
        values = pilot_values(model.polynomial, factors)
        predicted = bending(model)(values)
        variance = np.var(values / self._units, axis=0)
        is_covered = bool(self._exact) & (self._found.whole <= _MISSED_TAILS * variance + 1e-20)
        with np.errstate(over="ignore"):
            cut_off = np.square((predicted - values) / self._units).mean(axis=0)
        is_curved = np.array([not curve.is_identity for curve in model.output_curves])
        self._is_bent = bent = is_curved | ~is_covered | (cut_off > _IDLE_LIMITS * variance)
        if not bent.any():
            return
        if not any(factor.inputs for factor in factors):
            self._means = predicted[0]
            return

        predicted, values = predicted[:, bent], values[:, bent]
        centres = np.append(predicted.mean(axis=0), values.mean(axis=0))
        predicted, values = np.hsplit(np.hstack([predicted, values]) - centres, 2)
        units, own_units = _sizes(predicted), self._units[bent]
        covariance = np.mean(predicted / units * (values / own_units), axis=0)
        self._slopes = is_covered[bent] * covariance / variance[bent].clip(1e-300)
        self._sampler = Sampler(
            model.of_outputs(np.flatnonzero(bent)), factors, centres, np.append(units, own_units)
        )
        sampled, (centre, own_centre) = self._sampler.variances(), np.split(centres, 2)
        mean, own_mean = np.split(sampled.mean, 2)
        mean += self._slopes * ((self._means[bent] - own_centre) / own_units - own_mean)
        self._means[bent], self._units[bent] = centre + units * mean, units
        for exact, estimates in zip(self._found[1:], sampled[1:], strict=True):
            self._correct(exact, estimates)

    def _correct(self, exact: Floats, sampled: Floats) -> None:
        """Overwrite the bent outputs' exact figures with the corrected estimates."""
        estimate, own = np.split(sampled, 2)
        exact[self._is_bent] = estimate + (self._slopes**2 * (exact[self._is_bent] - own).T).T

    def _pairs(self) -> Floats:
        shape = self._n_outputs, self._n_factors, self._n_factors
        pairs = self._exact.pairs() if self._exact else np.zeros(shape)
        if self._sampler:
            interactions = self._shares(self._found.total - self._found.first)[self._is_bent]
            interacts = interactions.max(axis=0) > _SLIGHT_INTERACTION
            self._correct(pairs, self._sampler.pairs(interacts))
            pairs[self._is_bent] *= np.outer(interacts, interacts)
        return self._shares(pairs)

    def _shares(self, parts: Floats) -> Floats:
        whole = np.where(self._found.whole > 0, self._found.whole, np.inf)
        return (parts.T / whole).T.clip(0, 1)


def _sizes(columns: Floats) -> Floats:
    """Each column's largest size, or 1 for a column of zeros."""
    sizes = np.abs(columns).max(axis=0, initial=0.0)
    return np.where(sizes > 0, sizes, 1.0)
