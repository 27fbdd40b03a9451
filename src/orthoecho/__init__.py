"""Learning without backpropagation: delay reservoirs and orthogonal polynomial networks.

Names are imported on first use, so that ``import orthoecho`` itself is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orthoecho.analysis.capacity import generalisation_rank as generalisation_rank
    from orthoecho.analysis.capacity import kernel_rank as kernel_rank
    from orthoecho.analysis.capacity import processing_capacity as processing_capacity
    from orthoecho.analysis.capacity import rank_inputs as rank_inputs
    from orthoecho.analysis.dynamics import bifurcation_diagram as bifurcation_diagram
    from orthoecho.analysis.dynamics import fixed_point_curve as fixed_point_curve
    from orthoecho.analysis.dynamics import lyapunov_exponent as lyapunov_exponent
    from orthoecho.analysis.memory import memory_capacity as memory_capacity
    from orthoecho.analysis.traces import Setup as Setup
    from orthoecho.data.generators import channel_equalisation as channel_equalisation
    from orthoecho.data.generators import lorenz63 as lorenz63
    from orthoecho.data.generators import lorenz_haken as lorenz_haken
    from orthoecho.data.generators import mackey_glass as mackey_glass
    from orthoecho.data.generators import narma10 as narma10
    from orthoecho.data.generators import rings as rings
    from orthoecho.data.public import load_santafe as load_santafe
    from orthoecho.export.c_source import export_c as export_c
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
    from orthoecho.readout.recursive import RecursiveReadout as RecursiveReadout
    from orthoecho.readout.ridge import RidgeReadout as RidgeReadout
    from orthoecho.reservoir.delay import DelayReservoir as DelayReservoir
    from orthoecho.reservoir.echo_state import EchoStateReservoir as EchoStateReservoir
    from orthoecho.reservoir.stack import ReservoirStack as ReservoirStack
    from orthoecho.search.sweeping import sweep as sweep
    from orthoecho.search.tuning import tune as tune
    from orthoecho.store import load as load
    from orthoecho.store import save as save

__version__ = "0.1.0"

_HOMES = {
    "ClassifierReadout": "readout.classifier",
    "DelayReservoir": "reservoir.delay",
    "EchoStateReservoir": "reservoir.echo_state",
    "Forecaster": "models.forecaster",
    "GLMReadout": "readout.glm",
    "OrthogonalLeastSquares": "readout.ols",
    "PolynomialBasis": "polynomial.basis",
    "PolynomialClassifier": "models.polynomial_classifier",
    "PolynomialRegressor": "models.polynomial_regressor",
    "RecursiveReadout": "readout.recursive",
    "ReservoirClassifier": "models.reservoir_classifier",
    "ReservoirRegressor": "models.reservoir_regressor",
    "ReservoirStack": "reservoir.stack",
    "RidgeReadout": "readout.ridge",
    "Setup": "analysis.traces",
    "bifurcation_diagram": "analysis.dynamics",
    "channel_equalisation": "data.generators",
    "chebyshev_grid": "polynomial.families",
    "chebyshev_zeros": "polynomial.families",
    "export_c": "export.c_source",
    "fixed_point_curve": "analysis.dynamics",
    "generalisation_rank": "analysis.capacity",
    "kernel_rank": "analysis.capacity",
    "load": "store",
    "load_santafe": "data.public",
    "lorenz63": "data.generators",
    "lorenz_haken": "data.generators",
    "lyapunov_exponent": "analysis.dynamics",
    "mackey_glass": "data.generators",
    "memory_capacity": "analysis.memory",
    "narma10": "data.generators",
    "nmse": "metrics",
    "nrmse": "metrics",
    "processing_capacity": "analysis.capacity",
    "rank_inputs": "analysis.capacity",
    "rings": "data.generators",
    "save": "store",
    "sweep": "search.sweeping",
    "tune": "search.tuning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'orthoecho' has no attribute {name!r}")
    return getattr(import_module(f"orthoecho.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
