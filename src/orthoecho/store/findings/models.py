"""The findings of regressors and classifiers."""

import math
from typing import Annotated

from orthoecho.core.arrays import Floats, Terms
from orthoecho.core.records import Holds, Record, require
from orthoecho.stages import Beats, Classes, Polynomial, Pool, Stages, State, Transform
from orthoecho.stages.base import check_state, has_memory
from orthoecho.stages.curved import CurvedPolynomial
from orthoecho.stages.onset import split_onset
from orthoecho.store.findings.expansions import branches_of, is_reservoir
from orthoecho.store.saved import Findings, Part, Saved


class InputDistribution(Record):
    """An input's domain, and weighted points that stand for its training values, in raw units."""

    low: float
    high: float
    is_uniform: bool
    points: Annotated[Floats, Holds("points")]
    masses: Annotated[Floats, Holds("points", low=0)]
    is_whole: bool = False  # Whether its column may come as integers, which wrap in a formula.
    # The distribution that the user stated, as rows of a point and its mass.
    stated: Annotated[Floats | None, Holds("stated 2")] = None

    def check(self) -> None:
        for masses in (self.masses, self.masses if self.stated is None else self.stated[:, 1]):
            require(masses.sum() > 0 and masses.min() >= 0, "the masses are no probabilities")


class LocalNoise(Record):
    """How an output's errors vary in size, and how they are distributed at any one size."""

    knots: Annotated[Floats, Holds("knots")]  # Evenly spaced quantiles of the polynomial's values.
    # The logarithm of the size, of the polynomial's inputs and its value's rank from 0 to 1.
    size: Polynomial
    quantiles: Annotated[Floats, Holds("quantiles")]  # Of errors over their sizes, evenly spaced.

    def check(self) -> None:
        require(len(self.knots) and len(self.quantiles), "it lacks quantiles")
        require(self.size.n_outputs == 1, "the size has several outputs")


class Trial(Record):
    """A candidate of the fit, and how it did."""

    method: str
    is_transformed: bool
    n_terms: int
    error: Annotated[float, Holds(finite=False)]  # As ``validation_error``.
    is_chosen: bool


class PolynomialFindings(Findings):
    """What intervals, formulas, Sobol indices and the selection path need."""

    kind, module = "PolynomialRegressor", "models.polynomial_regressor"
    stage_kinds = "(transform )?polynomial( transform)?"
    is_vector: bool
    distributions: tuple[InputDistribution, ...]
    letter: str  # By which it names its polynomials.
    path: Annotated[Terms, Holds("chosen inputs", low=0)]
    error_reduction: Annotated[Floats, Holds("chosen", finite=False)]
    noise: Annotated[Floats, Holds("outputs", low=0, finite=False)]
    freedom: Annotated[float, Holds(low=1)]
    # The variance of a prediction is the noise's, times ‖the first terms · sensitivity‖².
    sensitivity: Annotated[Floats, Holds("terms directions")]
    # Of each output on the training rows, in the polynomial's own units.
    deviation: Annotated[Floats, Holds("outputs", low=0, finite=False)]
    # Past this multiple of the noise's variance, a prediction's marks a row unlike any known.
    most_leverage: Annotated[float, Holds(finite=False)] = math.inf
    local_noise: tuple[LocalNoise, ...] = ()  # For each output, or for none.
    validation_error: Annotated[float | None, Holds(finite=False)] = None
    trials: tuple[Trial, ...] = ()
    outliers: tuple[int, ...] = ()

    def check_stages(self, stages: Stages) -> None:
        super().check_stages(stages)
        stage = CurvedPolynomial.of(stages).polynomial
        found = len(self.distributions), self.path.shape[1], len(self.noise)
        needed = stage.n_inputs, stage.n_inputs, stage.n_outputs
        require(found == needed, "the findings are another polynomial's")
        fits = 0 < self.sensitivity.shape[1] <= len(self.sensitivity) <= len(stage.terms)
        require(fits and len(self.path) < len(stage.terms), "the findings have other terms")
        widths = [noise.size.n_inputs - 1 for noise in self.local_noise]
        require(widths in ([], [stage.n_inputs] * stage.n_outputs), "the noise is another's")
        require(not self.is_vector or stage.n_outputs == 1, "a vector has several outputs")


