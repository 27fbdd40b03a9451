"""Names for the array types that pass between modules."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
# A polynomial's terms: each is a row of degrees, one for each input.
Terms: TypeAlias = NDArray[np.int16]
Labels: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None

# pandas ships no annotations, so these say more to readers than to mypy.
Frame: TypeAlias = Any
Series: TypeAlias = Any
Index: TypeAlias = Any
# What users hand over: an array, a nested list, a Series or a DataFrame.
Data: TypeAlias = Any


def is_frame(value: object) -> bool:
    """Whether it is a DataFrame. This does not import pandas, which is slow to."""
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def is_series(value: object) -> bool:
    """Whether it is a pandas Series."""
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].Series)


def index_of(value: Data) -> Index | None:
    """The row labels of a Series or a DataFrame."""
    return value.index if is_frame(value) or is_series(value) else None
