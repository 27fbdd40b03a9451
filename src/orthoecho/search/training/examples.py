"""The rows that a mask learns from, and the part of them that judges it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Flags, Floats, Integers
from orthoecho.core.blocks import column_scaling
from orthoecho.stages import DelayLine
from orthoecho.stages.branches import stretch_shares

_HELD_SHARE = 0.2
# More targets than this are stood in for by their principal components.
_MOST_OUTPUTS = 16


class Piece(NamedTuple):
    """Consecutive rows of one recording."""

    rows: slice
    first: int  # The recording's first row.
    items: slice  # The rows again, or their sequence.
    shares: Floats | None  # Of a sequence: each row's share in each of its stretches.
    ends_item: bool


@dataclass(frozen=True)
class Examples:
    """An *item* has targets and a weight. It is a row or, if there are stretches, a recording."""

    rows: Floats
    edges: Integers  # The recordings' first rows, and then the end.
    targets: Floats  # Standardised, of shape (n_items, n_outputs).
    weights: Floats
    is_held: Flags
    n_stretches: int | None = None

    @cached_property
    def extremes(self) -> Floats:
        """Each input's least value, and its greatest."""
        return np.array([self.rows.min(axis=0), self.rows.max(axis=0)])

    def pieces(self, most_rows: int, stop: int | None = None) -> Iterator[Piece]:
        """Go through the rows, or those before ``stop``."""
        for index, (first, end) in enumerate(pairwise(self.edges.tolist())):
            for start in range(first, min(end, stop or end), most_rows):
                rows = slice(start, min(start + most_rows, end, stop or end))
                if self.n_stretches is None:
                    yield Piece(rows, first, rows, None, True)
                    continue
                shares = stretch_shares(end - first, self.n_stretches)
                own = shares[:, start - first : rows.stop - first]
                yield Piece(rows, first, slice(index, index + 1), own, rows.stop == end)

    @cached_property
    def end_of_learning(self) -> int:
        """The row from which all the items are held out."""
        stop = int(np.flatnonzero(self.weights * ~self.is_held)[-1]) + 1
        return stop if self.n_stretches is None else int(self.edges[stop])

    def inputs(self, line: DelayLine, piece: Piece) -> Floats:
        """What multiplies each tap's mask, and then the bias, at each row of a piece."""
        (mean, factor), rows = line.scaling(), np.arange(piece.rows.start, piece.rows.stop)
        earlier = rows[:, None] - np.append(0, line.input_delays)
        standard = (
            (self.rows[earlier.clip(0)] - mean) * factor * (earlier >= piece.first)[..., None]
        )
        return np.column_stack([standard.reshape(len(rows), -1), np.ones(len(rows))])


def standardised(targets: Floats, weights: Floats) -> Floats:
    """Targets of variance 1 on average, and 0 where they have no weight."""
    targets = np.where(weights[:, None] > 0, targets.reshape(len(targets), -1), 0.0)
    mean, deviation = column_scaling(targets, weights)
    targets = (targets - mean) / np.where(deviation > 0, deviation, np.inf) * (weights[:, None] > 0)
    if targets.shape[1] > _MOST_OUTPUTS:
        axes = np.linalg.eigh(targets.T * weights @ targets)[1]
        targets = targets @ axes[:, -_MOST_OUTPUTS:]
    return targets / np.sqrt(np.average(np.square(targets), axis=0, weights=weights).mean() or 1)


def latest(weights: Floats) -> Flags:
    """The last fifth of the items that count."""
    counts = weights > 0
    return counts & (np.cumsum(counts) > (1 - _HELD_SHARE) * counts.sum())


def some_of_each(codes: Integers, rng: np.random.Generator) -> Flags:
    """A fifth of each class, at random. A lone member stays."""
    order = np.lexsort([rng.random(len(codes)), codes])
    ranks = np.arange(len(codes)) - codes[order].searchsorted(codes[order])
    return (ranks % round(1 / _HELD_SHARE) == 1)[order.argsort()]
