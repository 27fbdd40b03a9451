"""Which sweeps suit the lanes, and the way from their points to their scores."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from orthoecho.analysis import memory
from orthoecho.analysis.responses import random_input, seed_for
from orthoecho.core.arrays import Floats
from orthoecho.core.checks import check_number
from orthoecho.core.compiled.vector import LANES
from orthoecho.core.lags import lag_matrix
from orthoecho.estimator.parts import seeded
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.readout.ridge import RidgeReadout, checked_penalty
from orthoecho.reservoir.delay import DelayReservoir
from orthoecho.search.lanes.readouts import Readouts, Regression
from orthoecho.search.lanes.states import Bank, Experiment, can_step_together
from orthoecho.search.tasks import Memory, Prediction, Task, reservoir_of, weighted_variance
from orthoecho.solvers.penalty_search import COSTLY_FEATURES
from orthoecho.stages import DelayLine, nodes
from orthoecho.stages.delay_line import MOST_BITS

_SETTINGS = "beta", "gamma", "phi"
# With more nodes, eight readouts no longer stay in the cache, or a single fit joins its folds.
_MOST_NODES = min(160, COSTLY_FEATURES - 1)
# Of the drive, which all the points share, and of eight points' predictions.
_MOST_VALUES = 4_000_000


class _Problem(NamedTuple):
    """A task, as a reservoir's run and a regression on its states."""

    rows: Floats
    n_fitted: int  # The rows that the reservoir is fitted to.
    reservoir: DelayReservoir  # A copy.
    regression: Regression
    washout: Callable[[DelayLine], int]
    judge: Callable[[Floats], Floats]  # Each lane's score, from the predictions.


def lane_names(model: BaseEstimator) -> list[str]:
    """The model's names for the settings in which the points of one batch may differ."""
    prefix = "" if isinstance(model, DelayReservoir) else "reservoir__"
    return [prefix + name for name in _SETTINGS]


def suits_lanes(model: BaseEstimator, task: Task) -> bool:
    """Whether this is a small delay reservoir, read out by ridge regression on one recording."""
    reservoir = model.reservoir if isinstance(model, ReservoirRegressor) else model
    n_nodes = reservoir.n_nodes if isinstance(reservoir, DelayReservoir) else None
    if not isinstance(n_nodes, int) or n_nodes > _MOST_NODES:
        return False
    if not (isinstance(model, ReservoirRegressor) and isinstance(task, Prediction)):
        return isinstance(task, Memory)
    readout = RidgeReadout() if model.readout is None else model.readout
    n_targets = np.size(task.y) // len(task.y)
    return (
        type(readout) is RidgeReadout
        and model.degree == 1
        and isinstance(task.X, np.ndarray)
        and n_targets <= (1 if readout.chooses_regularisation() else _MOST_NODES)
        and len(task.X) * max(n_nodes, LANES * n_targets) <= _MOST_VALUES
    )


def score_in_lanes(
    model: BaseEstimator, task: Task, points: Sequence[Mapping[str, Any]]
) -> list[float | None]:
    """Each point's score, or None where it needs a fit of its own."""
    problem = _prediction(model, task) if isinstance(task, Prediction) else _recall(model)
    reservoir, bits = problem.reservoir, problem.reservoir.output_bits
    check_number("output_bits", bits, 1, MOST_BITS, whole=True, also=[None])
    # The output converter spans each point's own states, so it is made later.
    reservoir.output_bits = None
    shared = reservoir.fit(problem.rows[: problem.n_fitted]).line_
    own = shared.beta, shared.gamma, reservoir.phi
    usual: dict[str, Any] = dict(zip(lane_names(model), own, strict=True))
    lines = [_line_at(shared, *(usual | dict(point)).values()) for point in points]
    washouts = np.array([*map(problem.washout, lines)])
    experiment = Experiment(shared, problem.rows, problem.n_fitted, bits)
    readouts, scores = Readouts(problem.regression, shared.n_outputs), np.empty(len(points))
    # Lanes with the same washout have the same folds, so that no row is read twice.
    order = np.argsort(washouts, kind="stable")
    are_together = np.array([*map(can_step_together, lines)])[order]
    for alike in order[are_together], order[~are_together]:
        for group in batched(alike, LANES, strict=False):
            filled = np.resize(group, LANES)
            with np.errstate(all="ignore"):
                bank = Bank(experiment, [lines[index] for index in filled])
                scores[filled] = problem.judge(readouts.predictions(bank, washouts[filled]))
    return [score if math.isfinite(score) else None for score in scores.tolist()]


def _line_at(shared: DelayLine, beta: float, gamma: float, phi: float | str) -> DelayLine:
    check_number("gamma", gamma)
    node = nodes.checked_node(shared.node, beta, phi, shared.exponent)
    rest = nodes.rest_value(node)
    return replace(shared, beta=node.beta, gamma=float(gamma), phi=node.phi, rest=rest)


def _prediction(model: ReservoirRegressor, task: Prediction) -> _Problem:
    X = np.array(task.X, dtype=np.float64, order="C")
    readout = model.part("readout")
    regression = Regression(
        targets=np.reshape(task.y, (len(X), -1)),
        weights=np.ones(len(X)) if task.weights is None else task.weights,
        n_train=task.n_train,
        alpha=checked_penalty(readout),
        forward=readout.validation == "forward",
    )

    def washout(line: DelayLine) -> int:
        return model.washout_for(line.settling_rows(), [task.n_train])

    truth, weights = regression.targets[task.n_train :], regression.weights[task.n_train :]
    variances = weighted_variance(truth, weights)

    def judge(predictions: Floats) -> Floats:
        errors = weights @ np.square(predictions - truth[..., None]).reshape(len(truth), -1)
        return (1 / variances) @ errors.reshape(-1, LANES) / (weights.sum() * len(variances))

    return _Problem(X, task.n_train, reservoir_of(model), regression, washout, judge)


def _recall(model: ReservoirRegressor | DelayReservoir) -> _Problem:
    """What ``memory_capacity`` does at its defaults."""
    reservoir = reservoir_of(model)
    seed = seed_for(reservoir, None)
    n_rows, max_lag = memory.usual_rows_and_lag(reservoir.n_nodes)
    signal = random_input(n_rows, max_lag, seed)
    past = lag_matrix(np.pad(signal, (max_lag, 0)), max_lag)[:, 1:]
    skipped = len(signal) - n_rows
    n_train = skipped + memory.training_rows(n_rows)
    regression = Regression(past, np.ones(len(signal)), n_train, alpha=0.0)

    def judge(recalled: Floats) -> Floats:
        return memory.memory_function(recalled, past[n_train:, :, None]).sum(axis=0)

    rows, reservoir = signal[:, None], seeded(reservoir, seed)
    return _Problem(rows, len(rows), reservoir, regression, lambda line: skipped, judge)
