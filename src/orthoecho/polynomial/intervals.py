"""How far a polynomial's predictions can be trusted."""

import numpy as np
from scipy.special import stdtrit

from orthoecho.core.arrays import Flags, Floats
from orthoecho.core.blocks import spans
from orthoecho.stages import Stages
from orthoecho.stages.curved import CurvedPolynomial
from orthoecho.store.findings.models import PolynomialFindings


def interval(
    stages: Stages, findings: PolynomialFindings, X: Floats, level: float
) -> tuple[Floats, Floats]:
    """Bounds of shape (n_rows, n_outputs) that hold a new target with the probability ``level``."""
    model, leverages = CurvedPolynomial.of(stages), np.empty(len(X))
    polynomial, rows = model.polynomial, model.inputs(X)
    for span in spans(0, len(X), len(findings.sensitivity)):
        leverages[span] = np.square(polynomial.features(rows[span]) @ findings.sensitivity).sum(
            axis=1
        )
    spread = np.outer(np.sqrt(1 + leverages), findings.noise)
    values, half = (
        polynomial.compile().apply(rows),
        stdtrit(findings.freedom, (1 + level) / 2) * spread,
    )
    ends = model.outputs(values - half), model.outputs(values + half)
    return np.minimum(*ends), np.maximum(*ends)  # An output's curve may fall.


def outside(stages: Stages, findings: PolynomialFindings, X: Floats) -> Flags:
    """For each row, whether an input that the polynomial uses lies beyond its domain."""
    is_outside = np.zeros(len(X), dtype=bool)
    for column in CurvedPolynomial.of(stages).polynomial.inputs_used():
        domain = findings.distributions[column]
        is_outside |= (X[:, column] < domain.low) | (X[:, column] > domain.high)
    return is_outside
