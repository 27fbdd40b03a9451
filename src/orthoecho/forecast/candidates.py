"""What a forecaster may choose among: its default models, its lags, its trends and seasons."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.checks import check_number
from orthoecho.estimator.parts import seeded
from orthoecho.forecast.seasons import strongest_period
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.stages import Lags, TrendSeason
from orthoecho.stages.loop import MOST_LAG
from orthoecho.store.findings.forecasters import CandidateFindings, SeriesLayout

type LagSetting = int | Sequence[int] | str
type InputLagSetting = LagSetting | Mapping[object, LagSetting]
type SeasonSetting = float | Sequence[float] | str | None


class ReservoirCandidate(ReservoirRegressor):
    """What a forecaster's ``model=None`` stands for, and what ``model__…`` settings then change.

    The reservoir takes those settings, and still competes with all the other candidates.
    """

    schema = CandidateFindings

    def regressor(self, seed: int) -> ReservoirRegressor:
        """The model that competes, with this seed unless it has its own."""
        return seeded(ReservoirRegressor(**self.get_params(deep=False)), seed)


def lags_of(
    own: LagSetting,
    outside: InputLagSetting,
    inputs: Sequence[object],
    n_outputs: int,
    own_count: int,
    count: int,
) -> Lags:
    """From a forecaster's settings, in which "auto" stands for these counts of steps."""
    if isinstance(outside, Mapping):
        if unknown := [name for name in outside if name not in inputs]:
            known = ", ".join(map(repr, inputs)) or "none"
            raise ValueError(f"input_lags names {unknown[0]!r}, but the inputs are: {known}.")
        settings = [outside.get(name, "auto") for name in inputs]
    else:
        _lag_list("input_lags", outside, 0, 0)
        settings = [outside] * len(inputs)
    lists = [_lag_list("lags", own, 1, max(own_count, 1))] * n_outputs
    lists += [_lag_list("input_lags", setting, 0, count) for setting in settings]
    pairs = [(lag, column) for column, lags in enumerate(lists) for lag in lags]
    if not pairs:
        raise ValueError("The model would have no inputs: give lags of at least 1.")
    return Lags(*np.array(pairs, dtype=np.int64).T.copy())


def _lag_list(name: str, given: LagSetting, first: int, automatic: int) -> list[int]:
    if np.ndim(given) == 0:
        check_number(name, given, 0, MOST_LAG, whole=True, also=["auto"])
        return list(range(first, (automatic if isinstance(given, str) else np.ravel(given)[0]) + 1))
    for lag in (lags := np.ravel(given).tolist()):
        check_number(f"Each of {name}", lag, first, MOST_LAG, whole=True)
    return sorted(set(lags))


def trends_and_seasons(
    y: Floats, trend: bool | str, season: SeasonSetting, calendar: Sequence[float]
) -> list[TrendSeason]:
    """Those worth trying on a series, the simplest first."""
    seasons: list[tuple[float, ...]] = [tuple(np.ravel(season).tolist()) if season else ()]
    if season == "auto":
        periods = [period for period in calendar if 1.5 * period <= len(y)]
        found = strongest_period(y[:, 0])
        if found and all(abs(found / period - 1) > 0.05 for period in periods):
            periods.append(found)
        seasons = list(dict.fromkeys([(), *((period,) for period in periods), tuple(periods)]))
    trends = [False, True] if trend == "auto" else [bool(trend)]
    options = [TrendSeason(has_trend, periods) for has_trend, periods in product(trends, seasons)]
    if trend == "auto" and y.min() > 0:
        options += [TrendSeason(True, periods, is_logarithmic=True) for periods in seasons]
    return options


def offered_parts(
    trend: bool | str,
    season: SeasonSetting,
    is_plain: bool,
    recordings: list[Floats],
    layout: SeriesLayout,
) -> list[TrendSeason]:
    """The trends and seasons to try. Only a plain series gets automatic ones."""
    for period in [] if season in (None, "auto") else np.ravel(season).tolist():
        check_number("season", period, 2, also=["auto", None])
    if trend not in (True, False, "auto"):
        raise ValueError(f"trend must be True, False or 'auto', not {trend!r}.")
    trend = False if trend == "auto" and not is_plain else trend
    season = None if season == "auto" and not is_plain else season
    if (trend or season) and len(recordings) > 1:
        raise ValueError("A trend or a season needs a single recording: leave them out.")
    y = recordings[0][:, : len(layout.outputs)]
    options = trends_and_seasons(y[: len(y) - len(y) // 4], trend, season, layout.calendar)
    return [option for option in options if not option.is_logarithmic or y.min() > 0]
