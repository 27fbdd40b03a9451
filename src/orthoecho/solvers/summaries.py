"""What least squares needs to know of the rows, in space independent of their number.

Both summaries describe Z = √w · [1, X − shift, y − shift]. The shift is the first rows' mean:
it keeps an offset in the data from swamping its spread.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import TypedDict

import numpy as np
from scipy.linalg import lapack

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Block, Source
from orthoecho.core.threads import in_threads

MOST_FOLDS = 8
# Above this many columns, the folds' Gram matrices would take over a gigabyte.
_WIDE, _MOST_WIDE_FOLDS = 4000, 4
_QR_PANEL = 32
_SHIFT_ROWS = 128


class Summary(TypedDict, total=False):
    """Either ``folds`` or ``triangle``, and how to read it. It is empty before any rows."""

    shift: Floats
    unit: int  # The largest weight that every row's is a whole multiple of; 0 if there is none.
    n_rows: int
    fold_rows: int
    folds: list[Floats]
    triangle: Floats


def exact_mean(rows: Floats) -> Floats:
    """The mean of some rows, exact for a constant column."""
    return rows[0] + (rows - rows[0]).mean(axis=0)


def _first_mean(block: Block) -> Floats:
    """The mean of the first rows that count."""
    counted = np.flatnonzero([] if block.weights is None else block.weights)
    first = counted[:_SHIFT_ROWS] if len(counted) else slice(_SHIFT_ROWS)
    return exact_mean(np.column_stack([block.features[first], block.targets[first]]))


def _augment(block: Block, shift: Floats) -> Floats:
    n_rows, n_features = block.features.shape
    rows = np.empty((n_rows, 1 + len(shift)))
    rows[:, 0] = 1.0
    np.subtract(block.features, shift[:n_features], out=rows[:, 1 : 1 + n_features])
    np.subtract(
        block.targets.reshape(n_rows, -1), shift[n_features:], out=rows[:, 1 + n_features :]
    )
    if block.weights is not None:
        rows *= np.sqrt(block.weights)[:, None]
    return rows


def _with_shift(blocks: Iterable[Block], summary: Summary) -> Iterator[Block]:
    """Pass blocks on, noting in the summary what must be seen in order."""
    for block in blocks:
        if "shift" not in summary:
            summary["shift"] = _first_mean(block)
        weights, unit = np.ones(1) if block.weights is None else block.weights, summary.get("unit")
        if unit == 0 or np.any(weights % 1) or weights.max() > 2**53:
            summary["unit"] = 0
        elif weights.any():
            summary["unit"] = int(np.gcd.reduce(weights.astype(np.int64), initial=unit or 0))
        yield block


def fold_length(n_rows: int, most_folds: int = MOST_FOLDS) -> int:
    """The least power of two that cuts the rows into few enough folds."""
    return 1 << (max(int(n_rows) - 1, 0) // most_folds).bit_length()


def add_to_folds(before: Summary, source: Source, most_folds: int = MOST_FOLDS) -> Summary:
    """Sum ZᵀZ over stretches of consecutive rows: the folds of a blocked cross-validation.

    A fold's length is a power of two, doubled as rows arrive, so the folds depend on the number
    of rows alone and not on how they were handed over.
    """
    summary: Summary = {"n_rows": 0, "fold_rows": 1, "folds": []}
    summary |= before
    folds, fold_rows, seen = list(summary["folds"]), summary["fold_rows"], summary["n_rows"]
    total_rows = seen + source.n_rows
    most_folds = min(most_folds, MOST_FOLDS if source.n_features < _WIDE else _MOST_WIDE_FOLDS)

    def pieces() -> Iterator[tuple[int, Block]]:
        nonlocal fold_rows, folds, seen
        for block in _with_shift(source, summary):
            while fold_rows < fold_length(total_rows, most_folds):
                fold_rows *= 2
                folds = [reduce(np.add, folds[i : i + 2]) for i in range(0, len(folds), 2)]
            start = 0
            while start < len(block.features):
                count = min(len(block.features) - start, fold_rows - seen % fold_rows)
                yield seen // fold_rows, block.rows(slice(start, start + count))
                start, seen = start + count, seen + count

    def gram(piece: tuple[int, Block]) -> tuple[int, Floats]:
        rows = _augment(piece[1], summary["shift"])
        with np.errstate(over="ignore", invalid="ignore"):
            return piece[0], rows.T @ rows

    owned = -1  # Earlier folds may be shared with the summary before this call.
    for index, product in in_threads(gram, pieces(), source.n_rows * source.n_features**2):
        if index == owned:
            folds[index] += product
        elif index < len(folds):
            folds[index] = folds[index] + product
        else:
            folds.append(product)
        owned = index
    if not all(np.isfinite(fold.trace()) for fold in folds):
        raise ValueError("The values are too large to square: rescale them to below 1e150.")
    return summary | {"folds": folds, "fold_rows": fold_rows, "n_rows": total_rows}


def add_to_triangle(before: Summary, blocks: Iterable[Block]) -> Summary:
    """Update R, with RᵀR = ZᵀZ, by QR: slower than ZᵀZ, but the conditioning is not squared."""
    summary = before.copy()
    triangle = summary.get("triangle")
    if triangle is None and "folds" in summary:
        triangle = _root(total_gram(summary))
        del summary["folds"]
    for block in _with_shift(blocks, summary):
        rows = _augment(block, summary["shift"])
        width = rows.shape[1]
        triangle = np.zeros((width, width)) if triangle is None else triangle
        triangle = lapack.dtpqrt(0, min(_QR_PANEL, width), triangle, rows)[0]
    assert triangle is not None
    return summary | {"triangle": triangle}


def _root(gram: Floats) -> Floats:
    """A triangle R with RᵀR = gram, which may be singular."""
    scale = np.sqrt(gram.diagonal())
    scale[scale == 0] = 1.0
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    values[values < len(gram) * np.finfo(float).eps] = 0.0
    return np.linalg.qr(np.sqrt(values)[:, None] * vectors.T * scale).R


def total_gram(summary: Summary) -> Floats:
    """ZᵀZ over all the rows."""
    return reduce(np.add, summary["folds"])


def centred(gram: Floats) -> tuple[Floats, Floats]:
    """Split ZᵀZ into the mean (less the shift) and the products about that mean."""
    mean = gram[0, 1:] / gram[0, 0]
    products = np.outer(gram[0, 1:], -mean)
    products += gram[1:, 1:]
    return mean, products
