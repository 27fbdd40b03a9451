"""The stages of a linear readout."""

from typing import Annotated

from orthoecho.core.arrays import Floats
from orthoecho.core.checks import check_choice
from orthoecho.core.compiled.machine import affine
from orthoecho.core.links import LINKS
from orthoecho.core.records import Holds
from orthoecho.stages.base import ArrayStage, Running


class Affine(ArrayStage):
    """out = weights · row + offsets."""

    kind = "affine"
    weights: Annotated[Floats, Holds("outputs inputs")]
    offsets: Annotated[Floats, Holds("outputs")]

    @property
    def n_inputs(self) -> int:
        return self.weights.shape[1]

    @property
    def n_outputs(self) -> int:
        return len(self.weights)

    @property
    def compiles(self) -> bool:
        return True

    def apply(self, rows: Floats) -> Floats:
        out = rows @ self.weights.T
        out += self.offsets[0] if self.n_outputs == 1 else self.offsets  # A number adds faster.
        return out

    def compile(self, noise_stream: int) -> Running:
        return Running.of(affine(self.weights, self.offsets, self.n_inputs))


class Link(ArrayStage):
    """Turns linear predictors into means, by the inverse of a link function."""

    kind = "link"
    link: str
    width: int

    @property
    def n_inputs(self) -> int:
        return self.width

    @property
    def n_outputs(self) -> int:
        return self.width

    def apply(self, rows: Floats) -> Floats:
        return LINKS[self.link].mean(rows)

    def check(self) -> None:
        check_choice("link", self.link, LINKS)
