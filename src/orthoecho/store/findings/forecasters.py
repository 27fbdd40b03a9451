"""The findings of a forecaster."""

from typing import Annotated, Literal

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.records import Holds, Record, require
from orthoecho.stages import Feedback, Floor, Lags, Smoothing, Stages, TrendSeason
from orthoecho.store.saved import Findings, Part, Saved

type Cycle = Literal["day", "week", "month", "year"]


class Closure(Record):
    """What a calendar lacks: seconds of a day or a week, days of a month, or months of a year."""

    cycle: Cycle
    places: Annotated[Integers, Holds("places", low=0)]


class IndexEnd(Record):
    """What continuing an even pandas index needs."""

    name: object


class CountedEnd(IndexEnd):
    """Of an index of numbers."""

    kind = "numbers"
    last: float | int
    step: float | int


class DatedEnd(IndexEnd):
    """Of an index of dates. The step is a pandas frequency, or the keywords of a ``DateOffset``."""

    kind = "dates"
    last: str
    step: str | dict
    is_periods: bool
    zone: str | None
    closures: tuple[Closure, ...]


class SeriesLayout(Record):
    """The names of the variables and the outside inputs, and any pandas index."""

    outputs: tuple[object, ...]
    inputs: tuple[object, ...]
    is_vector: bool
    index: IndexEnd | None
    calendar: tuple[float, ...]  # The lengths of the day, the week and the year, in steps.


class ForecasterFindings(Findings):
    """The end of the series, the backtest, and the one-step model unless smoothing won."""

    kind, module = "Forecaster", "forecast.forecaster"
    stage_kinds = "trend_season (smoothing|lags .+ feedback) floor"
    takes_rows = False
    model: Part | None
    layout: SeriesLayout
    n_rows: Annotated[int, Holds(low=1, high=2**53)]
    recent: Annotated[Floats, Holds("rows columns")]
    backtest_score: Annotated[float, Holds(finite=False)]
    backtest_errors: Annotated[Floats, Holds("origins steps variables")]

    def n_encoded(self, stages: Stages) -> int:
        return len(self.layout.inputs)

    def parts(self, stages: Stages) -> list[Saved]:
        return [self.model.holding(stages[2:-2])] if self.model else []

    def check_stages(self, stages: Stages) -> None:
        n_outputs = len(self.layout.outputs)
        n_columns, widths = n_outputs + len(self.layout.inputs), {self.backtest_errors.shape[2]}
        match stages:
            case (TrendSeason() as fixed, Smoothing(filters=filters), Floor(floors=floors)):
                is_whole = self.model is None and fixed.weights is not None
                require(
                    is_whole and filters.shape[1] == 2 * n_outputs == 2 * n_columns, "bad filters"
                )
            case (
                TrendSeason() as fixed,
                Lags() as lags,
                *model,
                Feedback() as back,
                Floor(floors=floors),
            ):
                require(
                    self.model and lags.n_outputs == model[0].n_inputs, "the lags miss the model"
                )
                require(
                    lags.columns.max() < n_columns == back.ranges.shape[1], "a column is missing"
                )
                require(lags.lags[lags.columns < n_outputs].all(), "an output is its own input")
                require(lags.max_lag <= len(self.recent), "the recent rows are too few")
                widths.add(model[-1].n_outputs)
        widths |= {len(floors), n_outputs if fixed.weights is None else fixed.weights.shape[1]}
        require(widths == {n_outputs}, "the stages differ in their variables")
        require(self.recent.shape[1] == n_columns, "the recent rows miss columns")
        require(
            0 < len(self.recent) <= self.n_rows and self.backtest_errors.size, "rows are missing"
        )


class CandidateFindings(Findings):
    """It is only ever a forecaster's parameter, and is never fitted."""

    kind, module = "ReservoirCandidate", "forecast.candidates"

    def check(self) -> None:
        require(False, "a candidate has no findings")
