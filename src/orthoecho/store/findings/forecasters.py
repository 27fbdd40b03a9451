"""The findings of a forecaster."""

from dataclasses import replace
from typing import Annotated, Literal

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.records import Holds, Record, require
from orthoecho.stages import Average, Encode, Loop, Stages, State, TrendSeason
from orthoecho.stages.average import HAS_FLOOR
from orthoecho.stages.base import PREDICTION_NOISE
from orthoecho.stages.encode import split_encoding
from orthoecho.stages.loop import MOST_LAG
from orthoecho.store.saved import Findings, Part, Saved

type Cycle = Literal["day", "week", "month", "year"]
# In the order of their intricacy. "given" is the user's own model.
type Method = Literal[
    "smoothing", "linear", "given", "sparse polynomial", "state space", "polynomial",
    "delay reservoir", "echo state",
]  # fmt: skip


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


class Recipe(Record):
    """All that is needed to fit one of a forecaster's candidates. Equal recipes give equal fits."""

    method: Method
    lags: Annotated[int, Holds(low=0, high=MOST_LAG)] = 0  # Stands for those left automatic.
    degree: Annotated[int, Holds(low=0, high=100)] = 0
    # Its components, terms or nodes. 0, here and for the degree, leaves it to the model.
    size: Annotated[int, Holds(low=0, high=10**6)] = 0
    rung: Annotated[int, Holds(low=0, high=3)] = 0  # Of a state-space model, which at 0 is linear.
    leak_rate: Annotated[float, Holds(low=0, high=1)] = 1.0  # Of an echo state network.
    # Noise on the fed-back values while it is fitted, as a share of their deviation.
    jitter: Annotated[float, Holds(low=0)] = 0.0
    free_run: Annotated[int, Holds(low=0)] = 0  # The length of the runs that it is fitted to.
    # One model of all the variables, one of each, or the same one for each.
    variables: Literal["together", "apart", "alike"] = "together"
    has_trend: bool = False
    periods: tuple[float, ...] = ()
    is_logarithmic: bool = False
    shift: Annotated[float, Holds(low=0)] = 0.0

    @property
    def trend_season(self) -> TrendSeason:
        """What is taken out first, not yet fitted."""
        return TrendSeason(self.has_trend, self.periods, self.is_logarithmic, shift=self.shift)

    def after(self, fixed: TrendSeason) -> Recipe:
        """The same, with this taken out first."""
        scaled = replace(self, is_logarithmic=fixed.is_logarithmic, shift=fixed.shift)
        return replace(scaled, has_trend=fixed.has_trend, periods=fixed.periods)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recipe) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))


class Candidate(Record):
    """A recipe that was tried: its score on so many folds, and its share in the forecast."""

    recipe: Recipe
    score: Annotated[float, Holds(finite=False)]
    n_folds: Annotated[int, Holds(low=0)]
    share: Annotated[float, Holds(low=0, high=1)] = 0.0
    # False says that its refit ran worse, so that the fit of its trial was kept.
    is_refitted: bool = True
    is_fragile: bool = False  # Whether it was dropped since rougher inputs threw it off.


class ForecasterFindings(Findings):
    """The end of the series, the search, and any estimator that the first member's model is."""

    kind, module = "Forecaster", "forecast.forecaster"
    stage_kinds = "average floor"
    takes_rows, has_stream = False, True
    model: Part | None
    layout: SeriesLayout
    n_rows: Annotated[int, Holds(low=1, high=2**53)]
    recent: Annotated[Floats, Holds("rows columns")]
    means: Annotated[Floats, Holds("columns")]  # Over all the training rows.
    backtest_score: Annotated[float, Holds(finite=False)]
    backtest_errors: Annotated[Floats, Holds("origins steps variables")]
    candidates: tuple[Candidate, ...]  # Those with a share come first, the largest first.

    def n_encoded(self, stages: Stages) -> int:
        return len(self.layout.inputs)

    def encoding(self, stages: Stages) -> Encode:
        """The encoding among all its stages, or one that stands for inputs that were numbers."""
        return split_encoding(stages)[0] or Encode.of_numbers(map(str, self.layout.inputs))

    def starting_state(self, stages: Stages) -> State:
        running = average_of(stages).warmed_up(self.recent, self.n_rows, PREDICTION_NOISE)
        return running.state | {HAS_FLOOR: 1}

    def parts(self, stages: Stages) -> list[Saved]:
        if self.model is None:
            return []
        loop = average_of(stages).members[0].model
        require(isinstance(loop, Loop), "the one-step model is in no loop")
        return [self.model.holding(loop.inner[0])]

    def check_stages(self, stages: Stages) -> None:
        super().check_stages(stages)
        average, n_outputs = average_of(stages), len(self.layout.outputs)
        widths = {average.n_variables, self.backtest_errors.shape[2]}
        require(widths == {n_outputs}, "the stages differ in their variables")
        widths = {average.n_columns, self.recent.shape[1]}
        require(widths == {n_outputs + len(self.layout.inputs)}, "some columns are missing")
        require(0 < len(self.recent) <= self.n_rows, "rows are missing")
        require(self.backtest_errors.size, "the backtest is missing")
        require(self.candidates and self.candidates[0].share, "no candidate was chosen")


def average_of(stages: Stages) -> Average:
    """The heart of a forecaster's stages."""
    (average,) = (stage for stage in stages if isinstance(stage, Average))
    return average


class CandidateFindings(Findings):
    """It is only ever a forecaster's parameter, and is never fitted."""

    kind, module = "ReservoirCandidate", "forecast.candidates"

    def check(self) -> None:
        require(False, "a candidate has no findings")
