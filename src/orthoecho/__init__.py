"""Learning without backpropagation: delay reservoirs and orthogonal polynomial networks.

Names are imported on first use, so that ``import orthoecho`` itself is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orthoecho.analysis.memory import memory_capacity as memory_capacity
    from orthoecho.data import load_santafe as load_santafe
    from orthoecho.data import lorenz_haken as lorenz_haken
    from orthoecho.data import mackey_glass as mackey_glass
    from orthoecho.data import narma10 as narma10
    from orthoecho.data import rings as rings
    from orthoecho.metrics import nmse as nmse
    from orthoecho.metrics import nrmse as nrmse
    from orthoecho.models.forecaster import Forecaster as Forecaster
    from orthoecho.models.polynomial_classifier import PolynomialClassifier as PolynomialClassifier
    from orthoecho.models.polynomial_regressor import PolynomialRegressor as PolynomialRegressor
    from orthoecho.models.reservoir_classifier import ReservoirClassifier as ReservoirClassifier
    from orthoecho.models.reservoir_regressor import ReservoirRegressor as ReservoirRegressor
    from orthoecho.polynomial.basis import PolynomialBasis as PolynomialBasis
    from orthoecho.polynomial.families import chebyshev_grid as chebyshev_grid
    from orthoecho.polynomial.families import chebyshev_zeros as chebyshev_zeros
    from orthoecho.readout.classifier import ClassifierReadout as ClassifierReadout
    from orthoecho.readout.glm import GLMReadout as GLMReadout
    from orthoecho.readout.ols import OrthogonalLeastSquares as OrthogonalLeastSquares
    from orthoecho.readout.ridge import RidgeReadout as RidgeReadout
    from orthoecho.reservoir.delay import DelayReservoir as DelayReservoir
    from orthoecho.store import load as load
    from orthoecho.store import save as save

__version__ = "0.1.0"

_HOMES = {
    "ClassifierReadout": "readout.classifier",
    "DelayReservoir": "reservoir.delay",
    "Forecaster": "models.forecaster",
    "GLMReadout": "readout.glm",
    "OrthogonalLeastSquares": "readout.ols",
    "PolynomialBasis": "polynomial.basis",
    "PolynomialClassifier": "models.polynomial_classifier",
    "PolynomialRegressor": "models.polynomial_regressor",
    "ReservoirClassifier": "models.reservoir_classifier",
    "ReservoirRegressor": "models.reservoir_regressor",
    "RidgeReadout": "readout.ridge",
    "chebyshev_grid": "polynomial.families",
    "chebyshev_zeros": "polynomial.families",
    "load": "store",
    "load_santafe": "data",
    "lorenz_haken": "data",
    "mackey_glass": "data",
    "memory_capacity": "analysis.memory",
    "narma10": "data",
    "nmse": "metrics",
    "nrmse": "metrics",
    "rings": "data",
    "save": "store",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'orthoecho' has no attribute {name!r}")
    return getattr(import_module(f"orthoecho.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
