"""Read a fitted polynomial in terms of the user's own columns."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from orthoecho.core.checks import check_choice
from orthoecho.core.text import BLANK
from orthoecho.polynomial import formula
from orthoecho.polynomial.families import uniform_points
from orthoecho.polynomial.sobol import Distribution, Factor, SobolIndices, indices, quadrature
from orthoecho.polynomial.terms import term_names
from orthoecho.stages import Encode
from orthoecho.stages.curved import CurvedPolynomial
from orthoecho.stages.encode import CategoryColumn, Column, encoding_of
from orthoecho.store.findings.models import PolynomialFindings
from orthoecho.store.saved import Saved

_WORDS = "auto", "uniform", "data"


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
        columns = self.encoding.columns
        if names and len(names) != len(columns):
            raise ValueError(f"names must have one name for each of the {len(columns)} columns.")
        names = names or [formula.variable(column.name) for column in columns]
        variables = [
            text for pair in zip(columns, names, strict=True) for text in _variables(*pair)
        ]
        domain = np.array([(one.low, one.high) for one in self.findings.distributions])
        return formula.formulas(self.model.polynomial, variables, domain, digits)

    def path_names(self) -> list[str]:
        """The terms after the constant, in greedy order."""
        return term_names(self.findings.path, self.encoding.input_names, self.findings.letter)

    def sobol(self, distribution: object = "auto") -> SobolIndices:
        """Each column's share of the variance, of shape (n_outputs, n_columns)."""
        count = self.encoding.n_inputs
        stated = distribution if isinstance(distribution, list | tuple) else [distribution] * count
        if len(stated) != count:
            raise ValueError(f"Give one distribution, or {count}: one for each input.")
        owners = self.encoding.owners
        factors = [
            self._factor(column, np.flatnonzero(owners == place).tolist(), given)
            for place, (column, given) in enumerate(zip(self.encoding.columns, stated, strict=True))
        ]
        return SobolIndices(*indices(self.model.polynomial, factors), self.encoding.names)

    def _factor(self, column: Column, inputs: list[int], given: object) -> Factor:
        if not inputs:
            return Factor([], np.empty((1, 0)), np.ones(1))
        if isinstance(column, CategoryColumn):
            check_choice(f"The distribution of {column.name!r}", given, _WORDS)
            masses = np.ones(len(column.levels)) if given == "uniform" else column.shares
            return Factor(inputs, np.eye(len(masses))[:, column.n_skipped :], masses)
        own = self.findings.distributions[inputs[0]]
        points, masses = own.points, own.masses
        if isinstance(given, Distribution):
            points, masses = quadrature(given)
        else:
            check_choice("distribution, unless SciPy's,", given, _WORDS)
            if given == "uniform" or (given == "auto" and own.is_uniform):
                degree = self.model.polynomial.recurrences[inputs[0]].degree
                points, masses = uniform_points(own.low, own.high, degree + 1)
        return Factor(inputs, points[:, None], masses)


def _variables(column: Column, name: str) -> list[str]:
    """The column's inputs as expressions that ``DataFrame.eval`` reads."""
    if not isinstance(column, CategoryColumn):
        return [name] * len(column.inputs())

    def test(level: str) -> str:
        if level == BLANK:
            return f"{name}.isna()"
        is_literal = not column.is_text and formula.LITERAL.fullmatch(level)
        return f"({name} == {level if is_literal else repr(level)})"

    return [*map(test, column.levels[column.n_skipped :])]
