"""A few plain powers that stand for a long polynomial, with numbers that a reader can copy."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Terms
from orthoecho.core.blocks import column_scaling
from orthoecho.core.metrics import nrmse
from orthoecho.polynomial.reading.expressions import Operand, inverted
from orthoecho.polynomial.reading.formula import Input
from orthoecho.polynomial.terms import distinct, graded
from orthoecho.solvers import selection
from orthoecho.solvers.problem import Problem
from orthoecho.stages.curved import CurvedPolynomial
from orthoecho.stages.transform import IDENTITY, Curve

MOST_CHARACTERS = 400
_MOST_TERMS = 10
_MOST_CANDIDATES, _MOST_DIVISORS, _MOST_DEGREE = 400, 64, 6
# A longer formula must lower the RMSE by this factor.
_WORTH_READING = 1.02
# Rounding may move the predictions by this share of their error, which adds 0.5% to it.
_ROUNDING = 0.1
_MOST_DIGITS = 12
# Raw powers of a variable this many deviations from zero would cancel.
_FAR_FROM_ZERO = 3
# Stands for a value that overflows, far from the data, so that its error can still be squared.
_WILDEST = 1e140


class Variable(NamedTuple):
    """curve(x) − centre, as the formula has an input."""

    curve: Curve
    centre: float
    peak: float  # Its largest size on the rows.
    is_whole: bool

    def values(self, x: Floats) -> Floats:
        """Its value at each x."""
        return self.curve.apply(x) - self.centre

    def operand(self, own: Input, columns: Collection[str]) -> Operand:
        """As an expression."""
        curved = Operand(own.text, self.is_whole).curved(self.curve, columns)
        return curved.standardised(self.centre, 1)


class ShortFormula(NamedTuple):
    """y = curve⁻¹(Σ weights[t] Πᵢ variables[i] ^ terms[t, i]). The constant comes first."""

    variables: tuple[Variable, ...]
    terms: Terms
    weights: Floats
    curve: Curve

    def predict(self, X: Floats) -> Floats:
        """Its value at each encoded row, with the numbers as ``text`` prints them."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = self.curve.invert(_powers(self.variables, self.terms, X) @ self.weights)
        return np.nan_to_num(values, nan=_WILDEST).clip(-_WILDEST, _WILDEST)

    def text(self, inputs: Sequence[Input]) -> str:
        """An expression in the inputs, which ``DataFrame.eval`` reads."""
        parts, columns = [], {own.column for own in inputs}
        for term, weight in zip(self.terms, self.weights.tolist(), strict=True):
            used = zip(self.variables, inputs, term.tolist(), strict=True)
            factors = [one.operand(own, columns).power(k) for one, own, k in used if k]
            parts.append(("- " if weight < 0 else "+ ") + "*".join([repr(abs(weight)), *factors]))
        text = " ".join(parts[int(self.weights[0] == 0) :] or parts)
        return inverted("-" * text.startswith("-") + text[2:], self.curve, columns)


def shortest_good(
    model: CurvedPolynomial, path: Terms, X: Floats, y: Floats, inputs: Sequence[Input]
) -> ShortFormula:
    """Of the formulas that are short enough to read, the smallest that is about the best."""
    constant, *others = islice(ever_longer(model, path, X, y), _MOST_TERMS)
    formulas = [constant, *(one for one in others if len(one.text(inputs)) <= MOST_CHARACTERS)]
    errors = np.array([nrmse(y, one.predict(X)) for one in formulas])
    return formulas[int(np.argmax(errors <= _WORTH_READING * errors.min()))]


def ever_longer(
    model: CurvedPolynomial, path: Terms, X: Floats, y: Floats
) -> Iterator[ShortFormula]:
    """The best formulas of 1, 2, 3, … terms for a model of one output, on its training rows.

    They are fitted to the model's predictions, which lack the noise. The targets ``y`` say only
    how many digits are worth printing. ``path`` has the model's terms, the most important first.
    """
    variables = tuple(map(_variable, model.input_curves, X.T, strict=True))
    candidates = _candidates(path, variables)
    powers = _powers(variables, candidates, X)
    units = np.abs(powers).max(axis=0).clip(1e-300)
    predicted = model.predict(X)[:, 0]
    curve = _simplified(model.output_curves[0], predicted)
    targets = curve.apply(predicted)
    # These weights make the squared error that of the target's own units, to first order.
    slopes = np.abs(curve.inverse_slope(targets))
    problem = Problem.of(powers / units, targets, np.square(slopes / slopes.max()), True)
    subset = problem.subset()
    while True:
        ranks = np.argsort(subset.chosen)
        chosen, (weights, constant) = np.sort(subset.chosen).astype(int), problem.solve(subset)
        weights = np.append(constant, weights[ranks, 0] / units[chosen])
        exact = ShortFormula(variables, candidates[np.append(0, chosen)], weights, curve)
        yield _with_few_digits(exact, X, y, slopes)
        if subset.error > selection.rounding_floor(subset):
            selection.grow(subset, lambda: len(subset.chosen) > len(chosen))  # noqa: B023
            selection.swap(subset, least=0.01)
        if len(subset.chosen) <= len(chosen):
            return


