"""Print what was found of a model."""

from itertools import islice
from statistics import fmean
from typing import Any, TextIO

from orthoecho.cli.output import print_table, say

_MOST_LISTED = 12
_STAND_INS_WIDTH = 50
_LONGEST_EQUATION = 600
HELD_OUT = "with the chosen model fitted to the rest"


def print_figures(figures: dict[str, Any]) -> None:
    """Print a model's description and its held-out scores."""
    rows = f", fitted to {figures['rows']:,} rows" if "rows" in figures else ""
    rows += f" of {count:,} experiments" if (count := figures.get("experiments", 1)) > 1 else ""
    say(figures["model"] + rows)
    if settings := figures.get("settings"):
        options = " ".join(f"--set {name}={value!r}" for name, value in settings.items())
        say("Tuned: " + options.replace(", ", ","))
    if trained := figures.get("trained"):
        numbers = (
            f"{name} = {trained[name]:.4g}" for name in trained if name not in ("mask", "bias")
        )
        say(f"Trained the mask and the bias, with {', '.join(numbers)}. --json lists them.")
    elif trained is not None:
        say("Training did no better on held-out rows, so the mask is not trained.")
    if "errors" in figures:
        _print_errors(figures["errors"], figures["validation"])
    if "free_run" in figures:
        _print_free_runs(figures["free_run"], figures["targets"])
    if "backtest_nmse" in figures:
        say()
        print_backtest(figures)
    if "equation" in figures:
        say("\n".join(["", *equation_lines(figures)]))
    if "confusion" in figures:
        shares = ", ".join(f"{name} {share:.2%}" for name, share in figures["accuracy"].items())
        say(f"\nAccuracy over {figures['validation']}: {shares}\n")
        print_confusion(figures)
    if figures.get("terms"):
        _print_terms(figures["terms"])
        _print_importance(figures)
    if "terms" in figures:
        _print_formulas(figures)


def is_readable(equation: str | None) -> bool:
    """Whether there is an equation, and no variable's is too long to read."""
    return bool(equation and max(map(len, equation.splitlines())) <= _LONGEST_EQUATION)


def equation_lines(figures: dict[str, Any]) -> list[str]:
    """A forecaster's equation, or where to find a long one."""
    if "equation" in figures and not is_readable(figures["equation"]):
        return ["The equation is long: --json has it, and so has `orthoecho show MODEL --formula`."]
    return [*figures.get("equation", "").splitlines()]


def print_backtest(figures: dict[str, Any], file: TextIO | None = None) -> None:
    """Print a series' errors on its last rows."""
    say(f"NMSE on the last {figures['held_out_rows']:,} rows, {HELD_OUT}:", file)
    one_step, further = figures["one_step_nmse"], figures["backtest_nmse"]
    header = ["", "one step", f"1 to {figures['backtest_horizon']} steps"]
    print_table(header, [[name, one_step[name], further[name]] for name in one_step], file)


def print_candidates(figures: dict[str, Any]) -> None:
    """Print the first of what a forecaster tried."""
    shown = figures["candidates"]
    say(f"\nThe first {len(shown)} of {figures['n_candidates']:,} candidate(s), by held-out runs:")
    rows = ([c["model"], c["score"], c["n_folds"], f"{c['share']:.0%}"] for c in shown)
    print_table(["", "error", "folds", "share"], rows)


def _print_free_runs(errors: dict[str, Any], targets: list[str]) -> None:
    kinds = ["rmse", "nrmse"][len(targets) > 1 :]
    say(f"\nFree-run error in {', '.join(targets)}, on held-out blocks:")
    say("(Each is simulated by the same choice fitted to the rest. They also made that choice.)")
    print_table(
        ["", *map(str.upper, kinds), "rows"],
        (
            [name, *(own["held_out"][kind] for kind in kinds), f"{own['held_out']['rows']:,}"]
            for name, own in errors.items()
        ),
    )
    say("\nFree-run RMSE of the delivered model, on the rows that it was fitted to:")
    rows = ([name, *own["training_rmse"].values()] for name, own in errors.items())
    print_table(["", *targets], rows)


def _print_errors(by_target: dict[str, Any], validation: str) -> None:
    for target, errors in islice(by_target.items(), _MOST_LISTED):
        say(f"\nError in {target}, over {validation}:")
        print_table(["", "RMSE", "NMSE"], ([name, *e.values()] for name, e in errors.items()))
    if len(by_target) > _MOST_LISTED:
        say(f"\nMean over all {len(by_target):,} targets, each of which --json lists:")
        means = ([name, fmean(own[name]["nmse"] for own in by_target.values())] for name in errors)
        print_table(["", "NMSE"], means)


def _print_terms(terms: dict[str, float]) -> None:
    say("\nLeading terms (Pn is an input's orthogonal polynomial of degree n):")
    say("  explains  term")
    for term, share in terms.items():
        say(f"  {share:8.2%}  {term}")


def _print_importance(figures: dict[str, Any]) -> None:
    shares = dict(islice(figures["importance"].items(), _MOST_LISTED))
    if figures.get("correlated"):
        say("\nThe inputs are correlated. Share of the predictions' variance that each one")
        say("explains alone, and that is lost when the others are refitted without it:")
        header = ["input", "alone", "lost without it"]
    else:
        say("\nShare of the variance, if the inputs were independent:")
        header = ["input", "alone", "with interactions"]
    print_table(
        header, ([name, *(f"{s:.1%}" for s in own.values())] for name, own in shares.items())
    )
    if n_more := len(figures["importance"]) - len(shares):
        say(f"  … and {n_more:,} more, in --json.")
    if ties := {name: tie for name, tie in figures.get("stand_ins", {}).items() if name in shares}:
        say("\nColumns that stand in for each, and how much of it they explain:")
    for name, tie in ties.items():
        first, *others = tie["columns"]
        while others and len(first + others[0]) < _STAND_INS_WIDTH:
            first += f", {others.pop(0)}"
        say(f"  {name}: {tie['share']:.0%} by {first}" + f" and {len(others)} more" * bool(others))


def _print_formulas(figures: dict[str, Any]) -> None:
    whole, short = figures.get("formula", {}), figures.get("short_formula", {})
    for target, formula in whole.items():
        say(f"\nThe whole formula, rounded and without its limits:\n{target} = {formula}")
    for target, own in short.items():
        say(f"\nA short formula of {own['terms']} term(s), which stands for the model:")
        say(f"{target} = {own['formula']}\n")
        rows = [["on the training rows", own["training"]["rmse"], own["model_training"]["rmse"]]]
        if "held_out" in own:
            model = figures["errors"][target]["polynomial"]["rmse"]
            rows.append(["held out, shortened anew in each fold", own["held_out"]["rmse"], model])
        print_table(["RMSE", "short formula", "model"], rows)
    if len(whole or short) < figures["outputs"] or not whole:
        which = "the whole formula" if figures["outputs"] == 1 else "every target's whole formula"
        say(f"\n`orthoecho show MODEL --formula` prints {which}.")


def print_confusion(figures: dict[str, Any]) -> None:
    """Print a confusion matrix, and each class's sensitivity and precision."""
    classes = [str(name) for name in figures["classes"]]
    counts = zip(classes, figures["confusion"], strict=True)
    print_table(["true \\ predicted", *classes], [[name, *row] for name, row in counts])
    say()
    columns = list(next(iter(figures["by_class"].values())))
    rows = [[name, *scores.values()] for name, scores in figures["by_class"].items()]
    print_table(["class", *(c.upper() if len(c) == 2 else c for c in columns)], rows)
