"""Explain a polynomial regressor by its table's rows: short formulas, and what matters."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from orthoecho.cli.steps.describing import MOST_FORMULAS, whole_formulas
from orthoecho.cli.steps.problems import Regression, errors_of
from orthoecho.core.arrays import Floats, Integers
from orthoecho.polynomial.reading import importance, shortening
from orthoecho.polynomial.reading.by_column import PolynomialReading

# A few terms, or a share to two digits, need no more rows than this.
_SAMPLE_ROWS = 2000
_MOST_OUTPUTS_WEIGHED = 6
_LARGEST_SIZE = 40


class Sizes(NamedTuple):
    """The first target's held-out RMSE by formulas of 1, 2, 3, … terms, and by the model."""

    errors: Floats
    model_error: float


def sample(rows: Integers) -> Integers:
    """All the rows, or some of many."""
    if len(rows) <= _SAMPLE_ROWS:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, _SAMPLE_ROWS, replace=False))


class Explanation:
    """Of a model that was fitted to all of a problem's rows.

    Each fold shortens its own model, so that no held-out row has a say in the terms.
    """

    def __init__(
        self, problem: Regression, reading: PolynomialReading, *, with_sizes: bool
    ) -> None:
        self._problem, self._reading, self._with_sizes = problem, reading, with_sizes
        self._y, self._inputs = problem.y.reshape(len(problem.y), -1), reading.inputs()
        is_short = whole_formulas(reading, problem.targets)
        self._shortened = [] if is_short else problem.targets[:MOST_FORMULAS]
        self._held_out: list[tuple[Integers, Floats]] = []
        self._squares: list[Floats] = []

    def add_fold(self, fitted: PolynomialReading, train: Integers, test: Integers) -> None:
        """Shorten a model of the training rows, and try the formulas on the others."""
        X = self._problem.X
        if formulas := self._shorten(fitted, train):
            self._held_out.append((test, np.transpose([one.predict(X[test]) for one in formulas])))
        if self._with_sizes:
            model, train, test = fitted.model.of_outputs([0]), sample(train), sample(test)
            series = shortening.ever_longer(
                model, fitted.findings.path, X[train], self._y[train, 0]
            )
            values = [one.predict(X[test]) for one in islice(series, _LARGEST_SIZE)]
            errors = np.array([model.predict(X[test])[:, 0], *values]) - self._y[test, 0]
            self._squares.append(np.square(errors).mean(axis=1))

    def sizes(self) -> Sizes:
        """Error against size. A fold whose formulas end early goes on with its last."""
        longest = max(map(len, self._squares))
        squares = [np.pad(own, (0, longest - len(own)), "edge") for own in self._squares]
        errors = np.sqrt(np.mean(squares, axis=0))
        return Sizes(errors[1:], errors[0])

    def short_formulas(self) -> dict[str, Any]:
        """The first targets' formulas with their errors, unless the whole ones are short."""
        X, figures = self._problem.X, {}
        for output, formula in enumerate(self._shorten(self._reading, np.arange(len(X)))):
            y, predicted = self._y[:, output], self._reading.model.of_outputs([output]).predict(X)
            own = figures[self._shortened[output]] = {
                "formula": formula.text(self._inputs),
                "terms": len(formula.terms),
                "training": errors_of(y, formula.predict(X)),
                "model_training": errors_of(y, predicted[:, 0]),
            }
            if self._held_out:
                rows, values = map(np.concatenate, zip(*self._held_out, strict=True))
                own["held_out"] = errors_of(y[rows], values[:, output])
        return {"short_formula": figures} if figures else {}

    def importance(self) -> dict[str, Any]:
        """Each column's importance if the inputs are correlated. If not, Sobol's indices hold."""
        encoding, n_outputs = self._reading.encoding, self._y.shape[1]
        outputs = np.linspace(0, n_outputs - 1, min(n_outputs, _MOST_OUTPUTS_WEIGHED))
        found = importance.where_dependent(
            self._reading.model.of_outputs(outputs.round().astype(int).tolist()),
            self._reading.findings.path,
            self._problem.X[sample(np.arange(len(self._y)))],
            encoding.owners,
        )
        if not found:
            return {"correlated": False}
        ranked = sorted(found.items(), key=lambda pair: -pair[1].alone - pair[1].lost)
        names = encoding.names
        return {
            "correlated": True,
            "importance": {names[i]: {"alone": own.alone, "lost": own.lost} for i, own in ranked},
            "stand_ins": {
                names[i]: {"share": tie.share, "columns": [names[other] for other in tie.others]}
                for i, own in ranked
                if (tie := own.dependence)
            },
        }

    def _shorten(self, fitted: PolynomialReading, rows: Integers) -> list[shortening.ShortFormula]:
        X, y = self._problem.X[rows := sample(rows)], self._y[rows]
        return [
            shortening.shortest_good(
                fitted.model.of_outputs([output]),
                fitted.findings.path,
                X,
                y[:, output],
                self._inputs,
            )
            for output in range(len(self._shortened))
        ]
