"""Score a batch of a sweep's points, which is what a thread or a worker is given."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from sklearn.base import BaseEstimator, clone

from orthoecho.core.threads import serial_blas
from orthoecho.search.grid import Settings
from orthoecho.search.lanes import score_in_lanes, suits_lanes
from orthoecho.search.results import Outcome
from orthoecho.search.tasks import Task

# Idle lanes cost as much as busy ones, so fewer points are quicker as single fits.
_FEWEST_FOR_LANES = 3


class Job(NamedTuple):
    """What all the batches share."""

    model: BaseEstimator
    task: Task


class Batch(NamedTuple):
    """Points that share all their settings but β, γ and φ."""

    shared: Settings
    points: list[Settings]
    keys: Sequence[bytes]  # In the store.
    rows: Sequence[int]  # In the table.

    def singly(self) -> list[Batch]:
        """A batch for each point."""
        each = zip(self.points, self.keys, self.rows, strict=True)
        return [Batch(self.shared, [point], [key], [row]) for point, key, row in each]


def run_batch(job: Job, batch: Batch) -> list[Outcome]:
    """Score each point, in lanes where they suit."""
    model = clone(job.model).set_params(**clone(batch.shared, safe=False))
    quick: list[float | None] = [None] * len(batch.points)
    with serial_blas():
        if len(batch.points) >= _FEWEST_FOR_LANES and suits_lanes(model, job.task):
            with suppress(ValueError, TypeError):  # The single fits will say what is wrong.
                quick = score_in_lanes(model, job.task, batch.points)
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
