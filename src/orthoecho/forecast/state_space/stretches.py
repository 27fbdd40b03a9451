"""Cut recordings into short simulations, each of which starts as a user's would."""

from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Flags, Floats

# The observer is given from 20 to 60 rows, and is not judged on the first 20.
_SETTLING, _MOST_KNOWN = 20, 60
# Longer stretches make the error rugged, and too few starts leave the observer's gain to chance.
_LONGEST, _FEWEST = 1000, 5


class Stretches(NamedTuple):
    """Simulations from rest. The arrays hold all their rows, one after another."""

    runs: list[Floats]  # The rows that the model is given: NaN where it is to run free.
    targets: Floats
    is_scored: Flags


def cut(pieces: list[Floats], n_outputs: int, n_rows: int) -> Stretches:
    """About ``n_rows`` rows, spread evenly. Where the pieces have fewer, the stretches overlap."""
    sizes = np.array([len(piece) for piece in pieces])
    edges = np.append(0, sizes.cumsum())
    lengths = np.minimum(sizes, min(_LONGEST, max(edges[-1] // _FEWEST, 3 * _MOST_KNOWN)))
    count = int(np.ceil(n_rows * edges[-1] / (sizes @ lengths)))
    runs, targets, is_scored = [], [], []
    for index in range(count):
        middle = (2 * index + 1) * edges[-1] // (2 * count)
        which = np.searchsorted(edges, middle, side="right") - 1
        length = lengths[which]
        start = np.clip(middle - edges[which] - length // 2, 0, sizes[which] - length)
        rows = np.array(pieces[which][start : start + length], np.float64, order="C")
        targets.append(rows[:, :n_outputs].copy())
        # Steps of the golden ratio spread the counts evenly, however few there are.
        n_known = _SETTLING + int(index * 0.618 % 1 * (_MOST_KNOWN - _SETTLING))
        shrink = min(length / (3 * _MOST_KNOWN), 1)
        rows[int(np.ceil(n_known * shrink)) :, :n_outputs] = np.nan
        runs.append(rows)
        is_scored.append(np.arange(length) >= _SETTLING * shrink)
    return Stretches(runs, np.concatenate(targets), np.concatenate(is_scored))
