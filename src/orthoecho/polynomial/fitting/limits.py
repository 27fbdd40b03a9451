"""Outside the data, let what it has established go on, and hold the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Flags, Floats, Integers, Terms
from orthoecho.polynomial.fitting.shrinking import NEEDLESS
from orthoecho.polynomial.marginals import Marginal
from orthoecho.stages.kernels.polynomial import expand
from orthoecho.stages.recurrence import Recurrence

# In widths of the domain.
_REACHES = np.append(0.0, np.geomspace(0.002, 10.0, 39))
# A degree is established if it outweighs all above it this many times, in variance.
_LINE_GAP, _CURVE_GAP = 10.0, 25.0
# An input runs on while its change is this many times the doubt of it, in variance.
_CLARITY, _MOST_DOUBT = 4.0, 1.0
# However well a degree is known within the data, this share of it is in doubt outside.
_LEAST_DOUBT = 0.05
# Weights cancel if their squares add up to this many times the variance.
_CANCELLING = 9.0


class Limits(NamedTuple):
    """The fields of a polynomial stage that act outside its data."""

    input_limits: Floats
    is_free: Flags


def limits_of(
    recurrences: Sequence[Recurrence],
    terms: Terms,
    energies: Floats,
    error: float,
    marginals: Sequence[Marginal],
    n_rows: int,
) -> Limits:
    """Each term's squared weight and the squared error are given as shares of the variance.

    The terms below a gap in each of their inputs' weights are established, and go on for ever.
    The others go on while the doubtful part of their change stays well below the whole.
    """
    unseen = error * max(NEEDLESS, 4 / n_rows) + 1e-32  # What a degree that was left out may hold.
    is_free = (terms <= _established(_spectra(terms, energies), unseen)).all(axis=1)
    is_free &= (terms.sum(axis=1) <= 1) | (energies > _CURVE_GAP * unseen)
    limits = np.tile([-np.inf, np.inf], (terms.shape[1], 1))
    if held := np.flatnonzero(terms[~is_free].any(axis=0)).tolist():
        terms = terms[:, held]
        degrees, spectra = terms.max(axis=0), _spectra(terms, energies)
        doubts = np.clip(error, _LEAST_DOUBT * _spectra(terms, energies * ~is_free), spectra)
        each = np.arange(len(held))
        doubts[each, degrees] = np.minimum(unseen, spectra[each, degrees - 1] / _CLARITY)
        longer = [_one_degree_more(recurrences[j], k) for j, k in zip(held, degrees, strict=True)]
        ends = np.array([marginals[j].span for j in held])
        reach = _reach(longer, ends, spectra, doubts, error)
        units = 10.0 ** np.floor(np.log10(np.ptp(ends, axis=1)) - 2)  # Round, for the formula.
        rounded = np.column_stack([np.floor(reach[:, 0] / units), np.ceil(reach[:, 1] / units)])
        limits[held] = np.where(
            units[:, None] < 1,
            rounded / np.rint(1 / units)[:, None].clip(1),
            rounded * units[:, None],
        )
    return Limits(limits, is_free)


def output_limits_of(held_energies: Floats, targets: Floats) -> Floats | None:
    """The targets' range and half as much again each way, for outputs whose weights cancel.

    Such weights tame each other on the rows alone, and not in a gap or a corner that has none.
    """
    if not (cancels := held_energies > _CANCELLING).any():
        return None
    margins = np.where(cancels, np.ptp(targets, axis=0) / 2, np.inf)
    return np.column_stack([targets.min(axis=0) - margins, targets.max(axis=0) + margins])


def _spectra(terms: Terms, energies: Floats) -> Floats:
    """Each input's total over its terms of degree 1, 2, and so on to one past the highest."""
    spectra, (rows, columns) = np.zeros((terms.shape[1], terms.max() + 1)), np.nonzero(terms)
    np.add.at(spectra, (columns, terms[rows, columns] - 1), energies[rows])
    return spectra


def _established(spectra: Floats, unseen: float) -> Integers:
    """Each input's highest degree after which the weights end, and do not merely fade."""
    above = np.cumsum(spectra[:, ::-1], axis=1)[:, ::-1]
    above = np.pad(above[:, 1:], [(0, 0), (0, 1)])
    above[:, 1:] += unseen
    gaps = np.where(np.arange(spectra.shape[1]) == 0, _LINE_GAP, _CURVE_GAP)
    # A series that fades fast has wide gaps too, so the gap must also pass its fall so far.
    is_end = np.square(spectra) > gaps * above * np.cumsum(spectra, axis=1)
    return np.where(is_end, np.arange(1, spectra.shape[1] + 1), 0).max(axis=1)


def _one_degree_more(recurrence: Recurrence, degree: int) -> Recurrence:
    shifts, links = recurrence.shifts[:degree], recurrence.links[: degree + 1]
    longer = (np.append(part, part[-1]) for part in (shifts, links))
    return Recurrence(recurrence.centre, recurrence.scale, *longer)


def _reach(
    recurrences: list[Recurrence], ends: Floats, spectra: Floats, doubts: Floats, error: float
) -> Floats:
    """Each input's low and high limit."""
    places = ends.T[:, None] + np.outer([-1, 1], _REACHES)[:, :, None] * np.ptp(ends, axis=1)
    tops = np.array([recurrence.degree for recurrence in recurrences])
    inputs, powers = np.nonzero(np.arange(tops.max()) < tops[:, None])
    singles = np.zeros((len(inputs), len(ends)), dtype=np.int16)
    singles[np.arange(len(inputs)), inputs] = powers + 1
    values = expand(recurrences, singles, places.reshape(-1, len(ends))).reshape(
        2, len(_REACHES), -1
    )
    with np.errstate(over="ignore", invalid="ignore"):
        changes, starts = np.square(values - values[:, :1]), np.cumsum(tops) - tops
        change, doubt = (
            np.add.reduceat(changes * sizes[inputs, powers], starts, axis=2)
            for sizes in (spectra, doubts)
        )
    is_clear = doubt <= np.clip(change / _CLARITY, min(error, 1.0) / _CLARITY, _MOST_DOUBT)
    steps = np.logical_and.accumulate(is_clear[:, 1:], axis=1).sum(axis=1)
    return np.take_along_axis(places, steps[:, None], axis=1)[:, 0].T
