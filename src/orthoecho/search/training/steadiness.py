"""Whether a line forgets its past. With a loop gain over 1 it may have several ways to go on."""

from typing import NamedTuple, Self

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import column_scaling
from orthoecho.core.compiled.machine import DivergenceError
from orthoecho.stages import DelayLine

_STRETCH_ROWS, _LARGER = 500, 1.4
_SHORT_ROWS, _SPACING = 40, 10
# A line has forgotten once its states are this close, as a share of their deviation.
_FORGOTTEN = 1e-3


class Probe(NamedTuple):
    """Runs that start from rest at some places, or after larger inputs, must meet the long run."""

    rows: Floats
    n_starts: int
    settling_rows: int

    @classmethod
    def of(cls, rows: Floats, n_starts: int, settling_rows: int) -> Self:
        """On the first rows, as training meets them, and then those about the most extreme one."""
        mean, deviation = column_scaling(rows)
        wildest = (np.abs(rows - mean) @ (1 / np.where(deviation, deviation, np.inf))).argmax()
        first = max(int(wildest) - _STRETCH_ROWS // 2, 0)
        stretches = np.vstack([rows[:_STRETCH_ROWS], rows[first : first + _STRETCH_ROWS]])
        shape = 2 * _STRETCH_ROWS + settling_rows, rows.shape[1]
        return cls(np.resize(stretches, shape), n_starts, settling_rows)

    def longer(self, rows: Floats, n_starts: int, rng: np.random.Generator) -> Probe:
        """Go on over short stretches of the rows in a random order, which the line has not met."""
        firsts = rng.integers(len(rows), size=_SPACING * n_starts // _SHORT_ROWS)
        more = rows.take(np.add.outer(firsts, np.arange(_SHORT_ROWS)).ravel(), 0, mode="wrap")
        return Probe(np.vstack([self.rows, more]), n_starts, self.settling_rows)

    def passes(self, line: DelayLine) -> bool:
        """Whether the line is steady."""
        if line.separated or (line.response.has_unit_slope and abs(line.beta) < 1):
            return True
        larger = line.mean + _LARGER * (self.rows - line.mean)
        try:
            return self._meets(line, self.rows, larger) and self._meets(line, larger, self.rows)
        except DivergenceError:
            return False

    def _meets(self, line: DelayLine, rows: Floats, others: Floats) -> bool:
        running, (rest,) = line.start(0), line.rest_states()
        expected, length = running.apply(rows), self.settling_rows
        allowed, last = _FORGOTTEN * expected.std(), len(rows) - length

        def ends_alike(start: int) -> bool:
            states = running.apply(rows[start : start + length])
            return bool(np.abs(states[-1] - expected[start + length - 1]).max() <= allowed)

        running.restore(rest)
        running.apply(others[:last])
        if not ends_alike(last):
            return False
        starts = np.linspace(last, 0, self.n_starts, endpoint=False).astype(int).tolist()
        for start in starts:
            running.restore(rest | {"clock": start})
            if not ends_alike(start):
                return False
        return True
