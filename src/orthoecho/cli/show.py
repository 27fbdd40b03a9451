"""``orthoecho show``."""

from pathlib import Path

from orthoecho.cli.options import AsJson
from orthoecho.cli.output import print_json, say
from orthoecho.cli.reports import print_candidates, print_figures


def show(model: Path, /, *, formula: bool = False, as_json: AsJson = False) -> None:
    """Describe a model file.

    Parameters
    ----------
    model
        A model file.
    formula
        Print only a polynomial's formula or a forecaster's equation, whole and with all its digits.
    """
    from orthoecho.cli.steps.describing import as_call, describe, equation, formulas
    from orthoecho.store import read

    saved, notes = read(model)
    if formula and (whole := equation(saved, None)):
        say(whole)
        return
    if formula:
        for target, text in formulas(saved, notes.get("targets")).items():
            say(f"{target} = {text}")
        return
    figures = describe(saved, notes.get("targets"), notes.get("figures"))
    figures["stages"] = [stage.kind for stage in saved.stages]
    figures["parameters"] = as_call(saved)
    if as_json:
        print_json(figures)
        return
    print_figures(figures)
    if "candidates" in figures:
        print_candidates(figures)
    say()
    for name in "inputs", "classes":
        if name in figures:
            say(f"{name.capitalize()}: {', '.join(map(str, figures[name]))}")
    say(f"Stages: {', '.join(figures['stages']) or 'none, since it is not fitted'}")
    say(f"Parameters: {figures['parameters']}")
