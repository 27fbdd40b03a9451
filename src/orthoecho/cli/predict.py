"""``orthoecho predict``."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from orthoecho.cli.options import AS_FOUND, Output, Reading, TableFile
from orthoecho.cli.output import note, write_csv


def predict(
    model: Path,
    file: TableFile,
    /,
    *,
    output: Output = None,
    from_rest: bool = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Predict each row of a table, as CSV. The table may be larger than memory.

    Parameters
    ----------
    model
        A model file.
    file
        A table with the model's input columns, or - for standard input.
    output
        Write to this file instead of standard output.
    from_rest
        Start a reservoir from rest, rather than where its training data ended.
    """
    from orthoecho.data.tables import read_pieces
    from orthoecho.files import check_destination
    from orthoecho.store import load_with_notes
    from orthoecho.workflows.predicting import TablePredictor

    if output:
        check_destination(output, model, file)
    estimator, notes = load_with_notes(model)
    predictor = TablePredictor(estimator, notes, from_rest=from_rest)
    reading = replace(reading, missing=(*reading.missing, *notes.get("missing", ())))

    def predictions() -> Iterator[Any]:
        n_told = 0
        for table in read_pieces(file, reading.options(), predictor.wanted):
            frame = predictor.predict(table)
            note(*table.notes[n_told:])
            n_told = len(table.notes)
            yield frame

    write_csv(predictions(), output)
