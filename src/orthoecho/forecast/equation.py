"""Write a polynomial forecaster as a difference equation."""

from dataclasses import replace

from orthoecho.polynomial.reading.by_column import PolynomialReading
from orthoecho.polynomial.reading.expressions import variable
from orthoecho.stages import Lags, Stages, TrendSeason
from orthoecho.store.findings.forecasters import SeriesLayout


def difference_equation(
    model: PolynomialReading, stages: Stages, layout: SeriesLayout, digits: int | None = 5
) -> str:
    """A line for each variable, and a comment on what was taken out first."""
    fixed, lags = stages[:2]
    assert isinstance(fixed, TrendSeason) and isinstance(lags, Lags)
    names = [variable(str(name)) for name in (*layout.outputs, *layout.inputs)]
    # An equation is only read, so whole numbers need no guard against wrapping.
    plain = tuple(replace(one, is_whole=False) for one in model.findings.distributions)
    model = model._replace(findings=replace(model.findings, distributions=plain))
    formulas = model.formulas(digits, lags.names(names))
    lines = [f"{name}[t] = {formula}" for name, formula in zip(names, formulas, strict=False)]
    remark = fixed.phrase().removeprefix(",")
    return "\n".join(lines + [f"#{remark}"] * bool(remark))
