"""Run studies, and write their report."""

import base64
import io
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from orthoecho import __version__
from orthoecho.core.files import PathLike, atomic_write
from orthoecho.studies import masks, polynomials, reservoirs

STUDIES = {
    study.__name__.replace("_", "-"): study
    for study in (
        reservoirs.masking, reservoirs.responses, reservoirs.memory, reservoirs.santafe,
        reservoirs.prediction, reservoirs.two_rings, reservoirs.six_rings, reservoirs.heartbeats,
        masks.trained_masks,
        polynomials.greedy, polynomials.orthogonality, polynomials.training_points,
        polynomials.neurons, polynomials.noise, polynomials.dimensions,
    )
}  # fmt: skip


def run_studies(
    names: Sequence[str], folder: PathLike, tell: Callable[[str], None] = lambda name: None
) -> dict[str, Any]:
    """Run the named studies, or all, into ``report.html`` and ``results.json``."""
    names = [name.lower().replace("_", "-") for name in names] or list(STUDIES)
    if unknown := [name for name in names if name not in STUDIES]:
        raise ValueError(f"There is no study {unknown[0]!r}: choose from {', '.join(STUDIES)}.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    results: dict[str, Any] = {}
    images = {}
    for name in dict.fromkeys(names):
        tell(name)
        results[name], started = {"title": STUDIES[name].__doc__}, time.perf_counter()
        try:
            figure, table, settings = STUDIES[name]()
        except (FileNotFoundError, ImportError) as absent:
            results[name]["skipped"] = str(absent)
            continue
        figure.savefig(image := io.BytesIO(), format="png", dpi=100)
        images[name] = base64.b64encode(image.getvalue()).decode()
        seconds = time.perf_counter() - started
        results[name] |= {"settings": settings, "table": table, "seconds": seconds}
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
    template = environment.get_template("report.html")
    page = template.render(results=results, images=images, version=__version__)
    for file_name, text in ("report.html", page), ("results.json", json.dumps(results, indent=1)):
        with atomic_write(Path(folder, file_name)) as file:
            file.write(text.encode())
    return results
