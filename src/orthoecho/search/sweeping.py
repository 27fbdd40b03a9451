"""Score a model at every point of a grid."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import platformdirs
from sklearn.base import clone

from orthoecho.arrays import Data
from orthoecho.checks import check_number
from orthoecho.files import PathLike
from orthoecho.models.parts import full_name
from orthoecho.search.executors import run_batches
from orthoecho.search.lanes import LANE_NAMES, Lanes, suits_lanes
from orthoecho.search.progress import progress_bar
from orthoecho.search.results import REVISION, Outcome, digest, open_results
from orthoecho.search.tasks import make_task
from orthoecho.threads import serial_blas

MOST_POINTS = 10_000_000
_LOOKUP, _LANE_BATCH, _PLAIN_BATCH = 2048, 64, 4


class _Job(NamedTuple):
    model: Any
    task: Any


class _Batch(NamedTuple):
    """Points that share all their settings but β, γ and φ."""

    shared: dict[str, Any]
    points: list[dict[str, Any]]


def sweep(
    model: Any,
    grid: Mapping[str, Data],
    X: Data = None,
    y: Data = None,
    *,
    task: str | None = None,
    repeats: int = 1,
    train_share: float = 0.75,
    store: PathLike | None = "auto",
    scheduler: str | None = None,
    progress: bool = True,
    random_state: int = 0,
) -> Any:
    """Fit and score a model for every combination of some parameters, over several masks.

    Parameters
    ----------
    model : estimator
    grid : dict
        Maps names, such as ``"beta"`` or ``"reservoir__beta"``, to their values.
    X, y : array-like, optional
        The first ``train_share`` of the rows are fitted and the rest scored.
    task : {"santafe", "narma10", "laser", "channel", "memory"}, optional
        A built-in task, in place of X and y.
    repeats : int
        How many masks. Their seeds count up from the model's, or else from ``random_state``.
    store : path, "auto" or None
        The file that keeps finished points, so that a sweep resumes and a larger grid computes
        only what is new. "auto" is in the user's cache.
    scheduler : str, optional
        The address of a Dask scheduler on whose workers to run.
    progress : bool
        Whether to show a bar, on a terminal.

    Returns
    -------
    DataFrame
        A row for each point and mask: the parameters, ``seed``, the score (``nmse``,
        ``accuracy``, ``memory_capacity`` or ``backtest_score``), and the ``failure`` of a point
        that has none.
    """
    check_number("repeats", repeats, 1, whole=True)
    check_number("random_state", random_state, 0, whole=True)
    axes = {full_name(model, name): _values(name, values) for name, values in grid.items()}
    if len(axes) < len(grid):
        raise ValueError("The grid names one parameter twice: remove one.")
    shape = [*map(len, axes.values()), repeats]
    check_number("The number of points", math.prod(shape), 1, MOST_POINTS)
    job = _Job(clone(model), make_task(model, X, y, task, train_share))
    seeded = {
        n: v
        for n, v in model.get_params().items()
        if n.rpartition("__")[2] == "random_state" and n not in axes
    }
    first_seed = next((seed for seed in seeded.values() if seed is not None), random_state)
    context = digest(REVISION, job.model, job.task)
    scores, failures = np.full(math.prod(shape), np.nan), np.full(math.prod(shape), None)
    if store == "auto":
        store = platformdirs.user_cache_path("orthoecho") / "sweeps.sqlite"

    def record(rows: Sequence[int], outcomes: Sequence[Outcome]) -> None:
        for row, (score, failure) in zip(rows, outcomes, strict=True):
            scores[row], failures[row] = score, failure
        bar.advance(bar.task_ids[0], len(rows))

    def batches() -> Iterator[tuple[Any, _Batch]]:
        for shared, points in _groups(axes, repeats, first_seed, seeded):
            group = digest(context, shared)
            size = (
                _LANE_BATCH
                if suits_lanes(clone(job.model).set_params(**shared), job.task)
                else _PLAIN_BATCH
            )
            while chunk := [
                (digest(group, point), row, point) for row, point in islice(points, _LOOKUP)
            ]:
                known = results.find([key for key, _, _ in chunk])
                done = [(row, known[key]) for key, row, _ in chunk if key in known]
                record([row for row, _ in done], [outcome for _, outcome in done])
                new = [entry for entry in chunk if entry[0] not in known]
                for start in range(0, len(new), size):
                    keys, rows, settings = zip(*new[start : start + size], strict=True)
                    yield (keys, rows), _Batch(shared, list(settings))

    with open_results(store) as results, progress_bar(progress) as bar:
        bar.add_task("Sweeping", total=len(scores))
        for (keys, rows), outcomes in run_batches(_run_batch, job, batches(), scheduler):
            results.add(keys, outcomes)
            record(rows, outcomes)
    places = np.unravel_index(np.arange(len(scores)), shape)
    columns = {
        n: pd.Series(v).to_numpy()[at]
        for n, v, at in zip(grid, axes.values(), places, strict=False)
    }
    return pd.DataFrame(
        columns | {"seed": first_seed + places[-1], job.task.measure: scores, "failure": failures}
    )


def _values(name: str, values: Any) -> list[Any]:
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) == 0:
        raise ValueError(f"The grid's {name!r} must be a list of one or more values.")
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _groups(
    axes: dict[str, list[Any]], repeats: int, first_seed: int, seeded: dict[str, Any]
) -> Iterator[tuple[dict[str, Any], Iterator[tuple[int, dict[str, Any]]]]]:
    """Each choice of the shared settings, with the row and the own settings of its points."""
    sizes = [*map(len, axes.values()), repeats]
    strides = {name: math.prod(sizes[i + 1 :]) for i, name in enumerate(axes)}

    def combinations(names: list[str], first_row: int) -> Iterator[tuple[int, dict[str, Any]]]:
        for places in product(*(range(len(axes[name])) for name in names)):
            pairs = list(zip(names, places, strict=True))
            yield (
                first_row + sum(strides[n] * at for n, at in pairs),
                {n: axes[n][at] for n, at in pairs},
            )

    own = [name for name in LANE_NAMES if name in axes]
    for repeat in range(repeats):
        seeds = {
            name: (first_seed if seed is None else seed) + repeat for name, seed in seeded.items()
        }
        for row, shared in combinations([name for name in axes if name not in own], repeat):
            yield shared | seeds, combinations(own, row)


def _run_batch(job: _Job, batch: _Batch) -> list[Outcome]:
    model = clone(job.model).set_params(**clone(batch.shared, safe=False))
    quick: list[float | None] = [None] * len(batch.points)
    with serial_blas():
        if suits_lanes(model, job.task):
            with suppress(ValueError, TypeError):  # The single fits will say what is wrong.
                quick = Lanes(model, job.task).score(batch.points)
        return [
            _run_point(clone(model).set_params(**point), job.task)
            if score is None
            else (score, None)
            for point, score in zip(batch.points, quick, strict=True)
        ]


def _run_point(model: Any, task: Any) -> Outcome:
    try:
        score = task.score(model)
    except ValueError as error:
        return None, str(error)
    return (score, None) if math.isfinite(score) else (None, "The score is not finite.")
