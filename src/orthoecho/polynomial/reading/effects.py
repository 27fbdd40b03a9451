"""What one column does to a model's predictions, close to the rows that occur."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.checks import check_choice
from orthoecho.stages import Stages
from orthoecho.stages.base import start
from orthoecho.stages.encode import CategoryColumn, encoding_of, split_encoding

_N_STEPS = 49
# A step into the outermost rows can be long, and would carry its rows off the data.
_TAIL = 0.01


class Effect(NamedTuple):
    """A column's effect, whose mean over the rows is zero.

    Attributes
    ----------
    name : str
    points : ndarray of shape (n_points,)
        Values of the column: numbers in rising order, or the names of categories.
    effects : ndarray of shape (n_points, n_outputs)
    seen : ndarray of shape (n_rows,)
        The column's value in each row, less the outermost 1% of a number's at either end.
    """

    name: str
    points: np.ndarray
    effects: Floats
    seen: np.ndarray


def local_effect(stages: Stages, X: Floats, name: str) -> Effect:
    """Move each row a small step in one column, and add up the mean changes in the prediction.

    Unlike partial dependence, these accumulated local effects (Apley and Zhu, 2020) never pair a
    value with rows that are far from it. Categories step in the order of their mean predictions.

    Parameters
    ----------
    stages : tuple of stages
        A fitted regressor's ``stages_``. It must have no memory.
    X : ndarray of shape (n_rows, n_inputs)
        Rows, from its ``encode``.
    name : str
        The column.

    Returns
    -------
    Effect

    Examples
    --------
    >>> from orthoecho import PolynomialRegressor
    >>> X = np.array([[0.0], [1.0], [2.0]] * 9)
    >>> model = PolynomialRegressor().fit(X, 5 + 3 * X[:, 0])
    >>> local_effect(model.stages_, model.encode(X), "x0").effects.ravel().round(6) + 0
    array([-3.,  0.,  3.])
    """
    encoding, predict = encoding_of(stages), start(split_encoding(stages)[1]).apply
    check_choice("name", name, [column.name for column in encoding.columns if column.inputs()])
    place = encoding.names.index(name)
    column, inputs = encoding.columns[place], np.flatnonzero(encoding.owners == place)
    if isinstance(column, CategoryColumn):
        return _of_categories(predict, X, inputs, column)
    x = X[:, inputs[0]]
    points = np.unique(
        np.quantile(x, np.linspace(_TAIL, 1 - _TAIL, _N_STEPS + 1), method="nearest")
    )
    points = points if len(points) > 1 else np.unique([x.min(), x.max()])
    is_within = (points[0] <= x) & (x <= points[-1])
    X, x = X[is_within], x[is_within]
    effects = _accumulated(predict, X, inputs, x, points, points[:, None])
    return Effect(name, points, effects, x)


def _of_categories(
    predict: Callable[[Floats], Floats], X: Floats, inputs: np.ndarray, column: CategoryColumn
) -> Effect:
    settings = np.eye(len(column.levels))[:, column.n_skipped :]
    # The nearest setting to each row, since an unknown value is a blend of them.
    codes = (2 * X[:, inputs] @ settings.T - settings.sum(axis=1)).argmax(axis=1)
    present, codes = np.unique(codes, return_inverse=True)
    order = np.argsort(np.bincount(codes, predict(X)[:, 0]) / np.bincount(codes))
    places, levels = np.argsort(order)[codes], np.array(column.levels, object)[present[order]]
    effects = _accumulated(
        predict, X, inputs, places, np.arange(len(order)), settings[present[order]]
    )
    return Effect(column.name, levels, effects, levels[places])


def _accumulated(
    predict: Callable[[Floats], Floats],
    X: Floats,
    inputs: np.ndarray,
    x: np.ndarray,
    points: np.ndarray,
    settings: Floats,
) -> Floats:
    """The effect at each point, where the inputs take that point's settings."""

    def at(rows: Floats, setting: Floats) -> Floats:
        rows[:, inputs] = setting
        return predict(rows).mean(axis=0)

    steps = [0 * predict(X[:1])[0]]
    for index in range(1, len(points)):
        rows = X[(points[index - 1] <= x) & (x <= points[index])]
        steps.append(at(rows, settings[index]) - at(rows, settings[index - 1]))
    effects = np.cumsum(steps, axis=0)
    return effects - [np.interp(x, points, own).mean() for own in effects.T]
