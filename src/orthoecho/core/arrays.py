"""Names for the array types that pass between modules."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Flags = NDArray[np.bool_]
# A polynomial's terms: each is a row of degrees, one for each input.
type Terms = NDArray[np.int16]
type Labels = NDArray[Any]
type Seed = int | np.random.RandomState | np.random.Generator | None

# pandas ships no annotations, so these say more to readers than to mypy.
type Frame = Any
type Series = Any
type Index = Any
# What users hand over: an array, a nested list, a Series or a DataFrame.
type Data = Any


def is_frame(value: object) -> bool:
    """Whether it is a DataFrame. This does not import pandas, which is slow to."""
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def is_series(value: object) -> bool:
    """Whether it is a pandas Series."""
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].Series)


def index_of(value: Data) -> Index | None:
    """The row labels of a Series or a DataFrame."""
    return value.index if is_frame(value) or is_series(value) else None
