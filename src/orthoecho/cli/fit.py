"""``orthoecho fit``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from orthoecho.cli.options import (
    AS_FOUND,
    AsJson,
    Columns,
    Output,
    RandomSeed,
    Reading,
    Settings,
    TableFile,
    Time,
    Trials,
    Tune,
    apply_settings,
    find_columns,
    find_keys,
)
from orthoecho.cli.output import note, print_json
from orthoecho.cli.reports import print_figures
from orthoecho.core.progress import working

_TRAINED_NODES = 50


def fit(
    file: TableFile,
    /,
    *,
    target: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)],
    model: Literal["polynomial", "reservoir"] = "polynomial",
    task: Literal["auto", "regress", "classify"] = "auto",
    output: Output = None,
    plot: Path | None = None,
    ignore: Columns = (),
    categorical: Columns = (),
    group: Columns = (),
    time: Time = (),
    folds: int = 5,
    tune: Tune = False,
    trials: Trials = 60,
    train_mask: bool = False,
    also: tuple[Literal["beta", "phi", "theta"], ...] = (),
    levels: int | None = None,
    drive_limit: float | None = None,
    settings: Settings = (),
    seed: RandomSeed = 0,
    as_json: AsJson = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Fit a model to a table, and print its cross-validated error.

    Parameters
    ----------
    file
        A table, or - for standard input.
    target
        The column to predict: a name, a position from 1, or "last". May be repeated.
    model
        A polynomial takes the rows as independent. A reservoir takes them as a time
        series, unless it classifies.
    task
        "auto" classifies if the target is text, two whole numbers, or a few named like labels.
    output
        Save the model to this file.
    plot
        Draw the first target in this file: a polynomial's effects, residuals and error against
        size; a reservoir's predictions and residuals; or a classifier's confusion matrix.
    ignore
        A column that is not an input. May be repeated.
    categorical
        A column whose values, though numbers or many, are categories. May be repeated.
    group
        A column whose values, such as subjects or recordings, are each validated as a whole. A
        reservoir runs each from rest. May be repeated.
    folds
        Folds of the cross-validation, or 0 to skip it.
    train_mask
        Train a reservoir's mask and bias, anew in each fold. It has 50 nodes, unless --set n_nodes.
    also
        A setting that --train-mask trains too. May be repeated.
    levels
        The number of levels that a trained mask may take.
    drive_limit
        Keep a trained mask's drive within ± this.
    """
    from orthoecho.cli.steps import fitting, posing
    from orthoecho.core.files import check_destination
    from orthoecho.polynomial.fitting.outliers import outliers_note
    from orthoecho.store import save

    if train_mask and model != "reservoir":
        raise ValueError("Only a reservoir has a mask to train: add --model reservoir.")
    if not train_mask and (also or levels is not None or drive_limit is not None):
        raise ValueError("--also, --levels and --drive-limit are for training: add --train-mask.")
    if output:
        check_destination(output, file)
    if plot:
        from orthoecho.plots import check_figure_path

        check_figure_path(plot, file, *filter(None, [output]))
    with working("Reading"):
        table = reading.read(file, [*target, *ignore, *categorical, *time], group)
        roles = posing.Roles(
            targets=find_columns(table, target),
            ignored=find_columns(table, ignore),
            categorical=find_columns(table, categorical),
            keys=find_keys(table, time, group),
        )
        problem = posing.pose(table, roles, model, task)
    note(*table.notes)
    estimator = problem.default_model(seed)
    if train_mask:
        estimator.set_params(reservoir__n_nodes=_TRAINED_NODES)
        training = {"also": also, "levels": levels, "drive_limit": drive_limit}
        problem = replace(problem, training=training | {"random_state": seed})
    estimator = apply_settings(estimator, settings)
    splits = fitting.plan_validation(problem, folds, seed)
    if plot and not (splits or tune or problem.has_effects):
        raise ValueError(
            "The plot of this model shows held-out rows, and there are none: give --folds 2 or "
            "more, or leave --plot out."
        )
    if tune:
        estimator, splits = fitting.tune_on_part(problem, estimator, trials, seed)
    with working("Fitting") as tell:
        outcome = fitting.fit_and_validate(problem, estimator, splits, tell, with_sizes=bool(plot))
    figures = outcome.figures
    if "set_aside" in figures:
        note(outliers_note(figures["set_aside"], "--set robust=False"))
    if output:
        notes = {"targets": problem.targets, "figures": figures}
        save(outcome.model, output, notes=notes)
        note(f"Saved the model to {output}.")
    if plot:
        from orthoecho.cli.steps.drawing import draw
        from orthoecho.plots import save_figure

        save_figure(draw(problem, outcome), plot)
        if len(problem.targets) > 1:
            note(f"Drew the first of the {len(problem.targets):,} targets.")
    if as_json:
        print_json(figures)
    else:
        print_figures(figures)
