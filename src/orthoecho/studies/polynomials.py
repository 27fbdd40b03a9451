"""Studies of orthogonal polynomial networks."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np

import orthoecho as oe
from orthoecho import plots
from orthoecho.core.arrays import Floats
from orthoecho.studies.findings import Findings

_FAMILIES = {"chebyshev": "-", "data": "--"}
_DESIGNS = {"zeros": "C0", "regular": "C1", "arbitrary": "C2"}
_CURVES: dict[str, Callable[[Floats], Floats]] = {
    "Runge's": lambda X: 1 / (1 + 25 * X[:, 0] ** 2),
    "kinked": lambda X: np.abs(X[:, 0] - 0.2),
    "oscillating": lambda X: np.sin(10 * X[:, 0]),
}


def _franke(X: Floats) -> Floats:
    x, y = 4.5 * (X.T + 1)
    return (
        0.75 * np.exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4)
        + 0.5 * np.exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4)
        + 0.75 * np.exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
        - 0.2 * np.exp(-((x - 4) ** 2) - (y - 7) ** 2)
    )


def _points(design: str, side: int, n_inputs: int = 1) -> Floats:
    if design == "zeros":
        return oe.chebyshev_grid([side] * n_inputs)
    if design == "regular":
        return np.array(list(product(np.linspace(-1, 1, side), repeat=n_inputs)))
    return np.random.default_rng(0).uniform(-1, 1, (side**n_inputs, n_inputs))


def _error(
    function: Any, family: str, X: Floats, degree: int, n_terms: int | str, noise: float = 0.0
) -> float:
    """NRMSE on fresh points, of a network that keeps ``n_terms`` of the terms of this degree."""
    rng = np.random.default_rng(1)
    y = function(X) + noise * function(X).std() * rng.normal(size=len(X))
    model = oe.PolynomialRegressor(
        family, degree, n_terms=n_terms, bounds=(-1, 1), extrapolate=True
    )
    fresh = rng.uniform(-1, 1, (2000, X.shape[1]))
    return oe.nrmse(function(fresh), model.fit(X, y).predict(fresh))


def _compare(
    cases: dict[str, Any],
    label: str,
    values: Sequence[Any],
    error_of: Callable[..., float],
    settings: str,
) -> Findings:
    figure, panels = plots.new_figure(1, len(cases), size=(4.4 * len(cases), 4.1))
    table = []
    for axes, (name, case) in zip(panels, cases.items(), strict=True):
        for family, design in product(_FAMILIES, _DESIGNS):
            errors = [error_of(case, family, design, value) for value in values]
            style = {"color": _DESIGNS[design], "label": f"{family}, {design}"}
            axes.semilogy(values, errors, _FAMILIES[family], **style)
            ends = {f"NRMSE at {values[i]:g}": errors[i] for i in (0, -1)}
            table.append({"function": name, "family": family, "points": design} | ends)
        axes.set(
            title=name, xlabel=label, ylabel="NRMSE", xscale="log" if "noise" in label else "linear"
        )
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    return Findings(figure, table, settings)


def greedy() -> Findings:
    """Greedy selection is not optimal unless the columns are orthogonal."""
    x, y, table = np.arange(3), np.array([-100, 100, 100]), []
    P = np.exp(-((x[:, None] - x) ** 2) / 2)
    figure, (axes,) = plots.new_figure(size=(6, 3.4))
    axes.plot(x, y, "ko", label="target")
    for name, published in ("greedy", "78.78%"), ("refined", "99.29%"):
        ols = oe.OrthogonalLeastSquares(2, refine=name == "refined", fit_intercept=False).fit(P, y)
        axes.plot(x, ols.predict(P), "x--", label=name)
        found = {"columns": str(ols.selected_ + 1), "explains": f"{ols.error_reduction_.sum():.2%}"}
        table.append({"search": name, **found, "published": published})
    axes.set(xlabel="x", xticks=x)
    axes.legend(frameon=False)
    settings = "Two of three Gaussian columns. The percentages are Sherstinsky and Picard's."
    return Findings(figure, table, settings)


def orthogonality() -> Findings:
    """The matrix H = PᵀP: Chebyshev polynomials need their zeros; data-built ones do not."""
    figure, panels = plots.new_figure(2, 3)
    table = []
    for axes, (family, design) in zip(panels, product(_FAMILIES, _DESIGNS), strict=True):
        P = oe.PolynomialBasis(family, 15, bounds=(-1, 1)).fit_transform(_points(design, 60))
        plots.orthogonality(P, axes).set_title(f"{family}, {design}")
        largest = np.abs(np.triu(P.T @ P / len(P), 1)).max()
        table.append({"family": family, "points": design, "largest off the diagonal": largest})
    return Findings(figure, table, "Degree 15 on 60 points.")


def training_points() -> Findings:
    """Error against the number of training points."""
    return _compare(
        _CURVES, "training points", [25, 35, 50, 75, 100, 150, 200],
        lambda f, family, design, n: _error(f, family, _points(design, n), 20, 15),
        "The best 15 neurons of degree up to 20.",
    )  # fmt: skip


def neurons() -> Findings:
    """Error against the number of neurons."""
    return _compare(
        _CURVES, "neurons", [2, 4, 6, 9, 12, 16, 20, 25, 31],
        lambda f, family, design, k: _error(f, family, _points(design, 200), 30, k),
        "200 training points, and neurons of degree up to 30.",
    )  # fmt: skip


def noise() -> Findings:
    """Error under noise in the training targets."""
    return _compare(
        _CURVES, "noise over the deviation", [0.001, 0.003, 0.01, 0.03, 0.1, 0.3],
        lambda f, family, design, level: _error(f, family, _points(design, 200), 30, "auto", level),
        "200 training points, degree up to 30, and an automatic number of neurons.",
    )  # fmt: skip


def dimensions() -> Findings:
    """Franke's function of two inputs, without and with noise."""
    return _compare(
        {"no noise": 0.0, "5% noise": 0.05}, "points along each input", [8, 12, 16, 22, 30],
        lambda level, family, design, side: _error(
            _franke, family, _points(design, side, 2), 16, "auto", level
        ),
        "Total degree up to 16, and an automatic number of neurons.",
    )  # fmt: skip
