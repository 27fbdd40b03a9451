"""What the stages of reservoirs share."""

import math
from typing import Annotated

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.records import Holds
from orthoecho.stages.base import Stage

MOST_NODES = 100_000
_FADED = 1e-4


class ReservoirStage(Stage):
    """Standardises each row, and lets it drive nodes whose states are the output."""

    mean: Annotated[Floats, Holds("inputs")]
    deviation: Annotated[Floats, Holds("inputs", low=0)]  # An input with none is ignored.
    bias: Annotated[Floats, Holds("nodes")]

    @property
    def n_inputs(self) -> int:
        return len(self.mean)

    @property
    def n_outputs(self) -> int:
        return len(self.bias)

    @property
    def has_memory(self) -> bool:
        return True

    def scaling(self) -> Floats:
        """The mean, and the factor that standardises each input: shape (2, n_inputs)."""
        scaling = np.zeros((2, self.n_inputs))
        scaling[0] = self.mean
        np.divide(1.0, self.deviation, out=scaling[1], where=self.deviation > 0)
        return scaling


def rows_to_fade(gain: float, rows_per_lap: float) -> int:
    """Rows until a disturbance, multiplied by ``gain`` each lap, is negligible."""
    return math.ceil(rows_per_lap * math.log(_FADED) / math.log(min(max(gain, 0.5), 0.97)))
