"""A table as it was read, whose columns are typed only when they are used."""

import difflib
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Floats
from orthoecho.tables import cells
from orthoecho.tables.remarks import CellError, Guess, TableError
from orthoecho.tables.spelling import Spelling

Kind: TypeAlias = Literal["number", "text", "date", "time", "empty"]

MOST_COLUMNS = 20_000
_SAMPLE_CELLS = 2000
_USUAL_MARKERS = (-99, -200, -999, -9999, -99999)


def check_width(n_columns: int) -> None:
    """Refuse a table with too many columns."""
    if n_columns > MOST_COLUMNS:
        raise TableError(
            f"The table has {n_columns:,} columns, over the limit of {MOST_COLUMNS:,}",
            "if each row is a variable, transpose it",
        )


@dataclass(frozen=True)
class Table:
    """Cells under unique names, indexed by their line in the file."""

    frame: Any
    has_header: bool
    unnamed: list[str]
    spelling: Spelling
    notes: list[str]  # What was skipped or changed, for the user to read.
    unit: str  # What the index counts.

    @classmethod
    def of(
        cls,
        frame: Any,
        names: list[str],
        has_header: bool,
        spelling: Spelling,
        notes: list[str],
        unit: str,
    ) -> Self:
        """Name a frame's columns. Those without a name become c1, c2, … by position."""
        names = [" ".join(name.split()) for name in names]
        # An empty column in the margin of a headerless table takes no number.
        is_counted = (name or frame.iloc[:, i].notna().any() for i, name in enumerate(names))
        margin = next((i for i, counts in enumerate(is_counted) if counts), 0)
        unique, seen = [], Counter[str]()
        for position, name in enumerate(names, 1 - margin):
            name = name or f"c{position}"
            seen[cells.key(name)] += 1
            if (count := seen[cells.key(name)]) > 1:
                notes.append(f"A repeated column {name!r} is called '{name} ({count})'.")
                name = f"{name} ({count})"
            unique.append(name)
        unnamed = [new for new, old in zip(unique, names, strict=True) if not old]
        return cls(frame.set_axis(unique, axis=1), has_header, unnamed, spelling, notes, unit)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def names(self) -> list[str]:
        """The columns' names, in order."""
        return list(self.frame.columns)

    def holding(self, frame: Any) -> Self:
        """Other rows of the same file, under these names."""
        return replace(self, frame=frame.set_axis(self.frame.columns, axis=1))

    def rows(self, positions: Any) -> Self:
        """Some of the rows, by a mask or by position."""
        return replace(self, frame=self.frame.iloc[positions])

    def match(self, wanted: str) -> str | None:
        """The column with this name, whatever its case and padding."""
        if wanted in self.frame.columns:
            return wanted
        return next((name for name in self.names if cells.key(name) == cells.key(wanted)), None)

    def find(self, wanted: str) -> str:
        """The column with this name or position (from 1, negative from the end, or "last")."""
        if (name := self.match(wanted)) is not None:
            return name
        names, position = self.names, {"first": "1", "last": "-1"}.get(wanted.lower(), wanted)
        if re.fullmatch(r"-?\d+", position) and 0 < abs(int(position)) <= len(names):
            return names[int(position) - (int(position) > 0)]
        close = difflib.get_close_matches(wanted, names, 1)
        listed = ", ".join(map(repr, names[:20])) + (", …" if len(names) > 20 else "")
        cure = f"give a position from 1, or one of {listed}."
        cure = f"did you mean {close[0]!r}?" if close else cure
        raise ValueError(f"There is no column {wanted!r}: {cure}")

    def kind(self, name: str) -> Kind:
        """What most of a column's cells hold."""
        column = self.frame[name].dropna()
        if column.dtype.kind in "iuf":
            return "number" if len(column) else "empty"
        if column.dtype.kind == "M":
            return "date"
        sample = column.iloc[:: len(column) // _SAMPLE_CELLS + 1].astype(str).str.strip()
        sample = sample[~self.is_missing(sample)].value_counts()
        tests: dict[Kind, Any] = {
            "number": cells.decimal_marks,
            "date": cells.is_date,
            "time": cells.TIME_OF_DAY.match,
        }
        for kind, test in tests.items():
            if 2 * sum(count for cell, count in sample.items() if test(cell)) > sample.sum():
                return kind
        return "text" if len(sample) else "empty"

    def numbers(self, name: str) -> Floats:
        """A column as floats, with NaN where it is missing."""
        column = self.frame[name]
        if column.dtype.kind in "iuf":
            values = column.to_numpy(np.float64, na_value=np.nan, copy=True)
        else:
            # Pieces that were parsed as numbers and pieces that were not may share a column.
            is_text = column.map(lambda cell: isinstance(cell, str)).to_numpy(bool)
            parsed = pd.to_numeric(column.where(~is_text), errors="coerce")
            values = parsed.to_numpy(float, copy=True)
            text = column[is_text].astype(str)
            values[is_text] = cells.parse_numbers(text, self._decimal_mark(name, text))
            unread = column[np.isnan(values) & column.notna()].astype(str)
            self.refuse(name, unread[~self.is_missing(unread)], "a number")
        for marker in self.spelling.missing:
            for mark in cells.decimal_marks(marker):
                values[values == cells.parse_number(marker, mark)] = np.nan
        self.refuse(name, column[np.isinf(values)], "a finite number")
        least = np.fmin.reduce(values, initial=np.inf)
        if least in _USUAL_MARKERS and np.sum(values == least) > 2:
            self.notes.append(Guess(f"Took {least:g} as a value.", "missing", f"{least:g}"))
        return values

    def labels(self, name: str) -> Any:
        """A column as trimmed text, with None where it is empty."""
        codes, distinct = pd.factorize(self.frame[name])
        spelled = [
            f"{cell:.15g}" if isinstance(cell, float) else " ".join(str(cell).split())
            for cell in distinct
        ]
        markers = {"", *map(cells.key, self.spelling.missing)}
        spelled_or_none = [None if cells.key(text) in markers else text for text in spelled]
        return np.array([*spelled_or_none, None], dtype=object)[codes]

    def where(self, position: int) -> str:
        """Name a row as the user would find it."""
        return f"{self.unit} {self.frame.index[position]}"

    def is_missing(self, text: Any) -> Any:
        """Which cells of a Series of text stand for no value."""
        markers = cells.MISSING | set(map(cells.key, self.spelling.missing))
        return text.str.strip().str.casefold().isin(markers)

    def refuse(self, name: str, bad: Any, wanted: str) -> None:
        """Name the first of a column's bad cells, if there are any."""
        if len(bad):
            raise CellError(
                f"Column {name!r} has {str(bad.iloc[0])[:40]!r} on {self.unit} {bad.index[0]}, "
                f"which is not {wanted}",
                f"mend that {self.unit}",
                "missing",
            )

    def _decimal_mark(self, name: str, text: Any) -> str:
        spelling = self.spelling
        distinct = text[text.str.contains("[.,]")].drop_duplicates()
        mark = spelling.informed_by(distinct, prefers_comma=False).decimal
        if mark:
            return mark
        if len(distinct) and (spelling.prefers_comma or distinct.str.contains(",").any()):
            raise TableError(
                f"In column {name!r}, {distinct.iloc[0]!r} on {self.unit} {distinct.index[0]} may "
                "have a decimal mark or a thousands mark",
                option="decimal",
            )
        return "."
