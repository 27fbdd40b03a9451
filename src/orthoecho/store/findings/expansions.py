"""The findings of reservoirs and bases."""

from orthoecho.core.records import require
from orthoecho.stages import Branches, Stages
from orthoecho.store.saved import Findings, Part, Saved


class ReservoirFindings(Findings):
    """Of any reservoir."""


class DelayFindings(ReservoirFindings):
    """Its stage says all."""

    kind, module, stage_kinds = "DelayReservoir", "reservoir.delay", "delay_line"


class EchoStateFindings(ReservoirFindings):
    """Its stage says all."""

    kind, module, stage_kinds = "EchoStateReservoir", "reservoir.echo_state", "echo_state"


class StackFindings(ReservoirFindings):
    """Side by side, each layer is a branch. In series, the later ones branch off its states."""

    kind, module = "ReservoirStack", "reservoir.stack"
    layers: tuple[Part, ...]
    in_series: bool

    def parts(self, stages: Stages) -> list[Saved]:
        if not self.in_series:
            return [
                *map(Part.holding, self.layers, branches_of(stages, len(self.layers)), strict=True)
            ]
        parts = []
        for layer in self.layers[:-1]:
            parts.append(layer.holding(stages[:-1]))
            handed_on, stages = branches_of(stages[-1:], 2)
            require(not handed_on, "a layer's states are not handed on")
        return [*parts, self.layers[-1].holding(stages)]

    def check(self) -> None:
        require(self.layers and all(map(is_reservoir, self.layers)), "a layer is no reservoir")


class BasisFindings(Findings):
    """The letter by which it names its polynomials."""

    kind, module = "PolynomialBasis", "polynomial.basis"
    stage_kinds = "polynomial_terms|joint_terms"
    letter: str


def is_reservoir(part: Part) -> bool:
    """Whether it is a fitted reservoir."""
    return isinstance(part.findings, ReservoirFindings)


def branches_of(stages: Stages, count: int) -> tuple[Stages, ...]:
    """The branches of a list that must be one such stage, of so many."""
    is_one = len(stages) == 1 and isinstance(stages[0], Branches)
    require(is_one and len(stages[0].inner) == count, f"{count} branches are missing")
    return stages[0].inner