class ModelFindings(Findings):
    """Of an expansion, and then a readout."""

    readout: Part

    def expansion(self, stages: Stages) -> Stages:
        """The stages that make the readout's features."""
        return split_onset(stages)[0][: -self.readout.n_stages]

    def parts(self, stages: Stages) -> list[Saved]:
        return [self.readout.holding(split_onset(stages)[0][-self.readout.n_stages :])]


class PolynomialClassifierFindings(ModelFindings):
    """Its readout."""

    kind, module = "PolynomialClassifier", "models.polynomial_classifier"
    stage_kinds = "(transform )?polynomial_terms .*classes"

    def check_stages(self, stages: Stages) -> None:
        super().check_stages(stages)
        before = stages[0] if isinstance(stages[0], Transform) else None
        require(len(self.expansion(stages)) == 1 + bool(before), "a stage belongs to no part")
        require(not (before and before.is_inverse), "a transform runs the wrong way")


class ReservoirClassifierFindings(ModelFindings):
    """Its parts. A reservoir with memory stands within a pool."""

    kind, module = "ReservoirClassifier", "models.reservoir_classifier"
    stage_kinds = ".+ classes"
    reservoir: Part

    def parts(self, stages: Stages) -> list[Saved]:
        own = self.expansion(stages)
        require(own and is_reservoir(self.reservoir), "the reservoir is missing")
        require(not has_memory(own), "one row would pass into the next")
        own = own[0].stages if len(own) == 1 and isinstance(own[0], Pool) else own
        return [self.reservoir.holding(own), *super().parts(stages)]


class ReservoirRegressorFindings(ModelFindings):
    """Its parts, with any products between and onset after, and the state that training left."""

    kind, module = "ReservoirRegressor", "models.reservoir_regressor"
    has_stream = True
    reservoir: Part
    is_vector: bool
    washout: Annotated[int, Holds(low=0)]
    degree: Annotated[int, Holds(low=1)]
    state: dict[str, object]

    def parts(self, stages: Stages) -> list[Saved]:
        return [self.reservoir.holding(stages[: self.reservoir.n_stages]), *super().parts(stages)]

    def products(self, stages: Stages) -> Stages:
        """The stage that adds products to the states, if there is one."""
        return self.expansion(stages)[self.reservoir.n_stages :]

    def starting_state(self, stages: Stages) -> State:
        return self.state

    def check_stages(self, stages: Stages) -> None:
        super().check_stages(stages)
        n_stages = self.reservoir.n_stages + (self.degree > 1) + self.readout.n_stages
        is_whole = len(split_onset(stages)[0]) == n_stages and is_reservoir(self.reservoir)
        require(is_whole, "a part is missing")
        require(not self.is_vector or stages[-1].n_outputs == 1, "a vector has several outputs")
        check_state(stages, self.state)


class BeatFindings(Findings):
    """Classifiers that each judge the beats' description, in branches of their own."""

    stage_kinds, takes_rows = "beats branches", False
    judges: tuple[Part, ...]

    def parts(self, stages: Stages) -> list[Saved]:
        return [
            *map(Part.holding, self.judges, branches_of(stages[1:], len(self.judges)), strict=True)
        ]

    def check_stages(self, stages: Stages) -> None:
        super().check_stages(stages)
        assert isinstance(stages[0], Beats)
        ends = [branch[-1] for branch in stages[1].inner]
        labels = [end.labels.tolist() for end in ends if isinstance(end, Classes)]
        require(len(ends) == 2 and labels == labels[:1] * 2 != [], "the judges do not agree")


class AveragedBeatFindings(BeatFindings):
    """A linear and a reservoir classifier, whose probabilities are averaged."""

    kind, module = "BeatClassifier", "ecg.classifier"


class ClassicBeatFindings(BeatFindings):
    """The logistic and the linear classifier, of which the ``readout`` parameter picks one."""

    kind, module = "ClassicBeatClassifier", "ecg.classic"
