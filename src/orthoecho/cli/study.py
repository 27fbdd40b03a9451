"""``orthoecho study``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from orthoecho.cli.output import note, say
from orthoecho.core.progress import working


def study(*names: str, output: Annotated[Path, Parameter(name=["--output", "-o"])]) -> None:
    """Run the classic experiments, into one HTML report and JSON.

    Parameters
    ----------
    names
        By default, all: masking, responses, memory, santafe, prediction, two-rings, six-rings,
        heartbeats, greedy, orthogonality, training-points, neurons, noise, dimensions.
    output
        The folder for report.html and results.json.
    """
    from orthoecho.studies.report import run_studies

    with working("Starting") as tell:
        results = run_studies(names, output, lambda name: tell(f"Studying {name}"))
    note(*(f"Skipped {name}. {r['skipped']}" for name, r in results.items() if "skipped" in r))
    say(str(output / "report.html"))
