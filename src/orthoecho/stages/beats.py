"""The first stage of a beat classifier."""

from typing import Annotated, Literal

from orthoecho.core.arrays import Floats
from orthoecho.core.records import Holds, require
from orthoecho.stages.base import ArrayStage


class Beats(ArrayStage):
    """Standardises the numbers by which ``orthoecho.ecg`` describes each heartbeat.

    Those are its timing, shape and neighbours ("context"), or its raw "samples".
    """

    kind = "beats"
    description: Literal["context", "samples"]
    mean: Annotated[Floats, Holds("inputs")]
    deviation: Annotated[Floats, Holds("inputs")]

    @property
    def n_inputs(self) -> int:
        return len(self.mean)

    @property
    def n_outputs(self) -> int:
        return len(self.mean)

    def apply(self, rows: Floats) -> Floats:
        return (rows - self.mean) / self.deviation

    def check(self) -> None:
        require((self.deviation > 0).all(), "a deviation is not positive")
