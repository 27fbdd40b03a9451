"""Checks on data and settings, with errors that say what to change."""

import math
import numbers
from collections.abc import Collection, Sequence
from typing import cast

import numpy as np

from orthoecho.core.arrays import Data, Floats, Seed


def are_finite(values: Floats) -> bool:
    """Whether there is no NaN or infinity. The sum says so, unless it overflows."""
    with np.errstate(over="ignore", invalid="ignore"):
        return math.isfinite(values.sum()) or bool(np.isfinite(values).all())


def require_finite(
    values: Floats, name: str, columns: Sequence[str] | None = None, first_row: int = 0
) -> Floats:
    """Return the values, or name the row and column of the first NaN or infinity."""
    if are_finite(values):
        return values
    places = np.argwhere(~np.isfinite(values))
    row, *rest = places[0].tolist()
    where = f"row {first_row + row}"
    if rest:
        where += f", column {rest[0] if columns is None else repr(columns[rest[0]])}"
    kind = "NaN" if np.isnan(values[tuple(places[0])]) else "infinity"
    raise ValueError(
        f"{name} contains {kind} at {where} (counting from 0): fill that value in or drop the row."
    )


def check_weights(sample_weight: Data, n_rows: int, *, may_be_zero: bool = False) -> Floats | None:
    """Convert sample weights to a vector of non-negative numbers, not all zero."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but needs ({n_rows},).")
    if require_finite(weights, "sample_weight").min() < 0:
        raise ValueError(f"sample_weight is negative at row {weights.argmin()}: use 0 or more.")
    if not (may_be_zero or weights.any()):
        raise ValueError("Every sample weight is zero: give at least one row a positive weight.")
    return weights


def check_number(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    whole: bool = False,
    above: bool = False,
    also: Collection[str | None] = (),
) -> None:
    """Require a finite number from ``low`` (excluded if ``above``) to ``high``, or a word."""
    if isinstance(value, str | None) and value in also:
        return
    if isinstance(value, numbers.Integral if whole else numbers.Real):
        number = cast(float, value)
        if math.isfinite(number) and low <= number <= high and not (above and number == low):
            return
    wanted = "a whole number" if whole else "a finite number"
    limits = [f"{'above' if above else 'at least'} {low:,}"] if low > -math.inf else []
    limits += [f"at most {high:,}"] if high < math.inf else []
    wanted += f" ({' and '.join(limits)})" if limits else ""
    raise ValueError(f"{name} must be {' or '.join([wanted, *map(repr, also)])}, not {value!r}.")


def check_level(name: str, value: float) -> None:
    """Require the probability of an interval."""
    check_number(name, value, 0, 1, above=True)
    if value == 1:
        raise ValueError(f"{name} must be below 1, since no interval is certain: try 0.99.")


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    """Require one of a few words."""
    if not (isinstance(value, str | None) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def draw_seed(random_state: Seed) -> int:
    """Turn any form of ``random_state`` into one whole number that can be stored."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    check_number("random_state", random_state, 0, whole=True, also=[None])
    return int(random_state)
