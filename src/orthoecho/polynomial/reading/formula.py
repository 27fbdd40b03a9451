"""Write a polynomial, with its curves and its limits, as an expression."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.polynomial.reading.algebra import SparseTerms, change_basis
from orthoecho.polynomial.reading.expressions import Layout, Operand, inverted, limited
from orthoecho.polynomial.reading.powers import Powers, centred_powers, newton_form, term_sizes
from orthoecho.stages import Polynomial
from orthoecho.stages.curved import CurvedPolynomial
from orthoecho.store.findings.models import PolynomialFindings

# Raw powers are used while their terms cancel no more than this many times over.
_TOLERABLE_CANCELLATION, _READABLE_CANCELLATION = 1e3, 10.0
# Past this even centred powers lose too many digits, and high degrees take Newton's form.
_MOST_CANCELLATION, _HIGH_DEGREE = 1e6, 8
_NEGLIGIBLE = 1e-13


class Input(NamedTuple):
    """An input's expression. A category's test is 0 or 1, so it needs no limits."""

    column: str
    text: str
    is_test: bool = False


class _Rewritten(NamedTuple):
    """A polynomial in powers of variables. Variable 2i is input i, and 2i + 1 is it held."""

    powers: dict[int, Powers]
    terms: SparseTerms
    weights: Floats  # (n_terms, n_outputs)
    reaches: Floats  # Each term's largest size on the domain, for a weight of 1.


def formulas(
    model: CurvedPolynomial,
    findings: PolynomialFindings,
    inputs: Sequence[Input],
    digits: int | None,
) -> list[str]:
    """An expression for each output. One with ``digits`` is for reading, and has no limits."""
    polynomial, curves, is_exact = model.polynomial, model.input_curves, digits is None
    terms = _in_variables(polynomial, inputs, is_exact)
    pairs = zip(curves, findings.distributions, strict=True)
    ranges = np.sort([curve.apply(np.array([one.low, one.high])) for curve, one in pairs])
    found = _rewritten(polynomial, terms, ranges.repeat(2, axis=0), is_exact)
    variables, typical, names = {}, {}, {one.column for one in inputs}
    for place, powers in found.powers.items():
        column, is_held = divmod(place, 2)
        own, curve, (_, text, is_test) = (
            findings.distributions[column],
            curves[column],
            inputs[column],
        )
        operand = Operand(text, own.is_whole or is_test)
        if is_exact and not is_test:
            limits = polynomial.input_limits
            held = limits[column] if is_held and limits is not None else (-math.inf, math.inf)
            operand = operand.clipped(*curve.raw_limits(*held))
        variables[place] = (
            operand.curved(curve, names).standardised(powers.centre, powers.scale),
            powers,
        )
        if not is_exact:
            degree = int(polynomial.terms[:, column].max())
            values = powers.values_at(curve.apply(own.points), degree)
            typical[place] = np.sqrt(own.masses @ np.square(values))

    spreads, sizes = np.abs(polynomial.weights[1:]).sum(axis=0), term_sizes(found.terms, typical)
    layouts: dict[bytes, Layout] = {}
    texts = []
    for output, weights in enumerate(found.weights.T):
        kept = np.flatnonzero(np.abs(weights) * found.reaches > _NEGLIGIBLE * spreads[output])
        if kept.tobytes() not in layouts:
            layouts = {kept.tobytes(): Layout.of(found.terms, kept.tolist(), variables)}
        numbers = _numbers(weights[kept], sizes[kept], findings.deviation[output], digits)
        text = layouts[kept.tobytes()].filled(dict(zip(kept.tolist(), numbers, strict=True)))
        if is_exact:
            is_constant = not found.terms.degrees[kept].any()
            text = _with_limits(text, polynomial, output, len(kept), is_constant)
        texts.append(inverted(text, model.output_curves[output], names))
    return texts


def _in_variables(polynomial: Polynomial, inputs: Sequence[Input], has_limits: bool) -> SparseTerms:
    """The terms, with each factor in its input's free or held variable."""
    columns, degrees = SparseTerms.of(polynomial.terms)
    is_held = np.zeros(columns.shape, bool)
    if has_limits and polynomial.input_limits is not None:
        is_number = np.array([not one.is_test for one in inputs])
        can_be_held = is_number & np.isfinite(polynomial.input_limits).any(axis=1)
        is_held = can_be_held[columns] & (degrees > 0)
        if polynomial.is_free is not None:
            is_held[polynomial.is_free] = False
    return SparseTerms(2 * columns + is_held, degrees)


def _rewritten(
    polynomial: Polynomial, terms: SparseTerms, ranges: Floats, is_exact: bool
) -> _Rewritten:
    """In the plainest powers that keep the precision."""
    degrees = np.zeros(len(ranges), np.int64)
    np.maximum.at(degrees, terms.columns, terms.degrees)

    def rewrite(chosen: dict[int, Powers]) -> _Rewritten:
        tables, reaches = {}, {}
        for place, powers in chosen.items():
            tables[place] = powers.table(polynomial.recurrences[place // 2].up_to(degrees[place]))
            grid = np.linspace(ranges[place, 0], ranges[place, 1], 4 * len(powers.roots) + 2)
            reaches[place] = np.abs(powers.values_at(grid, degrees[place])).max(axis=0)
        new, matrix = change_basis(terms, tables)
        weights = (matrix @ polynomial.weights).astype(np.float64)
        return _Rewritten(chosen, new, weights, term_sizes(new, reaches))

    allowed = _TOLERABLE_CANCELLATION if is_exact else _READABLE_CANCELLATION
    found = rewrite(centred_powers(terms, ranges, allowed))
    sums, high = found.reaches @ np.abs(found.weights), np.flatnonzero(degrees >= _HIGH_DEGREE)
    if high.size and (sums > _MOST_CANCELLATION * np.abs(polynomial.weights).sum(axis=0)).any():
        stable = {i: newton_form(ranges[i, 0], ranges[i, 1], degrees[i]) for i in high.tolist()}
        return rewrite(found.powers | stable)
    return found


def _numbers(weights: Floats, sizes: Floats, deviation: float, digits: int | None) -> list[str]:
    """The weights as text. Terms far over the output's deviation cancel, and get more digits."""
    if digits is None:
        return [*map(repr, weights.tolist())]
    counts = np.full(len(weights), digits)
    if deviation > 0:
        ratios = np.abs(weights) * sizes / deviation
        # The roundings of the large terms add up as their number's root.
        ratios *= math.sqrt(np.count_nonzero(ratios > 1) or 1)
        counts = np.minimum(digits + np.log10(ratios.clip(1, 1e17)).round().astype(int), 17)
    return [f"{w:.{count}g}" for w, count in zip(weights.tolist(), counts.tolist(), strict=True)]


def _with_limits(
    text: str, polynomial: Polynomial, output: int, n_terms: int, is_constant: bool
) -> str:
    limits = polynomial.output_limits
    low, high = (-math.inf, math.inf) if limits is None else limits[output].tolist()
    if is_constant:
        return repr(min(max(float(text), low), high))
    return limited(text, low, high, n_terms + text.count(".clip("))
