"""Data: generated benchmark series, public data sets, and users' tables."""

from orthoecho.data.generators import lorenz_haken, mackey_glass, narma10, rings
from orthoecho.data.public import fetch, load_santafe

__all__ = ["fetch", "load_santafe", "lorenz_haken", "mackey_glass", "narma10", "rings"]
