"""A model's numbers, stage by stage, as the C template takes them."""

from typing import Any

import numpy as np

from orthoecho.models.polynomial_classifier import PolynomialClassifier
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.models.reservoir_classifier import ReservoirClassifier
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.polynomial.kernels import make_plan
from orthoecho.readout.base import LinearReadout
from orthoecho.readout.classifier import ClassifierReadout
from orthoecho.reservoir.delay import DelayReservoir

_ABSENT = dict.fromkeys(("line", "plan", "view", "limits", "classifier", "resumed", "stretches"))


def describe_stages(model: Any) -> dict[str, Any]:
    """The reservoir's ``line``, the polynomial's ``plan``, and the readout, where each exists."""
    if isinstance(model, PolynomialRegressor | PolynomialClassifier):
        series = model.series_
        stages = {"plan": make_plan(series.recurrences, series.terms, series.input_limits)}
        if isinstance(model, PolynomialRegressor):
            readout = {"weights": series.weights.T, "offsets": np.zeros(series.weights.shape[1])}
            return _ABSENT | stages | readout | {"limits": series.output_limits, "link": "identity"}
        return _ABSENT | stages | _readout(model.readout_)
    if not isinstance(model, ReservoirRegressor | ReservoirClassifier):
        raise ValueError(
            f"A {type(model).__name__} cannot be exported: give a polynomial or delay-reservoir "
            "regressor or classifier."
        )
    reservoir = model.reservoir_
    if not isinstance(reservoir, DelayReservoir) or callable(reservoir.settings_["node"]):
        raise ValueError(
            "Only a DelayReservoir with a built-in node can be exported: refit with one."
        )
    line = reservoir.start().parts
    found = _ABSENT | _readout(model.readout_)
    found |= {"line": line, "reservoir": reservoir, "node": reservoir.settings_["node"]}
    # Each phase reads a row of the tape, some intervals back.
    source_phases, ahead = np.divmod(line.reads + line.lap, line.tape.shape[1])
    found |= {"source_phases": source_phases, "ahead": ahead}
    if isinstance(model, ReservoirClassifier):
        return found | {"stretches": model.n_stretches_ if model.takes_sequences_ else None}
    if not line.separated:
        found["resumed"] = model.state_
    if model.products_ is not None:
        found |= {"view": model.products_, "plan": model.products_.plan()}
    return found


def _readout(readout: Any) -> dict[str, Any]:
    if not isinstance(readout, LinearReadout | ClassifierReadout):
        raise ValueError(
            f"A {type(readout).__name__} cannot be exported: use one of orthoecho's readouts."
        )
    return {
        "weights": np.atleast_2d(readout.coef_),
        "offsets": np.atleast_1d(readout.intercept_),
        "link": getattr(readout, "link_", "identity"),
        "classifier": readout if isinstance(readout, ClassifierReadout) else None,
    }