def _candidates(path: Terms, variables: Sequence[Variable]) -> Terms:
    """The constant, and then the powers that the leading terms hold once multiplied out."""
    found = [np.zeros((1, len(variables)), dtype=path.dtype)]
    for term in path[:_MOST_CANDIDATES]:
        used = np.flatnonzero(term)
        ranges = (range(min(degree, _MOST_DEGREE), -1, -1) for degree in term[used])
        degrees = list(islice(product(*ranges), _MOST_DIVISORS))
        found.append(np.zeros((len(degrees), len(term)), dtype=path.dtype))
        found[-1][:, used] = degrees
    terms = graded(distinct(*found)[:_MOST_CANDIDATES])
    sizes = np.abs(np.log10([variable.peak or 1 for variable in variables]))
    return terms[terms @ sizes < 250]  # The others would leave the range of ordinary numbers.


def _powers(variables: Sequence[Variable], terms: Terms, X: Floats) -> Floats:
    values = np.ones((len(terms), len(X)))
    for column in np.flatnonzero(terms.any(axis=0)).tolist():
        x, degrees = variables[column].values(X[:, column]), terms[:, column]
        values[degrees > 0] *= np.vander(x, int(degrees.max()) + 1, True).T[degrees[degrees > 0]]
    return values.T


def _variable(curve: Curve, x: Floats) -> Variable:
    values = (curve := _simplified(curve, x)).apply(x)
    (mean,), (deviation,) = column_scaling(values[:, None])
    is_far = abs(mean) > _FAR_FROM_ZERO * deviation > 0 and not np.isin(x, (0, 1)).all()
    centre = _rounded(mean, deviation / 2) if is_far else 0.0
    return Variable(curve, centre, float(np.abs(values - centre).max()), not (x % 1).any())


def _simplified(curve: Curve, x: Floats) -> Curve:
    """Nearly the same curve in round numbers; or none, if its floor holds for some x."""
    if curve.is_identity or ((x - curve.shift) / curve.scale < curve.floor).any():
        return IDENTITY
    if curve.function in ("arcsinh", "arctan"):
        size = abs(curve.scale)
        return Curve(curve.function, _rounded(curve.shift, size / 20), _rounded(size, size / 20))
    # The scale of these only adds a constant or a factor, which the weights take up.
    shift = _rounded(curve.shift, np.abs(x - curve.shift).min() / 20)
    sign = math.copysign(1, curve.scale)
    return replace(curve, shift=shift, scale=sign, floor=curve.floor * abs(curve.scale) / 2)


def _with_few_digits(formula: ShortFormula, X: Floats, y: Floats, slopes: Floats) -> ShortFormula:
    powers = _powers(formula.variables, formula.terms, X) * slopes[:, None]
    reaches = np.hypot(*column_scaling(powers)).clip(1e-300)
    error = np.hypot(*column_scaling((formula.predict(X) - y)[:, None]))
    error += 1e-14 * np.abs(y).max()  # Even an exact fit has its rounding.
    allowed = _ROUNDING * error / math.sqrt(len(reaches)) / reaches
    sizes = np.abs(formula.weights)
    tolerances = allowed.clip(sizes * 10.0**-_MOST_DIGITS, sizes / 200)
    weights = np.array([*map(_rounded, formula.weights, tolerances, strict=True)])
    weights[0] *= sizes[0] > allowed[0] or len(weights) == 1  # The constant may be needless.
    return formula._replace(weights=weights)


def _rounded(value: float, tolerance: float) -> float:
    """The number of fewest digits within the tolerance."""
    options = (0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 18)))
    return next(option for option in options if abs(option - value) <= tolerance)
