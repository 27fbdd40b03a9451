"""The points of a sweep: every combination of some settings, for each of several masks."""

import math
from collections.abc import Collection, Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from orthoecho.core.arrays import Data, Frame
from orthoecho.core.checks import check_number
from orthoecho.estimator.parts import full_name
from orthoecho.search.lanes import lane_names

type Settings = dict[str, Any]
# Each point's row in the table of results, and its settings.
type Points = Iterator[tuple[int, Settings]]
MOST_POINTS = 10_000_000


class Grid:
    """Points in the order of their table: the last parameter varies fastest, and then the mask."""

    def __init__(
        self, model: BaseEstimator, axes: Mapping[str, Data], repeats: int, seed: int
    ) -> None:
        check_number("repeats", repeats, 1, whole=True)
        check_number("random_state", seed, 0, whole=True)
        self._given_names, self._lane_names = list(axes), lane_names(model)
        self._axes = {full_name(model, name): _listed(name, axes[name]) for name in axes}
        if len(self._axes) < len(axes):
            raise ValueError("The grid names one parameter twice: remove one.")
        self._shape = [*map(len, self._axes.values()), repeats]
        self.size = math.prod(self._shape)
        check_number("The number of points", self.size, 1, MOST_POINTS)
        seeds = {
            name: value
            for name, value in model.get_params().items()
            if name.rpartition("__")[2] == "random_state" and name not in self._axes
        }
        self._first_seed = next((own for own in seeds.values() if own is not None), seed)
        self._seeds = {name: self._first_seed if s is None else s for name, s in seeds.items()}

    def groups(self) -> Iterator[tuple[Settings, Points]]:
        """Each choice of the mask and the settings but β, γ and φ, with its points."""
        own = [name for name in self._lane_names if name in self._axes]
        others = [name for name in self._axes if name not in own]
        for repeat in range(self._shape[-1]):
            seeds = {name: seed + repeat for name, seed in self._seeds.items()}
            for row, shared in self._combinations(others, repeat):
                yield shared | seeds, self._combinations(own, row)

    def table(self) -> Frame:
        """A DataFrame of each point's settings and seed."""
        *places, repeats = np.unravel_index(np.arange(self.size), self._shape)
        axes = zip(self._given_names, self._axes.values(), places, strict=True)
        columns = {name: pd.Series(values).to_numpy()[at] for name, values, at in axes}
        return pd.DataFrame(columns | {"seed": self._first_seed + repeats})

    def _combinations(self, names: list[str], first_row: int) -> Points:
        strides = {name: math.prod(self._shape[i + 1 :]) for i, name in enumerate(self._axes)}
        for choice in product(*(enumerate(self._axes[name]) for name in names)):
            row, settings = first_row, {}
            for name, (place, value) in zip(names, choice, strict=True):
                row, settings[name] = row + strides[name] * place, value
            yield row, settings


def _listed(name: str, values: Data) -> list[object]:
    if isinstance(values, str) or not isinstance(values, Collection) or len(values) == 0:
        raise ValueError(f"The grid's {name!r} must be a list of one or more values.")
    return [value.item() if isinstance(value, np.generic) else value for value in values]
