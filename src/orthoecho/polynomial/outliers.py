"""Rows that spoil the fit to all the others, as a slipped decimal point does."""

from collections.abc import Sequence

import numpy as np

from orthoecho.core.arrays import Floats, Integers

# A suspect's squared error is this many times the mean of the smaller ones.
_SUSPECT = 50.0
_MOST_SHARE = 0.01
# Without the suspects, the others' squared error must fall this many times.
RELIEF = 4.0
_NAMED = 5


def suspects(losses: Floats) -> Integers:
    """The few rows whose squared errors stand far above the rest, and outweigh them."""
    order = np.argsort(-losses, kind="stable")
    most = min(1 + int(_MOST_SHARE * len(losses)), len(losses) - 1)
    rests = np.cumsum(losses[order][::-1])[::-1][1 : most + 1]
    counts = np.arange(1, most + 1)
    is_apart = losses[order[:most]] * (len(losses) - counts) > _SUSPECT * rests
    outweighs = np.cumsum(losses[order[:most]]) > rests
    return np.sort(order[: counts[is_apart & outweighs].max(initial=0)])


def outliers_note(rows: Sequence[int], cure: str = "robust=False", first: int = 0) -> str:
    """Say which rows were set aside, counting from ``first``."""
    named = ", ".join(str(row + first) for row in rows[:_NAMED]) + ", …" * (len(rows) > _NAMED)
    return (
        f"Set aside {len(rows):,} row(s) that spoil the fit to the others (row {named}, counting "
        f"from {first}): check for typing errors, or keep them with {cure}."
    )
