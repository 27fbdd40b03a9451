"""Write a linear or a polynomial forecaster as a difference equation."""

from dataclasses import replace

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.polynomial.reading.by_column import PolynomialReading
from orthoecho.polynomial.reading.expressions import variable
from orthoecho.stages import Affine, Average, Lags, Loop
from orthoecho.store.findings.forecasters import SeriesLayout
from orthoecho.store.saved import Saved

_SPARE_DIGITS = 3


def difference_equation(
    average: Average,
    first: Saved | None,
    layout: SeriesLayout,
    recent: Floats,
    digits: int | None = 5,
) -> str | None:
    """A line for each variable, and a comment on what was taken out first; if it has one.

    ``first`` is the estimator that the first member's model is.
    """
    names, lines = [variable(str(name)) for name in (*layout.outputs, *layout.inputs)], []
    for member in average.members:
        if member.share != 1 or not isinstance(loop := member.model, Loop):
            return None
        own = [names[column] for column in member.columns(len(names))]
        if len(loop.stages) == 1 and isinstance(affine := loop.stages[0], Affine):
            formulas = _linear_formulas(
                affine, loop.lags, own, recent[:, member.columns(len(names))], digits
            )
        elif first and (model := PolynomialReading.of(first)):
            # An equation is only read, so whole numbers need no guard against wrapping.
            plain = tuple(replace(one, is_whole=False) for one in model.findings.distributions)
            model = model._replace(findings=replace(model.findings, distributions=plain))
            formulas = model.formulas(digits, loop.lags.names(own))
        else:
            return None
        lines += [f"{name}[t] = {formula}" for name, formula in zip(own, formulas, strict=False)]
    remark = average.members[0].trend_season.phrase().removeprefix(",")
    return "\n".join(lines + [f"#{remark}"] * bool(remark))


def _linear_formulas(
    affine: Affine, lags: Lags, names: list[str], recent: Floats, digits: int | None
) -> list[str]:
    """With few digits, terms that are only rounding are left out. Terms that cancel get more."""
    factors, formulas = ["", *(f"*{name}" for name in lags.names(names))], []
    sizes = np.append(1.0, np.abs(recent).max(axis=0)[lags.columns])
    for weights, deviation in zip(
        np.column_stack([affine.offsets, affine.weights]), recent.std(axis=0), strict=False
    ):
        parts = np.abs(weights) * sizes
        unit = min(deviation, parts.max()) or parts.max() or 1.0
        least = 0.0 if digits is None else 10.0 ** -(digits + _SPARE_DIGITS) * unit
        own = digits and min(17, digits + max(0, int(np.log10(parts.max() / unit or 1)) - 1))
        terms = [
            (repr(weight) if own is None else f"{weight:.{own}g}") + factor
            for weight, factor, part in zip(weights.tolist(), factors, parts, strict=True)
            if weight and (part > least or not part)
        ]
        formulas.append(" + ".join(terms).replace("+ -", "- ") or "0")
    return formulas
