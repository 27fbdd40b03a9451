"""Fill the gaps in a series, with nothing from its future or from another recording."""

import numpy as np

from orthoecho.core.arrays import Floats, Integers


def carry_forward(values: Floats, starts: Integers, before: Floats) -> Floats:
    """Give each NaN the value before it. The recording at each start follows its ``before``."""
    values = values.copy()
    values[starts] = np.where(np.isnan(values[starts]), before, values[starts])
    sources = np.where(np.isnan(values), 0, np.arange(len(values)))
    sources[starts] = starts
    return values[np.maximum.accumulate(sources)]
