"""The findings of readouts."""

from typing import Annotated

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.records import Holds, Record, require
from orthoecho.stages import Stages
from orthoecho.store.saved import Findings


class Spread(Record):
    """How large the inputs were, and how much the scores varied. Export judges float by it."""

    sizes: Annotated[Floats, Holds("inputs", finite=False)]  # Root mean squares.
    deviations: Annotated[Floats, Holds("scores", finite=False)]


class ReadoutFindings(Findings):
    """Of any readout. One within a model has no spread."""

    spread: Spread | None

    def check_stages(self, stages: Stages) -> None:
        super().check_stages(stages)
        if self.spread:
            shape = len(self.spread.sizes), len(self.spread.deviations)
            require(shape == (stages[0].n_inputs, stages[0].n_outputs), "the spread is another's")


class ClassifierReadoutFindings(ReadoutFindings):
    """Its stages say all."""

    kind, module, stage_kinds = "ClassifierReadout", "readout.classifier", "affine classes"


class LinearFindings(ReadoutFindings):
    """Of a readout that predicts numbers."""

    stage_kinds = "affine"
    is_vector: bool  # Whether y was.

    def check_stages(self, stages: Stages) -> None:
        super().check_stages(stages)
        require(not self.is_vector or stages[0].n_outputs == 1, "a vector has several outputs")


class RowSums(Record):
    """The rows so far, as Z = √w · [1, X − shift, y − shift].

    Either ``folds`` has ZᵀZ for each stretch of ``fold_rows``, or ``triangle`` is R with RᵀR = ZᵀZ.
    """

    shift: Annotated[Floats, Holds("columns")]
    unit: Annotated[int, Holds(low=0)]  # Of which every weight is a whole multiple, or 0.
    n_rows: Annotated[int, Holds(low=0)]
    fold_rows: Annotated[int, Holds(low=1)]
    folds: Annotated[tuple[Floats, ...], Holds("columns+1 columns+1")]
    triangle: Annotated[Floats | None, Holds("columns+1 columns+1")]

    def check(self) -> None:
        n_folds = -(-self.n_rows // self.fold_rows) if self.triangle is None else 0
        require(len(self.folds) == n_folds, "the folds miss rows")
        squares = self.folds if self.triangle is None else [self.triangle]
        require(squares and len(squares[0]) == len(self.shift) + 1, "the sums miss columns")


class RidgeFindings(LinearFindings):
    """The penalty, and what ``partial_fit`` goes on from."""

    kind, module = "RidgeReadout", "readout.ridge"
    alpha: Annotated[float, Holds(low=0)]
    validation_error: Annotated[float | None, Holds(finite=False)]
    sums: RowSums | None

    def check_stages(self, stages: Stages) -> None:
        super().check_stages(stages)
        width = stages[0].n_inputs + stages[0].n_outputs
        require(self.sums is None or len(self.sums.shift) == width, "the sums are another's")


class SelectionFindings(LinearFindings):
    """The columns in greedy order."""

    kind, module = "OrthogonalLeastSquares", "readout.ols"
    selected: Annotated[Integers, Holds("selected", low=0)]
    error_reduction: Annotated[Floats, Holds("selected", finite=False)]

    def check_stages(self, stages: Stages) -> None:
        super().check_stages(stages)
        require((self.selected < stages[0].n_inputs).all(), "a selected column is no input")


class GLMFindings(LinearFindings):
    """Each output's fit."""

    kind, module, stage_kinds = "GLMReadout", "readout.glm", "affine( link)?"
    alpha: Annotated[Floats, Holds("outputs", finite=False)]
    deviance: Annotated[Floats, Holds("outputs", finite=False)]
    n_iter: Annotated[Integers, Holds("outputs")]

    def check_stages(self, stages: Stages) -> None:
        super().check_stages(stages)
        require(len(self.alpha) == stages[0].n_outputs, "the figures miss outputs")


class RecursiveFindings(LinearFindings):
    """What learning goes on from: the top of R for [1, X − shift, y − shift], and its solution."""

    kind, module = "RecursiveReadout", "readout.recursive"
    alpha: Annotated[float, Holds(low=0)]
    forgetting: Annotated[float, Holds(low=0, high=1)]
    n_rows_seen: Annotated[int, Holds(low=0, high=2**62)]
    shift: Annotated[Floats, Holds("columns")]
    triangle: Annotated[Floats, Holds("inputs+1 columns+1")]
    centred_weights: Annotated[Floats, Holds("outputs inputs+1")]
    validation_error: Annotated[float | None, Holds(finite=False)]

    def check_stages(self, stages: Stages) -> None:
        super().check_stages(stages)
        size, n_outputs = stages[0].n_inputs + 1, stages[0].n_outputs
        found = len(self.shift) + 1, self.triangle.shape, len(self.centred_weights)
        needed = size + n_outputs, (size, size + n_outputs), n_outputs
        require(found == needed, "the triangle is another readout's")
