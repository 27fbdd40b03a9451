"""How far a polynomial's predictions can be trusted."""

import numpy as np
from scipy.special import stdtrit

from orthoecho.core.arrays import Flags, Floats
from orthoecho.core.blocks import spans
from orthoecho.stages import Polynomial, Stages
from orthoecho.stages.curved import CurvedPolynomial
from orthoecho.store.findings.models import LocalNoise, PolynomialFindings

# A tail with so many of the errors in it counts as much as Student's t does.
_TRUSTED_ERRORS = 3.0
# A row may pass the domain by this share of its width, as new rows of the same kind do.
_MARGIN = 0.02


def interval(
    stages: Stages, findings: PolynomialFindings, X: Floats, level: float
) -> tuple[Floats, Floats]:
    """Bounds of shape (n_rows, n_outputs) that hold a new target with the probability ``level``."""
    model = CurvedPolynomial.of(stages)
    rows, tail = model.inputs(X), (1 - level) / 2
    values, usual = model.polynomial.compile().apply(rows), -stdtrit(findings.freedom, tail)
    sizes = np.tile(findings.noise, (len(X), 1))
    multiples = np.outer([-usual, usual], np.ones(len(findings.noise)))
    for output, noise in enumerate(findings.local_noise):
        seen = np.column_stack([rows, ranks(values[:, output], noise.knots)])
        sizes[:, output] = np.exp(noise.size.compile().apply(seen)[:, 0])
        multiples[:, output] = _quantiles(noise, tail, usual, findings.freedom)
    sizes *= np.sqrt(1 + _leverages(model.polynomial, findings, rows))[:, None]
    held = usual * _held_back(model, findings, rows)
    ends = [
        model.outputs(values + side * np.hypot(sizes * multiple, held))
        for side, multiple in zip((-1, 1), multiples, strict=True)
    ]
    return np.minimum(*ends), np.maximum(*ends)  # An output's curve may fall.


def outside(stages: Stages, findings: PolynomialFindings, X: Floats) -> Flags:
    """For each row, whether it is past the domain, or far less certain than any training row."""
    model, (low, high) = CurvedPolynomial.of(stages), _domain(findings)
    margin = _MARGIN * (high - low)
    is_past = ((low - margin > X) | (high + margin < X)).any(axis=1)
    if findings.most_leverage == np.inf:
        return is_past
    leverages = _leverages(model.polynomial, findings, model.inputs(X))
    return is_past | (leverages > findings.most_leverage)


def ranks(values: Floats, knots: Floats) -> Floats:
    """Where values stand among evenly spaced quantiles, from 0 to 1."""
    points, places, counts = np.unique(knots, return_inverse=True, return_counts=True)
    return np.interp(values, points, np.bincount(places, np.linspace(0, 1, len(knots))) / counts)


def _domain(findings: PolynomialFindings) -> Floats:
    """The inputs' low ends, and their high ends."""
    return np.transpose([(one.low, one.high) for one in findings.distributions])


def _quantiles(noise: LocalNoise, tail: float, usual: float, n_rows: float) -> Floats:
    """The errors' own quantiles, giving way to Student's t in a tail that they hardly reach."""
    known = noise.quantiles
    places = np.linspace(1, n_rows, len(known)) / (n_rows + 1)
    own = np.interp([tail, 1 - tail], places, known)
    trust = 1 - 1 / (1 + (min(n_rows, 5 * len(known)) * tail / _TRUSTED_ERRORS) ** 2)
    normal = usual * np.sqrt(np.square(known).mean()) * np.array([-1, 1])
    return (trust * own + (1 - trust) * normal).clip([-np.inf, 0], [0, np.inf])


def _leverages(polynomial: Polynomial, findings: PolynomialFindings, rows: Floats) -> Floats:
    """The variance that the leading weights' uncertainty gives each row, over the noise's."""
    leading, leverages = polynomial.of_terms(slice(len(findings.sensitivity))), np.empty(len(rows))
    for span in spans(0, len(rows), len(leading.terms)):
        values = leading.features(rows[span])
        with np.errstate(over="ignore", invalid="ignore"):
            leverages[span] = np.square(values @ findings.sensitivity).sum(axis=1)
    return np.nan_to_num(leverages, nan=np.inf, posinf=np.inf)


def _held_back(model: CurvedPolynomial, findings: PolynomialFindings, rows: Floats) -> Floats:
    """The deviation of what is not established, had it gone on as it varies within the domain."""
    polynomial = model.polynomial
    if polynomial.is_free is None or polynomial.input_limits is None:
        return np.zeros((len(rows), polynomial.n_outputs))
    low, high = np.sort(model.inputs(_domain(findings)), axis=0)
    half = np.where(high > low, high / 2 - low / 2, 1.0)
    distances = (np.maximum(low - rows, rows - high).clip(0) / half).clip(max=1e50)
    unseen = _next_degree(polynomial, findings, distances)
    # Doubt sets in as an input nears its limit.
    first, last = polynomial.input_limits.T
    reaches = np.where(rows < low, low - first, last - high) / half
    distances *= np.square(distances / np.maximum(reaches, distances).clip(1e-300))
    # A degree k turns within 1/k² of the domain's end. After that it may drift as a parabola would.
    scales = np.where(findings.deviation > 0, findings.deviation, 1.0)
    held, energies = (
        polynomial.terms * ~polynomial.is_free[:, None],
        np.square(polynomial.weights / scales),
    )
    variances = np.zeros((len(rows), len(scales)))
    for degree in np.unique(held[held > 0]).tolist():
        changes = np.square(np.minimum(degree**2 * distances, 2 + 2 * distances) * (1 + distances))
        variances += changes @ ((held == degree).T @ energies)
    return np.hypot(scales * np.sqrt(variances), unseen)


def _next_degree(polynomial: Polynomial, findings: PolynomialFindings, distances: Floats) -> Floats:
    """The deviation of the degree after each established curve, were it too small to be seen."""
    degrees = polynomial.terms[polynomial.is_free].max(axis=0, initial=0).astype(np.float64)
    with np.errstate(over="ignore"):
        changes = (2**degrees * ((1 + distances) ** (degrees + 1) - 1)).clip(max=1e100)
    unseen = 2 / np.sqrt(findings.freedom) * np.nan_to_num(findings.noise, posinf=0)
    return np.outer(np.linalg.norm(changes[:, degrees > 1], axis=1), unseen)
