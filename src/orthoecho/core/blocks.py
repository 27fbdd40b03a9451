"""Blocks of rows: how expansions hand features to readouts without holding them all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers

_BLOCK_VALUES = 2**18
# Fewer rows would make the matrix products on wide blocks inefficient.
_FEWEST_ROWS = 512
_CACHED_VALUES = 2**25


class Block(NamedTuple):
    """Consecutive rows. Readers must not write to the arrays."""

    features: Floats
    targets: Floats
    weights: Floats | None

    def rows(self, span: slice | Integers) -> Block:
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
    # All the targets and weights, where they are at hand without making the features.
    labels: tuple[Floats, Floats | None] | None = None

    def __iter__(self) -> Iterator[Block]:
        return self.read()

    @classmethod
    def of(cls, features: Floats, targets: Floats, weights: Floats | None = None) -> Source:
        """Serve arrays that are already in memory."""
        whole = Block(features, targets, weights)
        n_rows, width = features.shape

        def read() -> Iterator[Block]:
            return map(whole.rows, spans(0, n_rows, width))

        return cls(read, n_rows, width, targets.shape[1:], (targets, weights))

    def map(self, expand: Callable[[Floats], Floats], n_features: int) -> Source:
        """Put each block's features through a function, a few megabytes of its output at a time."""

        def read() -> Iterator[Block]:
            for block in self:
                for span in spans(0, len(block.features), n_features):
                    yield block.rows(span)._replace(features=expand(block.features[span]))

        return replace(self, read=read, n_features=n_features)

    def cached(self) -> Source:
        """Keep the blocks, for a reader that makes many passes, unless they are too many."""
        if self.n_rows * self.n_features > _CACHED_VALUES:
            return self
        blocks = list(self)
        return replace(self, read=lambda: iter(blocks))

    def targets_and_weights(self) -> tuple[Floats, Floats]:
        """Every row's target and weight."""
        if self.labels is not None:
            targets, weights = self.labels
            return targets, np.ones(len(targets)) if weights is None else weights
        parts = [(y, np.ones(len(y)) if weights is None else weights) for _, y, weights in self]
        return np.concatenate([y for y, _ in parts]), np.concatenate([w for _, w in parts])

    def relabelled(self, targets: np.ndarray, weights: Floats | None) -> Source:
        """The same features, with other targets and weights."""

        def read() -> Iterator[Block]:
            start = 0
            for block in self:
                span = slice(start, start := start + len(block.features))
                yield Block(block.features, targets[span], None if uneven is None else uneven[span])

        uneven = None if weights is None or np.all(weights == 1) else weights
        return replace(self, read=read, output_shape=targets.shape[1:], labels=(targets, uneven))

    def without_weightless_rows(self) -> Source:
        """Leave out the rows whose weight is zero."""

        def read() -> Iterator[Block]:
            for block in self:
                if block.weights is None or block.weights.all():
                    yield block
                elif block.weights.any():
                    yield block.rows(np.flatnonzero(block.weights))

        targets, weights = self.targets_and_weights()
        if weights.all():
            return self
        labels = targets[weights > 0], weights[weights > 0]
        return replace(self, read=read, n_rows=len(labels[0]), labels=labels)

    def thinned(self, step: int) -> Source:
        """Every ``step``-th row."""

        def read() -> Iterator[Block]:
            pieces = (block.rows(slice(None, None, step)) for block in self)
            while group := list(islice(pieces, step)):
                yield _joined(group)

        return replace(self, read=read, n_rows=self.n_rows // step, labels=None)

    def in_long_blocks(self, n_rows: int) -> Source:
        """The same rows, joined into blocks of about so many."""

        def read() -> Iterator[Block]:
            group: list[Block] = []
            for block in self:
                group.append(block)
                if sum(len(one.features) for one in group) >= n_rows:
                    yield _joined(group)
                    group = []
            if group:
                yield _joined(group)

        return replace(self, read=read)

    def gather(self) -> Block:
        """Join all the blocks, for a reader that cannot work in pieces."""
        return _joined(list(self))


def _joined(blocks: list[Block]) -> Block:
    features, targets, weights = zip(*blocks, strict=True)
    joined_weights = None if weights[0] is None else np.concatenate(weights)
    return Block(np.concatenate(features), np.concatenate(targets), joined_weights)


def spans(start: int, stop: int, width: int) -> Iterator[slice]:
    """Cut a range of rows into blocks of a few megabytes."""
    length = max(_FEWEST_ROWS, _BLOCK_VALUES // max(width, 1))
    return (slice(row, min(row + length, stop)) for row in range(start, stop, length))


def column_scaling(X: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """Each column's mean and deviation, by blocks. A constant column has deviation 0."""
    if weights is not None and not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    # By columns, which keeps NumPy's inner loops long.
    X = np.asfortranarray(X) if X.size <= 4 * _BLOCK_VALUES else X
    low, high = X.min(axis=0), X.max(axis=0)
    # Working in units of the range keeps squares from overflowing or vanishing.
    unit = np.where(high > low, high / 2 - low / 2, 1.0)

    def average(of: Callable[[Floats], Floats]) -> Floats:
        cuts = spans(0, len(X), X.shape[1])
        if weights is None:
            return np.sum([of(X[span]).sum(axis=0) for span in cuts], axis=0) / len(X)
        return np.sum([weights[span] @ of(X[span]) for span in cuts], axis=0) / weights.sum()

    mean = low + unit * average(lambda rows: (rows - low) / unit)
    variance = average(lambda rows: np.square((rows - mean) / unit))
    varies = high - low > 4 * np.spacing(np.abs(mean))
    return mean, np.where(varies, unit * np.sqrt(variance), 0.0)
