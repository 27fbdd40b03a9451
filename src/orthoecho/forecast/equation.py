"""Write a linear or a polynomial forecaster as a difference equation."""

from dataclasses import replace

from orthoecho.polynomial.reading.by_column import PolynomialReading
from orthoecho.polynomial.reading.expressions import variable
from orthoecho.stages import Affine, Average, Loop
from orthoecho.store.findings.forecasters import SeriesLayout
from orthoecho.store.saved import Saved


def difference_equation(
    average: Average, first: Saved | None, layout: SeriesLayout, digits: int | None = 5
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
            formulas = _linear_formulas(affine, loop, own, digits)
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


def _linear_formulas(affine: Affine, loop: Loop, names: list[str], digits: int | None) -> list[str]:
    formulas = []
    for weights, offset in zip(affine.weights, affine.offsets, strict=True):
        pairs = zip(
            [offset, *weights], ["", *(f"*{name}" for name in loop.lags.names(names))], strict=True
        )
        terms = [
            f"{float(w)!r}{name}" if digits is None else f"{w:.{digits}g}{name}"
            for w, name in pairs
            if w
        ]
        formulas.append(" + ".join(terms).replace("+ -", "- ") or "0")
    return formulas
