"""Checks on data and settings, with errors that say what to change."""

import math
import numbers
from collections.abc import Callable, Collection, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from orthoecho.core.arrays import Data, Floats, Seed

Method = TypeVar("Method", bound=Callable[..., Any])


def all_or_nothing(fit: Method) -> Method:
    """Make a failed or interrupted fit leave the estimator as it was.

    The method must rebind fitted attributes, never change them in place.
    """

    @wraps(fit)
    def guarded(self: Any, *arguments: Any, **keywords: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *arguments, **keywords)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return cast(Method, guarded)


def require_finite(
    values: Floats, name: str, columns: Sequence[str] | None = None, first_row: int = 0
) -> Floats:
    """Return the values, or name the row and column of the first NaN or infinity."""
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(values.sum()):
            return values
    places = np.argwhere(~np.isfinite(values))
    if len(places) == 0:
        return values
    row, *rest = places[0].tolist()
    where = f"row {first_row + row}"
    if rest:
        where += f", column {rest[0] if columns is None else repr(columns[rest[0]])}"
    kind = "NaN" if np.isnan(values[tuple(places[0])]) else "infinity"
    raise ValueError(
        f"{name} contains {kind} at {where} (counting from 0): fill that value in or drop the row."
    )


def _require_numbers(values: Data, name: str) -> None:
    """Name the first column of a DataFrame or Series that holds dates or text."""
    if not hasattr(values, "iloc") or all(kind.kind in "fiub" for kind in np.ravel(values.dtypes)):
        return
    frame = values.to_frame() if values.ndim == 1 else values
    for label, column in frame.select_dtypes(exclude=["number", "bool"]).items():
        where = f"Column {label!r} of {name}" if values.ndim == 2 else name
        if column.dtype.kind == "M":
            raise ValueError(f"{where} holds dates: make it the index, or leave it out.")
        try:
            column.astype(np.float64)
        except (TypeError, ValueError) as error:
            cure = "encode it, as pandas.get_dummies does, or leave it out"
            cure = "to predict labels, use a classifier" if values.ndim == 1 else cure
            raise ValueError(f"{where} holds more than numbers ({error}): {cure}.") from error


def as_inputs(estimator: Any, X: Data, *, reset: bool, name: str = "X") -> Floats:
    """Convert inputs to a float64 matrix, recording or checking their columns."""
    # scikit-learn's check costs more than a small prediction, and a plain matrix needs none.
    is_plain = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size > 0
    is_plain = is_plain and not hasattr(estimator, "feature_names_in_")
    if is_plain and reset:
        estimator.n_features_in_ = X.shape[1]
    elif not is_plain or X.shape[1] != getattr(estimator, "n_features_in_", None):
        _require_numbers(X, name)
        X = validate_data(estimator, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
    return X


def check_inputs(estimator: Any, X: Data, *, reset: bool, name: str = "X") -> Floats:
    """``as_inputs``, which must also be finite."""
    X = as_inputs(estimator, X, reset=reset, name=name)
    return require_finite(X, name, getattr(estimator, "feature_names_in_", None))


def _require_given(y: Data) -> None:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")


def check_targets(y: Data, n_rows: int, name: str = "y", unused_rows: int = 0) -> Floats:
    """Convert targets to a float64 vector or matrix, finite after the first ``unused_rows``."""
    _require_given(y)
    columns = getattr(y, "columns", None)
    if not (type(y) is np.ndarray and y.dtype == np.float64 and y.ndim in (1, 2) and y.size):
        _require_numbers(y, name)
        y = check_array(y, dtype=np.float64, ensure_2d=False, ensure_all_finite=False)
    if len(y) != n_rows:
        raise ValueError(f"X has {n_rows} rows but {name} has {len(y)}: give one target a row.")
    require_finite(y[unused_rows:], name, columns, unused_rows)
    return y


def check_labels(y: Data, n_rows: int) -> np.ndarray:
    """Convert class labels to a vector with one for each row or sequence."""
    _require_given(y)
    is_plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iubU"
    labels = y if is_plain else column_or_1d(y, warn=True)
    if len(labels) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows or sequences but y has {len(labels)}: give one each."
        )
    if labels.dtype.kind == "f":
        require_finite(labels, "y")
    if labels.dtype.kind == "O":
        for row, label in enumerate(labels):
            if not isinstance(label, str) and isinstance(labels[0], str):
                raise ValueError(f"y has {label!r} among its text labels at row {row}: mend it.")
    if not (is_plain or isinstance(labels[0], str)):
        check_classification_targets(labels)
    return labels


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
    value: Any,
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
    is_number = isinstance(value, numbers.Integral if whole else numbers.Real)
    if is_number and math.isfinite(value) and low <= value <= high and not (above and value == low):
        return
    wanted = "a whole number" if whole else "a finite number"
    limits = [f"{'above' if above else 'at least'} {low:,}"] if low > -math.inf else []
    limits += [f"at most {high:,}"] if high < math.inf else []
    wanted += f" ({' and '.join(limits)})" if limits else ""
    raise ValueError(f"{name} must be {' or '.join([wanted, *map(repr, also)])}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> None:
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


def input_names(estimator: Any) -> list[str]:
    """The column names seen in fit, or x0, x1, …"""
    default = (f"x{column}" for column in range(estimator.n_features_in_))
    return list(getattr(estimator, "feature_names_in_", default))
