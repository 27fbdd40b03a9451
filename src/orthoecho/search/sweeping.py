"""Score a model at every point of a grid."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
import platformdirs
from sklearn.base import BaseEstimator, clone

from orthoecho.core.arrays import Data, Frame
from orthoecho.core.files import PathLike
from orthoecho.core.threads import serial_blas
from orthoecho.search.executors import run_batches
from orthoecho.search.grid import Grid, Settings
from orthoecho.search.holdout import make_task
from orthoecho.search.lanes import Lanes, suits_lanes
from orthoecho.search.progress import progress_bar
from orthoecho.search.results import Outcome, Results, computation, digest, open_results
from orthoecho.search.tasks import Prediction, Task

_LOOKUP, _LANE_BATCH, _PLAIN_BATCH = 2048, 64, 4


class _Job(NamedTuple):
    model: BaseEstimator
    task: Task


class _Batch(NamedTuple):
    """Points that share all their settings but β, γ and φ."""

    shared: Settings
    points: list[Settings]


def sweep(
    model: BaseEstimator,
    grid: Mapping[str, Data],
    X: Data = None,
    y: Data = None,
    *,
    sample_weight: Data = None,
    task: str | None = None,
    repeats: int = 1,
    train_share: float = 0.75,
    store: PathLike | None = "auto",
    scheduler: str | None = None,
    progress: bool = True,
    random_state: int = 0,
) -> Frame:
    """Fit and score a model for every combination of some parameters, over several masks.

    Parameters
    ----------
    model : estimator
    grid : dict
        Maps names, such as ``"beta"`` or ``"reservoir__beta"``, to their values.
    X, y : array-like, or lists of recordings, optional
        As the model's ``fit`` takes them. Of several recordings the last are held out whole, and
        all their rows are scored, each recording run from rest.
    sample_weight : array-like, or a list of them, optional
        Weights the rows, in the fit and in the score. A row of weight 0 drives the reservoir, but
        is neither fitted nor scored.
    task : {"santafe", "narma10", "laser", "channel", "memory"}, optional
        A built-in task, in place of X and y.
    repeats : int
        How many masks. Their seeds count up from the model's, or else from ``random_state``.
    train_share : float
        The first so many of the rows are fitted, and the rest scored. Rows of weight 0 do not
        count. Several recordings are divided at the boundary nearest to this share.
    store : path, "auto" or None
        The file that keeps finished points, so that a sweep resumes and a larger grid computes
        only what is new. "auto" is in the user's cache.
    scheduler : str, optional
        The address of a Dask scheduler on whose workers to run.
    progress : bool
        Whether to show a bar, on a terminal.
    random_state : int
        The first seed, if the model has none.

    Returns
    -------
    DataFrame
        A row for each point and mask: the parameters, ``seed``, the score (``nmse``,
        ``accuracy``, ``memory_capacity`` or ``backtest_score``), and the ``failure`` of a point
        that has none.
    """
    points = Grid(model, grid, repeats, random_state)
    job = _Job(clone(model), make_task(model, X, y, sample_weight, task, train_share))
    scores, failures = np.full(points.size, np.nan), np.full(points.size, None)
    if store == "auto":
        store = platformdirs.user_cache_path("orthoecho") / "sweeps.sqlite"

    def record(rows: Sequence[int], outcomes: Sequence[Outcome]) -> None:
        for row, (score, failure) in zip(rows, outcomes, strict=True):
            scores[row], failures[row] = score, failure
        bar.advance(bar.task_ids[0], len(rows))

    with open_results(store) as results, progress_bar(progress) as bar:
        bar.add_task("Sweeping", total=points.size)
        batches = _unfinished(job, points, results, record)
        for (keys, rows), outcomes in run_batches(_run_batch, job, batches, scheduler):
            results.add(keys, outcomes)
            record(rows, outcomes)
    return points.table().assign(**{job.task.measure: scores, "failure": failures})


def _unfinished(
    job: _Job, grid: Grid, results: Results, record: Callable[[list[int], list[Outcome]], None]
) -> Iterator[tuple[tuple[Sequence[bytes], Sequence[int]], _Batch]]:
    """Record the points that are stored, and batch the others under their keys and rows."""
    context = digest(computation(), job.model, job.task)
    for shared, points in grid.groups():
        group, model = digest(context, shared), clone(job.model).set_params(**shared)
        size = _LANE_BATCH if suits_lanes(model, job.task) else _PLAIN_BATCH
        keyed = ((digest(group, settings), row, settings) for row, settings in points)
        while chunk := list(islice(keyed, _LOOKUP)):
            known = results.find([key for key, _, _ in chunk])
            stored = {row: known[key] for key, row, _ in chunk if key in known}
            record(list(stored), list(stored.values()))
            new = [entry for entry in chunk if entry[0] not in known]
            for start in range(0, len(new), size):
                keys, rows, settings = zip(*new[start : start + size], strict=True)
                yield (keys, rows), _Batch(shared, list(settings))


def _run_batch(job: _Job, batch: _Batch) -> list[Outcome]:
    model = clone(job.model).set_params(**clone(batch.shared, safe=False))
    quick: list[float | None] = [None] * len(batch.points)
    with serial_blas():
        if suits_lanes(model, job.task):
            assert isinstance(job.task, Prediction)
            with suppress(ValueError, TypeError):  # The single fits will say what is wrong.
                quick = Lanes(model, job.task).score(batch.points)
        return [
            _run_point(model, point, job.task) if score is None else (score, None)
            for point, score in zip(batch.points, quick, strict=True)
        ]


def _run_point(model: BaseEstimator, point: Settings, task: Task) -> Outcome:
    try:
        score = task.score(clone(model).set_params(**point))
    except ValueError as error:
        return None, str(error)
    return (score, None) if math.isfinite(score) else (None, "The score is not finite.")
