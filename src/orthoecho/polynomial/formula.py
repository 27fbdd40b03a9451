"""Write a polynomial in plain powers."""

import keyword
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.polynomial.algebra import change_basis
from orthoecho.polynomial.terms import graded_order
from orthoecho.stages import Polynomial
from orthoecho.stages.recurrence import Recurrence

# Raw powers are used while their terms cancel no more than this many times over.
_TOLERABLE_CANCELLATION = 1e3
_NEGLIGIBLE = 1e-13
LITERAL = re.compile(r"True|False|-?\d+(\.\d+)?(e[-+]\d+)?")


def in_powers(polynomial: Polynomial, centres: Floats, scales: Floats) -> Polynomial:
    """Rewrite so that degree k in input i means ((xᵢ − centres[i]) / scales[i])ᵏ."""
    for column in polynomial.inputs_used():
        table = _power_table(polynomial.recurrences[column], centres[column], scales[column])
        polynomial = change_basis(polynomial, column, table)
    order = graded_order(polynomial.terms)
    return replace(
        polynomial, terms=polynomial.terms[order], weights=polynomial.weights[order].astype(float)
    )


def _power_table(recurrence: Recurrence, centre: float, scale: float) -> Floats:
    one = np.zeros(recurrence.degree + 1, dtype=np.longdouble)
    one[0] = 1
    offset = (np.longdouble(centre) - recurrence.centre) / recurrence.scale
    stretch = np.longdouble(scale) / recurrence.scale
    return recurrence.unroll(one, lambda powers, k: offset * powers + stretch * np.roll(powers, 1))


def variable(name: str) -> str:
    """A column's name as it stands in an expression: in backticks unless it is an identifier."""
    if name.isidentifier() and not keyword.iskeyword(name) and name.lower() != "inf":
        return name
    return "`" + re.sub(r"\s", " ", name).replace("`", "``") + "`"


def formulas(
    polynomial: Polynomial, names: Sequence[str], ranges: Floats, digits: int | None
) -> list[str]:
    """An expression for each output, centring the inputs whose raw powers would cancel."""
    middles, halves = ranges.mean(axis=1), (ranges[:, 1] - ranges[:, 0]) / 2
    halves = np.where(halves > 0, halves, 1.0)
    # A power of (x − middle) / half, multiplied out, has terms this many times its size.
    loss = np.log1p(2 * np.abs(middles) / halves)
    # Raw powers of a very wide or narrow input would leave the range of ordinary numbers.
    is_centred = np.abs(np.log10(halves)) * polynomial.terms.max(axis=0) > 30
    allowed = np.log(_TOLERABLE_CANCELLATION if digits is None else 10)
    while ((losses := polynomial.terms * loss * ~is_centred).sum(axis=1)).max() > allowed:
        is_centred[losses[losses.sum(axis=1).argmax()].argmax()] = True
    # Round values, which a short formula can print exactly.
    step = 10.0 ** np.floor(np.log10(halves) - 1)
    centres = np.where(is_centred, [float(f"{v:.15g}") for v in np.rint(middles / step) * step], 0)
    scales = np.where(is_centred, [float(f"{half:.2g}") for half in halves], 1.0)
    variables = [
        f"(({name} {'+' if centre < 0 else '-'} {abs(centre):.15g})/{scale:.15g})"
        if is_centred[column]
        else name
        for column, (name, centre, scale) in enumerate(zip(names, centres, scales, strict=True))
    ]
    powers = in_powers(polynomial, centres, scales)
    reach = np.abs(ranges - centres[:, None]).max(axis=1) / scales
    sizes = np.abs(powers.weights) * np.prod(reach**powers.terms, axis=1)[:, None]
    spread = np.abs(polynomial.weights[1:]).sum(axis=0)
    if digits is not None:  # Terms that cancel need more digits to show as many of their sum.
        ordinary = np.abs(polynomial.weights[1:]).max(axis=0, initial=0)
        cancellation = sizes.sum(axis=0)[ordinary > 0] / ordinary[ordinary > 0]
        digits = min(17, digits + int(np.log10(cancellation.max(initial=10) / 10).clip(0)))
    return [
        _join(powers.terms[kept], weights[kept], variables, digits)
        for weights, kept in zip(powers.weights.T, (sizes > _NEGLIGIBLE * spread).T, strict=True)
    ]


def _join(terms: np.ndarray, weights: Floats, variables: list[str], digits: int | None) -> str:
    parts = []
    for term, weight in zip(terms, weights.tolist(), strict=True):
        factors = [
            variables[i] + (f"**{term[i]}" if term[i] > 1 else "") for i in np.flatnonzero(term)
        ]
        size = repr(abs(weight)) if digits is None else f"{abs(weight):.{digits}g}"
        parts.append(("- " if weight < 0 else "+ ") + "*".join([size, *factors]))
    return re.sub(r"^- ", "-", _grouped(parts).removeprefix("+ ")) or "0"


def _grouped(parts: list[str], size: int = 64) -> str:
    """Bracket a long sum, which would otherwise overflow a parser's stack."""
    if len(parts) <= size:
        return " ".join(parts)
    groups = (" ".join(parts[i : i + size]).removeprefix("+ ") for i in range(0, len(parts), size))
    return _grouped([f"+ ({group})" for group in groups], size)
