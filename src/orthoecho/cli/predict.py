"""``orthoecho predict``."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from orthoecho.cli.options import (
    AS_FOUND,
    Columns,
    Output,
    Reading,
    TableFile,
    Time,
    find_columns,
    find_keys,
)
from orthoecho.cli.output import note, write_csv


def predict(
    model: Path,
    file: TableFile,
    /,
    *,
    output: Output = None,
    keep: Columns = (),
    group: Columns = (),
    time: Time = (),
    level: float | None = None,
    from_rest: bool = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Predict each row of a table, as CSV in the same order. The table may be larger than memory.

    A model from `identify` is simulated on the table's inputs, from the first values of its target
    if the table has them. One from `forecast --save` continues its series, by a step for each row.
    These two read the table whole, and print their error if it has the target.

    Parameters
    ----------
    model
        A model file.
    file
        A table with the model's input columns, or - for standard input.
    output
        Write to this file instead of standard output.
    keep
        A column to copy in front of the predictions, such as an identifier. May be repeated.
    group
        A column that tells recordings apart, if it is not the one that the model was fitted with.
    level
        Add each target's lower and upper bound, which hold with this probability, such as 0.9.
        Only a polynomial regressor has them.
    from_rest
        Start a reservoir from rest, rather than where its training data ended; or a forecaster.
    """
    from orthoecho.cli.steps.predicting import TablePredictor
    from orthoecho.cli.steps.simulating import TableSimulator
    from orthoecho.core.checks import check_level
    from orthoecho.core.files import check_destination
    from orthoecho.store import read
    from orthoecho.store.findings.forecasters import ForecasterFindings
    from orthoecho.tables.reading import read_pieces

    if level is not None:
        check_level("--level", level)
    if output:
        check_destination(output, model, file)
    saved, notes = read(model)
    kind = TableSimulator if isinstance(saved.findings, ForecasterFindings) else TablePredictor
    predictor = kind(saved, notes, level=level, from_rest=from_rest)
    verbatim = *keep, *group, *predictor.encoding.group
    options = replace(reading, missing=(*reading.missing, *predictor.encoding.markers))
    pieces = read_pieces(file, options, predictor.encoding.wanted, verbatim)
    keys = find_keys(first := next(pieces), time, group)

    def predictions() -> Iterator[Any]:
        for table, frame in predictor.predict(chain([first], pieces), keys):
            for name in reversed(find_columns(table, keep)):
                frame.insert(0, name, table.frame[name].array, allow_duplicates=True)
            note(*table.notes)
            table.notes.clear()
            yield frame

    write_csv(predictions(), output)
    note(*predictor.closing_notes())
