"""Draw what a fit found."""

import math

import numpy as np
from matplotlib.figure import Figure

from orthoecho import plots
from orthoecho.cli.steps.explaining import sample
from orthoecho.cli.steps.fitting import Outcome
from orthoecho.cli.steps.identifying import Experiments, Runs
from orthoecho.cli.steps.problems import Regression
from orthoecho.plots.canvas import ACCENT, tidy
from orthoecho.plots.fits import label
from orthoecho.polynomial.reading.by_column import PolynomialReading
from orthoecho.polynomial.reading.effects import Effect, local_effect
from orthoecho.polynomial.reading.importance import columns_used

_MOST_EFFECTS = 6
_SERIES_ROWS = 300
_MOST_CORRELATIONS, _PANELS_A_ROW = 9, 3


def draw(problem: Regression, outcome: Outcome) -> Figure:
    """A figure of the first target."""
    figures = outcome.figures
    if "confusion" in figures:
        figure, (axes,) = plots.new_figure(size=(7.5, 6))
        plots.confusion(figures["confusion"], figures["classes"], axes)
        axes.set_title("held out")
    elif outcome.reading:
        figure = _of_polynomial(problem, outcome, outcome.reading)
    else:
        figure, (series, errors) = plots.new_figure(2, size=(10, 6.4))
        truth, predicted = _held_out(problem, outcome)
        plots.prediction(truth[-_SERIES_ROWS:], predicted[-_SERIES_ROWS:], series)
        series.set_title("the last held-out rows")
        plots.residuals(truth, predicted, errors).set_title("held out")
    figure.suptitle(f"{label(problem.targets[0], 60, 1)}\n{figures['model']}")
    return figure


def draw_system(data: Experiments, runs: Runs) -> tuple[Figure, list[str]]:
    """The first target's free run above its residuals' correlations; and what is left out."""
    count, names = len(data.targets), data.encoding.input_names
    n_panels = min(1 + len(names), _MOST_CORRELATIONS)
    n_rows = math.ceil(n_panels / _PANELS_A_ROW)
    figure = Figure((11, 5 + 2.6 * n_rows), layout="constrained")
    grid = figure.add_gridspec(
        2 + n_rows, math.ceil(n_panels / n_rows), height_ratios=[1.3, 0.45] + [1] * n_rows
    )
    truth, simulated = ([rows[:, 0] for rows in own] for own in (data.recordings, runs.simulated))
    run = plots.simulation(truth, simulated, figure.add_subplot(grid[0, :]))
    run.set(title="free run, on the rows that it was fitted to", xlabel="")
    run.set_ylabel(label(data.targets[0], 30, 1))
    below = tidy(figure.add_subplot(grid[1, :], sharex=run))
    below.plot(np.concatenate(simulated) - np.concatenate(truth), color=ACCENT, linewidth=0.7)
    below.set(xlabel="step", ylabel="error")
    residuals = [errors[:, 0] for errors in runs.residuals]
    for index in range(n_panels):
        pairs = zip(data.recordings, runs.n_known, strict=True)
        inputs = [rows[n_known:, count + index - 1] for rows, n_known in pairs] if index else None
        axes = figure.add_subplot(grid[2 * grid.ncols + index])
        other = label(names[index - 1], 18, 1) if index else "themselves"
        plots.residual_correlation(residuals, inputs, axes=axes)
        axes.set_title(f"one-step residuals with {other}", fontsize="medium")
    remarks = [f"Drew the first of the {count:,} targets."] * (count > 1)
    if n_panels <= len(names):
        remarks.append(f"Drew the first {n_panels - 1} of the {len(names):,} inputs.")
    return figure, remarks


def _of_polynomial(problem: Regression, outcome: Outcome, reading: PolynomialReading) -> Figure:
    effects = _leading_effects(problem, reading, [*outcome.figures["importance"]])
    n_panels = max(len(effects) + 2 * bool(outcome.held_out), 1)
    n_rows = math.ceil(n_panels / 4)
    n_columns = math.ceil(n_panels / n_rows)
    figure, panels = plots.new_figure(n_rows, n_columns, (4 * n_columns, 0.5 + 3.3 * n_rows))
    for index, (found, axes) in enumerate(zip(effects, panels, strict=False)):
        if index:  # On one scale, so that the effects can be compared.
            axes.sharey(panels[0])
        plots.effect(found, axes=axes)
    if outcome.held_out and outcome.sizes:
        errors, sizes = panels[len(effects) : n_panels]
        plots.residuals(*_held_out(problem, outcome), errors).set_title("held out")
        curve, model = (
            outcome.sizes.errors,
            (1 + len(reading.findings.path), outcome.sizes.model_error),
        )
        plots.error_against_size(1 + np.arange(len(curve)), curve, model, sizes)
        sizes.set_title("held out")
    for axes in panels[n_panels:]:
        axes.set_visible(False)
    return figure


def _leading_effects(
    problem: Regression, reading: PolynomialReading, ranked: list[str]
) -> list[Effect]:
    encoding = reading.encoding
    used = {encoding.names[i] for i in columns_used(reading.findings.path, encoding.owners)}
    stages = encoding, *reading.model.of_outputs([0]).stages
    X, names = problem.X[sample(np.arange(len(problem.X)))], [n for n in ranked if n in used]
    return [local_effect(stages, X, name) for name in names[:_MOST_EFFECTS]]


def _held_out(problem: Regression, outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    assert outcome.held_out
    rows, predicted = outcome.held_out
    truth, predicted = (
        values.reshape(len(rows), -1)[:, 0] for values in (problem.y[rows], predicted)
    )
    return truth[~np.isnan(truth)], predicted[~np.isnan(truth)]
