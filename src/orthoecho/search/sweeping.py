"""Score a model at every point of a grid."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
import platformdirs
from sklearn.base import BaseEstimator, clone

from orthoecho.core.arrays import Data, Frame
from orthoecho.core.files import PathLike
from orthoecho.core.progress import progress_bar
from orthoecho.core.threads import in_threads
from orthoecho.search.batches import Batch, Job, run_batch
from orthoecho.search.cluster import run_on_cluster
from orthoecho.search.grid import Grid
from orthoecho.search.holdout import make_task
from orthoecho.search.lanes import suits_lanes
from orthoecho.search.results import Outcome, Results, computation, digest, open_results

_LOOKUP, _LANE_BATCH, _PLAIN_BATCH = 2048, 128, 4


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
        The address of a Dask scheduler on whose workers to run. They need this very orthoecho.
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
    job = Job(clone(model), make_task(model, X, y, sample_weight, task, train_share))
    scores, failures = np.full(points.size, np.nan), np.full(points.size, None)
    if store == "auto":
        store = platformdirs.user_cache_path("orthoecho") / "sweeps.sqlite"

    def record(rows: Sequence[int], outcomes: Sequence[Outcome]) -> None:
        for row, (score, failure) in zip(rows, outcomes, strict=True):
            scores[row], failures[row] = score, failure
        bar.advance(bar.task_ids[0], len(rows))

    def finish(batch: Batch, outcomes: Sequence[Outcome], is_kept: bool = True) -> None:
        if is_kept:
            results.add(batch.keys, outcomes)
        record(batch.rows, outcomes)

    with open_results(store) as results, progress_bar(progress) as bar:
        bar.add_task("Sweeping", total=points.size)
        batches = _unfinished(job, points, results, record)
        if scheduler is None:
            # Each thread keeps its own batch, so one that ends after an interruption is not lost.
            deque(in_threads(lambda batch: finish(batch, run_batch(job, batch)), batches), 0)
        else:
            run_on_cluster(job, batches, finish, scheduler)
    return points.table().assign(**{job.task.measure: scores, "failure": failures})


def _unfinished(
    job: Job, grid: Grid, results: Results, record: Callable[[list[int], list[Outcome]], None]
) -> Iterator[Batch]:
    """Record the points that are stored, and batch the others."""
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
                yield Batch(shared, list(settings), keys, rows)
