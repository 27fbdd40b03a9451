"""``orthoecho fit``."""

from typing import Annotated, Any, Literal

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
    Trials,
    Tune,
    apply_settings,
    find_columns,
)
from orthoecho.cli.output import note, print_confusion, print_json, print_table, say, working


def fit(
    file: TableFile,
    /,
    *,
    target: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)],
    model: Literal["polynomial", "reservoir"] = "polynomial",
    task: Literal["auto", "regress", "classify"] = "auto",
    output: Output = None,
    ignore: Columns = (),
    group: str | None = None,
    folds: int = 5,
    tune: Tune = False,
    trials: Trials = 60,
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
    ignore
        A column that is not an input. May be repeated.
    group
        A column whose values, such as subjects or recordings, are each validated as a whole.
    folds
        Folds of the cross-validation, or 0 to skip it.
    """
    from orthoecho.files import check_destination
    from orthoecho.store import save
    from orthoecho.workflows import fitting

    if output:
        check_destination(output, file)
    with working("Reading"):
        table = reading.read(file, [*target, *ignore, group])
        problem = fitting.pose(
            table,
            targets=find_columns(table, target),
            ignored=find_columns(table, ignore),
            group=table.find(group) if group else None,
            expansion=model,
            task=task,
        )
    note(*table.notes)
    estimator, splits = (
        apply_settings(problem.default_model(seed), settings),
        fitting.plan_validation(problem, folds, seed),
    )
    if tune:
        estimator, splits = fitting.tune_on_part(problem, estimator, trials, seed)
    with working("Fitting") as tell:
        figures = fitting.fit_and_validate(problem, estimator, splits, tell)
    if output:
        save(
            estimator,
            output,
            notes=problem.notes() | {"figures": figures, "missing": reading.missing},
        )
        note(f"Saved the model to {output}.")
    if as_json:
        print_json(figures)
    else:
        print_figures(figures)


def print_figures(figures: dict[str, Any]) -> None:
    """Print what ``fit`` found."""
    rows = f", fitted to {figures['rows']:,} rows" if "rows" in figures else ""
    say(figures["model"] + rows)
    if figures.get("settings"):
        say(
            "Tuned: "
            + " ".join(
                f"--set {k}={v!r}".replace(", ", ",") for k, v in figures["settings"].items()
            )
        )
    for target, errors in figures.get("errors", {}).items():
        say(f"\nError in {target}, over {figures['validation']}:")
        print_table(
            ["", "RMSE", "NMSE"], [[name, *error.values()] for name, error in errors.items()]
        )
    if "confusion" in figures:
        shares = ", ".join(f"{name} {share:.2%}" for name, share in figures["accuracy"].items())
        say(f"\nAccuracy over {figures['validation']}: {shares}\n")
        print_confusion(figures)
    if figures.get("terms"):
        say("\nLeading terms (Pn is an input's orthogonal polynomial of degree n):")
        print_table(
            ["term", "explains"], [[term, f"{s:.2%}"] for term, s in figures["terms"].items()]
        )
        say("\nShare of the variance, if the inputs were independent:")
        print_table(
            ["input", "alone", "with interactions"],
            [
                [name, *map("{:.1%}".format, s.values())]
                for name, s in figures["importance"].items()
            ],
        )
    for target, formula in figures.get("formula", {}).items():
        say(f"\n{target} = {formula}")
