"""An estimator as plain records: all that a model file holds of it."""

import re
from typing import Annotated, ClassVar, Protocol, runtime_checkable

from orthoecho.core.records import Holds, Record, kinds_of, require
from orthoecho.stages import Encode, Stages, State
from orthoecho.stages.base import Stage, check_state, check_widths, walk
from orthoecho.stages.encode import split_encoding


class Findings(Record):
    """What a fit found, beyond its stages. The ``kind`` is the name of the estimator's class."""

    module: ClassVar[str]  # Where that class lives.
    stage_kinds: ClassVar[str] = ".+"  # A pattern for the kinds of its stages, less any encoding.
    takes_rows: ClassVar[bool] = True  # Or else a series, or a record of heartbeats.
    has_stream: ClassVar[bool] = False

    def parts(self, stages: Stages) -> list[Saved]:
        """The estimators within it, each with its share of the stages."""
        return []

    def check_stages(self, stages: Stages) -> None:
        """Require that the stages fit together, and fit these findings."""
        check_widths(stages)

    def n_encoded(self, stages: Stages) -> int:
        """How many inputs an encoding must give."""
        return stages[0].n_inputs

    def starting_state(self, stages: Stages) -> State | None:
        """Where ``predict`` starts, if not from rest."""
        return None


class _Estimator(Record):
    estimator: str
    parameters: dict[str, object]
    findings: Findings | None  # None until it is fitted.
    tuning: dict[str, object] | None


class Part(_Estimator):
    """A fitted estimator within another, whose list holds its stages."""

    n_stages: Annotated[int, Holds(low=1)]

    def holding(self, stages: Stages) -> Saved:
        """The part by itself, given its stages."""
        require(len(stages) == self.n_stages, f"the {self.estimator} lacks stages")
        return Saved(self.estimator, self.parameters, self.findings, self.tuning, stages)


class Saved(_Estimator):
    """An estimator, or a stream of one."""

    stages: tuple[Stage, ...]
    stream_state: dict[str, object] | None = None

    @property
    def numeric_stages(self) -> Stages:
        """The stages after any encoding."""
        return split_encoding(self.stages)[1]

    @property
    def parts(self) -> list[Saved]:
        """The fitted estimators within it."""
        return self.findings.parts(self.numeric_stages) if self.findings else []

    @property
    def starting_state(self) -> State | None:
        """Where its predictions start, if not from rest."""
        if self.stream_state or self.findings is None:
            return self.stream_state
        return self.findings.starting_state(self.numeric_stages)

    def as_part(self) -> Part:
        """The same, for another estimator to hold."""
        return Part(self.estimator, self.parameters, self.findings, self.tuning, len(self.stages))

    def check(self) -> None:
        require(self.estimator in kinds_of(Findings), f"there is no {self.estimator!r}")
        if self.findings is None:
            require(not (self.stages or self.stream_state), "it has stages but no findings")
            return
        encoding, stages = split_encoding(self.stages)
        kinds = " ".join(stage.kind for stage in stages)
        is_own = self.findings.kind == self.estimator and re.fullmatch(
            self.findings.stage_kinds, kinds
        )
        require(is_own, f"the stages or the findings are no {self.estimator}'s")
        require(not any(isinstance(s, Encode) for s in walk(stages)), "an encoding is not first")
        for part in self.parts:
            part.check()
        self.findings.check_stages(stages)
        if encoding:
            fits = encoding.n_outputs == self.findings.n_encoded(stages)
            require(fits, "the encoding gives other inputs than the model takes")
        if self.stream_state is not None:
            require(self.findings.has_stream, f"a {self.estimator} has no stream")
            check_state(stages, self.stream_state)


@runtime_checkable
class Savable(Protocol):
    """An estimator or a stream."""

    def saved(self) -> Saved:
        """Itself, as plain records."""


def foreign_error(value: object) -> TypeError:
    """Refuse what no model file can hold."""
    return TypeError(
        f"A {type(value).__name__} cannot go into a model file, which holds only orthoecho's own "
        "estimators: save that part by other means, or replace it."
    )
