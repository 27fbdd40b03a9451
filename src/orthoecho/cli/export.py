"""``orthoecho export``."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from orthoecho.cli.output import note


def export(
    model: Path,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    precision: Literal["double", "float"] = "double",
    name: str = "model",
) -> None:
    """Write a model as one C99 file.

    Parameters
    ----------
    model
        A model file.
    output
        The C file.
    precision
        float is refused where it would spoil the predictions.
    name
        Begins every name in the file.
    """
    from orthoecho.core.files import check_destination
    from orthoecho.export.c_source import write_c
    from orthoecho.store import read

    check_destination(output, model)
    write_c(read(model).model, output, precision=precision, name=name)
    note(f"Wrote {output}. Its first comment shows how to call it.")
