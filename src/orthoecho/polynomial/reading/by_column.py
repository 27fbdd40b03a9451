"""Read a fitted polynomial in terms of the user's own columns."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from orthoecho.core.text import BLANK
from orthoecho.polynomial.reading.expressions import LITERAL, variable
from orthoecho.polynomial.reading.factors import factors_of
from orthoecho.polynomial.reading.formula import Input, formulas
from orthoecho.polynomial.reading.sobol import Analysis, Moments, SobolIndices
from orthoecho.polynomial.terms import term_names
from orthoecho.stages import Encode
from orthoecho.stages.curved import CurvedPolynomial
from orthoecho.stages.encode import CategoryColumn, Column, encoding_of
from orthoecho.store.findings.models import PolynomialFindings
from orthoecho.store.saved import Saved


class PolynomialReading(NamedTuple):
    """What both ``PolynomialRegressor`` and ``orthoecho show`` tell of a polynomial."""

    encoding: Encode
    model: CurvedPolynomial
    findings: PolynomialFindings

    @classmethod
    def of(cls, saved: Saved) -> Self | None:
        """Of a saved estimator, if it is a fitted polynomial regressor."""
        if not isinstance(saved.findings, PolynomialFindings):
            return None
        model = CurvedPolynomial.of(saved.numeric_stages)
        return cls(encoding_of(saved.stages).reported, model, saved.findings)

    def formulas(self, digits: int | None, names: Sequence[str] | None = None) -> list[str]:
        """An expression for each output. ``names`` replace the columns' names."""
        return formulas(self.model, self.findings, self.inputs(names), digits)

    def inputs(self, names: Sequence[str] | None = None) -> list[Input]:
        """Each input as an expression in the columns, or in these names for them."""
        columns = self.encoding.columns
        if names and len(names) != len(columns):
            raise ValueError(f"names must have one name for each of the {len(columns)} columns.")
        names = names or [variable(column.name) for column in columns]
        return [one for pair in zip(columns, names, strict=True) for one in _inputs(*pair)]

    def path_names(self) -> list[str]:
        """The terms after the constant, the most important first."""
        pairs = zip(self.model.input_curves, self.encoding.input_names, strict=True)
        names = [name if curve.is_identity else f"{curve.function} {name}" for curve, name in pairs]
        return term_names(self.findings.path, names, self.findings.letter)

    def sobol(self, distribution: object = "auto") -> SobolIndices:
        """Each column's share of the variance, of shape (n_outputs, n_columns)."""
        return self._analysis(distribution).indices(self.encoding.names)

    def moments(self, distribution: object = "auto") -> Moments:
        """Each output's mean and variance."""
        return self._analysis(distribution).moments()

    def _analysis(self, distribution: object) -> Analysis:
        return Analysis(self.model, factors_of(distribution, *self))


def _inputs(column: Column, name: str) -> list[Input]:
    """The column's inputs as expressions that ``DataFrame.eval`` reads."""
    if not isinstance(column, CategoryColumn):
        return [Input(name, name)] * len(column.inputs())

    def test(level: str) -> str:
        if level == BLANK:
            return f"{name}.isna()"
        is_literal = not column.is_text and LITERAL.fullmatch(level)
        return f"({name} == {level if is_literal else repr(level)})"

    return [Input(name, test(level), is_test=True) for level in column.levels[column.n_skipped :]]
