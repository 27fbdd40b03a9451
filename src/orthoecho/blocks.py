"""Blocks of rows: how expansions hand features to readouts without holding them all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from orthoecho.arrays import Floats, Integers

_BLOCK_VALUES = 2**18
# Fewer rows would make the matrix products on wide blocks inefficient.
_FEWEST_ROWS = 512


class Block(NamedTuple):
    """Consecutive rows. Readers must not write to the arrays."""

    features: Floats
    targets: Floats
    weights: Floats | None

    def rows(self, span: slice | Integers) -> "Block":
        """Some of the rows."""
        weights = None if self.weights is None else self.weights[span]
        return Block(self.features[span], self.targets[span], weights)


@dataclass(frozen=True)
class Source:
    """Blocks in time order, which come out the same each time they are read."""

    read: Callable[[], Iterator[Block]]
    n_rows: int
    n_features: int
    output_shape: tuple[int, ...]  # Of one row of the targets.

    def __iter__(self) -> Iterator[Block]:
        return self.read()

    @classmethod
    def of(cls, features: Floats, targets: Floats, weights: Floats | None = None) -> "Source":
        """Serve arrays that are already in memory."""
        whole = Block(features, targets, weights)
        n_rows, width = features.shape
        return cls(
            lambda: map(whole.rows, spans(0, n_rows, width)), n_rows, width, targets.shape[1:]
        )

    def gather(self) -> Block:
        """Join all the blocks, for a reader that cannot work in pieces."""
        features, targets, weights = zip(*self, strict=True)
        return Block(
            np.concatenate(features),
            np.concatenate(targets),
            None if weights[0] is None else np.concatenate(weights),
        )


def spans(start: int, stop: int, width: int) -> Iterator[slice]:
    """Cut a range of rows into blocks of a few megabytes."""
    length = max(_FEWEST_ROWS, _BLOCK_VALUES // max(width, 1))
    return (slice(row, min(row + length, stop)) for row in range(start, stop, length))


def column_scaling(X: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and deviation, by blocks. A constant column has deviation 0."""
    low, high = X.min(axis=0), X.max(axis=0)
    # Working in units of the range keeps squares from overflowing or vanishing.
    unit = np.where(high > low, high / 2 - low / 2, 1.0)
    pieces = [X[span] for span in spans(0, len(X), X.shape[1])]
    mean = low + unit * (sum(((piece - low) / unit).sum(axis=0) for piece in pieces) / len(X))
    squares = sum(np.square((piece - mean) / unit).sum(axis=0) for piece in pieces)
    varies = high - low > 4 * np.spacing(np.abs(mean))
    return mean, np.where(varies, unit * np.sqrt(squares / len(X)), 0.0)
