"""A table as it was read, whose columns are typed only when they are used."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd

from orthoecho.arrays import Floats
from orthoecho.data import cells

Kind: TypeAlias = Literal["number", "text", "date", "time", "empty"]

_SAMPLE_CELLS = 2000
_USUAL_MARKERS = (-99, -200, -999, -9999, -99999)


@dataclass(frozen=True)
class Spelling:
    """How a file spells its values. None means that nothing has settled it."""

    decimal: str | None
    missing: tuple[str, ...]
    day_first: bool | None
    prefers_comma: bool = False  # Semicolons suggest a decimal comma.
    is_doubtful: bool = False  # A cell such as 1,234 was seen, and nothing else settles it.

    def informed_by(self, sample: Iterable[str], *, prefers_comma: bool) -> Self:
        """Settle the decimal mark from cells that only one mark can explain."""
        if self.decimal:
            return self
        marked = [cell for cell in set(sample) if "," in cell or "." in cell][:_SAMPLE_CELLS]
        marks = [found for found in map(cells.decimal_marks, marked) if found]
        certain = {mark for found in marks if len(found) == 1 for mark in found}
        if len(certain) == 1:
            return replace(self, decimal=certain.pop())
        is_doubtful = prefers_comma and bool(marks)
        return replace(self, prefers_comma=prefers_comma, is_doubtful=is_doubtful)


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
        is_counted = [bool(name) or frame.iloc[:, i].notna().any() for i, name in enumerate(names)]
        margin = is_counted.index(True) if any(is_counted) else 0
        frame, names = frame.iloc[:, margin:], names[margin:]
        unique, seen = [], Counter[str]()
        for position, name in enumerate(names, 1):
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
        cure = (
            f"did you mean {close[0]!r}?"
            if close
            else f"give a position from 1, or one of {listed}."
        )
        raise ValueError(f"There is no column {wanted!r}: {cure}")

    def kind(self, name: str) -> Kind:
        """What most of a column's cells hold."""
        column = self.frame[name].dropna()
        if column.dtype.kind in "iuf":
            return "number" if len(column) else "empty"
        if column.dtype.kind == "M":
            return "date"
        sample = column.iloc[:: len(column) // _SAMPLE_CELLS + 1].astype(str).str.strip()
        sample = sample[~self._is_missing(sample)].value_counts()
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
            values = pd.to_numeric(column.where(~is_text), errors="coerce").to_numpy(
                float, copy=True
            )
            text = column[is_text].astype(str)
            values[is_text] = cells.parse_numbers(text, self._decimal_mark(name, text))
            unread = column[np.isnan(values) & column.notna()].astype(str)
            self._refuse(name, unread[~self._is_missing(unread)], "a number")
        for marker in self.spelling.missing:
            for mark in cells.decimal_marks(marker):
                values[values == cells.parse_number(marker, mark)] = np.nan
        self._refuse(name, column[np.isinf(values)], "a finite number")
        least = np.fmin.reduce(values, initial=np.inf)
        if least in _USUAL_MARKERS and np.sum(values == least) > 2:
            self.notes.append(f"If {least:g} marks missing cells, give --missing {least:g}.")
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

    def dates(self, name: str) -> Any:
        """A column of dates, joined with a column of times of day that follows it."""
        column = self.frame[name]
        if column.dtype.kind == "M":
            return pd.to_datetime(column, utc=True).dt.tz_localize(None)
        text = column.astype(str).where(column.notna())
        text = text.where(~self._is_missing(text.fillna("")))
        following = self.names[self.names.index(name) + 1 :][:1]
        if following and self.kind(following[0]) == "time":
            clock = (
                self.frame[following[0]]
                .astype(str)
                .str.replace(r"^(\d+)\.(\d+)\.", r"\1:\2:", regex=True)
            )
            text = text.str.replace(r"[ T]00:00:00$", "", regex=True) + " " + clock
        dates = cells.parse_dates(text, self._is_day_first(name, text.dropna()))
        self._refuse(name, text[dates.isna() & text.notna()], "a date")
        if text.str.contains(r":\d\d(?:\.\d+)?\s*[-+]\d\d:?\d\d$").any():
            self.notes.append(f"Converted the times in {name!r} to UTC.")
        return dates

    def where(self, position: int) -> str:
        """Name a row as the user would find it."""
        return f"{self.unit} {self.frame.index[position]}"

    def _is_missing(self, text: Any) -> Any:
        markers = cells.MISSING | set(map(cells.key, self.spelling.missing))
        return text.str.strip().str.casefold().isin(markers)

    def _refuse(self, name: str, bad: Any, wanted: str) -> None:
        if len(bad):
            raise ValueError(
                f"Column {name!r} has {str(bad.iloc[0])[:40]!r} on {self.unit} {bad.index[0]}, "
                f"which is not {wanted}: mend that line, or name a marker with --missing."
            )

    def _decimal_mark(self, name: str, text: Any) -> str:
        spelling = self.spelling
        distinct = text[text.str.contains("[.,]")].drop_duplicates()
        mark = spelling.informed_by(distinct, prefers_comma=False).decimal
        if mark:
            return mark
        if len(distinct) and (spelling.prefers_comma or distinct.str.contains(",").any()):
            raise ValueError(
                f"In column {name!r}, {distinct.iloc[0]!r} on {self.unit} {distinct.index[0]} may "
                "have a decimal mark or a thousands mark: say which with --decimal . or --decimal ,"
            )
        return "."

    def _is_day_first(self, name: str, text: Any) -> bool:
        parts = text.str.extract(r"^\s*(\d\d?)[-/.](\d\d?)[-/.]").dropna().astype(int)
        shows_day_first, shows_month_first = (parts > 12).any()
        if shows_day_first and shows_month_first:
            self._refuse(name, text[parts.index[parts[1] > 12]], "day first like the others")
        if shows_day_first or shows_month_first or (parts[0] == parts[1]).all():
            return bool(shows_day_first)
        if self.spelling.day_first is None:
            first = parts.index[parts[0] != parts[1]][0]
            raise ValueError(
                f"In column {name!r}, {text[first]!r} on {self.unit} {first} may have the day or "
                "the month first: say which with --day-first or --month-first."
            )
        return self.spelling.day_first
