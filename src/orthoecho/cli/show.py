"""``orthoecho show``."""

from pathlib import Path

from orthoecho.cli.options import AsJson
from orthoecho.cli.output import print_json, say
from orthoecho.cli.reports import print_figures


def show(model: Path, /, *, formula: bool = False, as_json: AsJson = False) -> None:
    """Describe a model file.

    Parameters
    ----------
    model
        A model file.
    formula
        Print only a polynomial's formula, whole and with all its digits.
    """
    from orthoecho.cli.steps.describing import describe, formulas
    from orthoecho.store import load_with_notes

    estimator, notes = load_with_notes(model)
    estimator = getattr(estimator, "model", estimator) if hasattr(estimator, "step") else estimator
    if formula:
        for target, text in formulas(estimator, notes.get("targets"), None).items():
            say(f"{target} = {text}")
        return
    figures = describe(estimator, notes.get("targets")) | notes.get("figures", {})
    figures["parameters"] = " ".join(repr(estimator).split())
    if as_json:
        print_json(figures)
        return
    print_figures(figures)
    say()
    for name in "inputs", "classes":
        if name in figures:
            say(f"{name.capitalize()}: {', '.join(map(str, figures[name]))}")
    say(f"Parameters: {figures['parameters']}")
