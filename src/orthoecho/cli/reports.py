"""Print what was found of a model."""

from typing import Any

from orthoecho.cli.output import print_table, say


def print_figures(figures: dict[str, Any]) -> None:
    """Print a model's description and its held-out scores."""
    rows = f", fitted to {figures['rows']:,} rows" if "rows" in figures else ""
    say(figures["model"] + rows)
    if settings := figures.get("settings"):
        options = " ".join(f"--set {name}={value!r}" for name, value in settings.items())
        say("Tuned: " + options.replace(", ", ","))
    for target, errors in figures.get("errors", {}).items():
        say(f"\nError in {target}, over {figures['validation']}:")
        print_table(["", "RMSE", "NMSE"], ([name, *e.values()] for name, e in errors.items()))
    if "confusion" in figures:
        shares = ", ".join(f"{name} {share:.2%}" for name, share in figures["accuracy"].items())
        say(f"\nAccuracy over {figures['validation']}: {shares}\n")
        print_confusion(figures)
    if figures.get("terms"):
        _print_terms(figures["terms"], figures["importance"])
    for target, formula in figures.get("formula", {}).items():
        say(f"\n{target} = {formula}")


def _print_terms(terms: dict[str, float], importance: dict[str, dict[str, float]]) -> None:
    say("\nLeading terms (Pn is an input's orthogonal polynomial of degree n):")
    print_table(["term", "explains"], ([term, f"{share:.2%}"] for term, share in terms.items()))
    say("\nShare of the variance, if the inputs were independent:")
    rows = ([name, f"{s['alone']:.1%}", f"{s['total']:.1%}"] for name, s in importance.items())
    print_table(["input", "alone", "with interactions"], rows)


def print_confusion(figures: dict[str, Any]) -> None:
    """Print a confusion matrix, and each class's sensitivity and precision."""
    classes = [str(name) for name in figures["classes"]]
    counts = zip(classes, figures["confusion"], strict=True)
    print_table(["true \\ predicted", *classes], [[name, *row] for name, row in counts])
    say()
    columns = list(next(iter(figures["by_class"].values())))
    rows = [[name, *scores.values()] for name, scores in figures["by_class"].items()]
    print_table(["class", *(c.upper() if len(c) == 2 else c for c in columns)], rows)
