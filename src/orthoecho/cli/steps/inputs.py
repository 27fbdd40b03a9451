"""Choose which of a table's columns ``fit`` offers to a model."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Floats
from orthoecho.core.text import key
from orthoecho.estimator.encoding import holds_codes, leave_out, plan_encoding
from orthoecho.stages.encode import CategoryColumn, Encode
from orthoecho.tables.columns import Table
from orthoecho.tables.remarks import CellError

_IDENTIFIER = re.compile(
    r"(.*[ _.-])?(id|idx|index)|#|no\.?|nr\.?|row([ _.]?names?)?|serial"
    r"|unnamed: \d+|_*index_level_\d+_*"
)


def plan_inputs(
    table: Table,
    excluded: Collection[str],
    categorical: Collection[str] = (),
    in_time_order: bool = False,
    targets: Floats | None = None,
) -> Encode:
    """Encode the columns that say something of a row, and note what was made of the others.

    In Python the user has chosen the columns. A file also holds its row numbers and dates.
    """
    names = []
    for name in (name for name in table.names if name not in excluded):
        if name not in categorical and (reason := _bookkeeping(table, name)):
            leave_out(table, name, reason)
        else:
            names.append(name)
    encoding = plan_encoding(table, names, categorical, in_time_order, targets)
    for column in encoding.columns:
        if isinstance(column, CategoryColumn):
            count = len(column.levels)
            table.notes.append(f"The {count} values of column {column.name!r} are categories.")
    return replace(encoding, columns=tuple(c for c in encoding.columns if c.inputs()))


def _bookkeeping(table: Table, name: str) -> str | None:
    """What a column of numbers is, if it is no measurement."""
    is_date = key(name) in ("date", "datetime", "timestamp")
    is_named_so = _IDENTIFIER.fullmatch(key(name)) or name.endswith(("Id", "ID"))
    is_suspect = is_date or is_named_so or (table.has_header and name in table.unnamed)
    if not is_suspect or table.kind(name) != "number" or holds_codes(table, name):
        return None
    if is_date:
        return "it holds dates"
    try:
        values = table.numbers(name)
        are_serial = not np.any(values % 1) and pd.Index(values).is_unique
    except CellError:  # Such as 14, 15A.
        labels = pd.Series(table.labels(name), dtype="string")
        are_serial = bool(is_named_so and labels.is_unique and labels.str.isalnum().all())
    return "it numbers the rows" if are_serial else None
