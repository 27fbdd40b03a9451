"""Put off fitting an onset until a run starts from rest, which after most fits none does."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from orthoecho.models.onset import fit_onset
from orthoecho.models.restarts import Restarts
from orthoecho.stages import Onset, Stages


class LazyOnset:
    """A model's onset, or the lack of one. A pickle holds the stage, and no training row."""

    def __init__(
        self, fit: Callable[[], Onset | None], most_rows: int, *, has_gains: bool = True
    ) -> None:
        self._fit, self._most_rows, self._has_gains = fit, most_rows, has_gains

    @classmethod
    def of(cls, restarts: Restarts | None) -> Self:
        """One that these restarts will give."""
        return cls(partial(fit_onset, restarts), restarts.n_rows) if restarts else cls.known(None)

    @classmethod
    def known(cls, stage: Onset | None) -> Self:
        """One that is fitted already."""
        return cls(lambda: stage, stage.n_rows if stage else 0)

    @property
    def n_rows(self) -> int:
        """For how many rows it acts."""
        return self._stage.n_rows if self._stage else 0

    def stages(self, from_row: int = 0) -> Stages:
        """The stage, if it acts on any row from this one on."""
        stage = self._stage if from_row < self._most_rows else None
        return (stage,) if stage and from_row < stage.n_rows else ()

    def without_gains(self) -> LazyOnset:
        """One that gives its levels alone. Only they still hold once the readout has changed."""

        def fit() -> Onset | None:
            return self._stage and replace(self._stage, gains=np.zeros_like(self._stage.gains))

        return LazyOnset(fit, self._most_rows, has_gains=False) if self._has_gains else self

    @cached_property
    def _stage(self) -> Onset | None:
        stage = self._fit()
        self._fit = lambda: stage  # Lets the training rows go.
        return stage

    def __reduce__(self) -> tuple[Callable[[Onset | None], Self], tuple[Onset | None]]:
        return self.known, (self._stage,)
