"""Outside the data, let what it has established go on, and hold the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers, Terms
from orthoecho.polynomial.marginals import Marginal
from orthoecho.polynomial.shrinking import NEEDLESS
from orthoecho.stages.kernels.polynomial import expand
from orthoecho.stages.recurrence import Recurrence

# In widths of the domain.
_REACHES = np.append(0.0, np.geomspace(0.002, 10.0, 39))
# A degree is established if it outweighs all above it this many times, in variance.
_LINE_GAP, _CURVE_GAP = 10.0, 1000.0
# An input runs on while its change is this many times the doubt of it, in variance.
_CLARITY = 4.0
# However well a degree is known within the data, this share of it is in doubt outside.
_LEAST_DOUBT = 0.05


class Limits(NamedTuple):
    """The fields of a polynomial stage that act outside its data."""

    input_limits: Floats
    free_degrees: Integers


def limits_of(
    recurrences: Sequence[Recurrence],
    terms: Terms,
    energies: Floats,
    error: float,
    marginals: Sequence[Marginal],
    n_rows: int,
) -> Limits:
    """Each term's squared weight and the squared error are given as shares of the variance.

    The degrees up to a gap in an input's weights are established, and go on for ever. The others
    go on while the doubtful part of their change stays below the rest of it.
    """
    degrees, (rows, columns) = terms.max(axis=0).astype(np.int64), np.nonzero(terms)
    spectra = np.zeros((len(degrees), degrees.max() + 1))  # Column k has the degree k + 1.
    np.add.at(spectra, (columns, terms[rows, columns] - 1), energies[rows])
    unseen = error * max(NEEDLESS, 4 / n_rows) + 1e-32  # What a degree that was left out may hold.
    free = _established(spectra, unseen)
    limits = np.tile([-np.inf, np.inf], (len(degrees), 1))
    if len(held := np.flatnonzero(free < degrees)):
        ends = np.array([
            (min(m.low, m.points[0]), max(m.high, m.points[-1])) for m in map(marginals.__getitem__, held)
        ])  # fmt: skip
        doubts = np.clip(error, _LEAST_DOUBT * spectra[held], spectra[held])
        doubts[np.arange(len(held)), degrees[held]] = unseen
        longer = [_one_degree_more(recurrences[j], degrees[j]) for j in held]
        limits[held] = _reach(longer, ends, spectra[held], doubts, error)
    return Limits(limits, free)


def _established(spectra: Floats, unseen: float) -> Integers:
    """Each input's highest degree after which the weights end, and do not merely fade."""
    above = np.cumsum(spectra[:, ::-1], axis=1)[:, ::-1]
    above = np.pad(above[:, 1:], [(0, 0), (0, 1)])
    above[:, 1:] += unseen
    gaps = np.where(np.arange(spectra.shape[1]) == 0, _LINE_GAP, _CURVE_GAP)
    # A series that fades fast has wide gaps too, so the gap must also pass its fall so far.
    is_end = np.square(spectra) > gaps * above * np.cumsum(spectra, axis=1)
    return (is_end * np.arange(1, spectra.shape[1] + 1)).max(axis=1)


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
    is_clear = doubt <= np.clip(change / _CLARITY, min(error, 1.0), 1.0)
    steps = np.logical_and.accumulate(is_clear[:, 1:], axis=1).sum(axis=1)
    return np.take_along_axis(places, steps[:, None], axis=1)[:, 0].T
