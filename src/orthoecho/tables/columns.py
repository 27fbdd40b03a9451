"""A table as it was read, whose columns are typed only when they are used."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Floats, Frame, Integers, Labels, Series
from orthoecho.core.text import BLANK, MISSING, key
from orthoecho.tables import cells
from orthoecho.tables.markers import find_markers, is_certain
from orthoecho.tables.remarks import CellError, Guess, TableError
from orthoecho.tables.spelling import Spelling

type Kind = Literal["number", "text", "date", "time", "empty"]
type Span = tuple[float, float]

MOST_COLUMNS = 20_000
_SAMPLE_CELLS = 400


def check_width(n_columns: int) -> None:
    """Refuse a table with too many columns."""
    if n_columns > MOST_COLUMNS:
        raise TableError(
            f"The table has {n_columns:,} columns, over the limit of {MOST_COLUMNS:,}",
            "if each row is a variable, transpose it",
        )


def has_column_names(frame: Frame) -> bool:
    """Whether a DataFrame's columns have names, and not just numbers."""
    return any(isinstance(name, str) for name in frame.columns)


@dataclass(frozen=True)
class Table:
    """Cells under unique names, indexed by their line in the file."""

    frame: Frame
    has_header: bool
    unnamed: list[str]
    spelling: Spelling
    notes: list[str]  # What was skipped or changed, for the user to read.
    unit: str  # What the index counts.
    dividers: dict[int, str] = field(default_factory=dict)  # The lines of text among the rows.

    @classmethod
    def of(
        cls,
        frame: Frame,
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
            seen[name] += 1
            if (count := seen[name]) > 1:
                notes.append(f"A repeated column {name!r} is called '{name} ({count})'.")
                name = f"{name} ({count})"
            unique.append(name)
        unnamed = [new for new, old in zip(unique, names, strict=True) if not old]
        return cls(frame.set_axis(unique, axis=1), has_header, unnamed, spelling, notes, unit)

    @classmethod
    def around(cls, frame: Frame, markers: tuple[str, ...] = ()) -> Self:
        """A user's DataFrame. Unnamed columns are c1, c2, …, and a repeated name finds none."""
        has_names = has_column_names(frame)
        names = [str(name) if has_names else f"c{i}" for i, name in enumerate(frame.columns, 1)]
        frame = frame.reset_index(drop=True).set_axis(names, axis=1)
        frame = frame.loc[:, ~frame.columns.duplicated(keep=False)]
        return cls(frame, has_names, [], Spelling(missing=markers, seeks_markers=False), [], "row")

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def names(self) -> list[str]:
        """The columns' names, in order."""
        return list(self.frame.columns)

    def holding(self, frame: Frame) -> Self:
        """Other rows of the same file, under these names."""
        return replace(self, frame=frame.set_axis(self.frame.columns, axis=1))

    def rows(self, positions: np.ndarray | slice) -> Self:
        """Some of the rows, by a mask or by position."""
        return replace(self, frame=self.frame.iloc[positions])

    def without(self, names: Sequence[str]) -> Self:
        """The other columns."""
        return replace(self, frame=self.frame.drop(columns=names)) if len(names) else self

    def spelled(self, **settings: Any) -> Self:
        """The same cells, to be read by other settings."""
        return replace(self, spelling=replace(self.spelling, **settings))

    def match(self, wanted: str) -> str | None:
        """The column with this very name; or else the only one with it in another case."""
        if wanted in self.frame.columns:
            return wanted
        alike = [name for name in self.names if key(name) == key(wanted)]
        if not alike and (numbered := re.fullmatch(r"(.+) \((\d+)\)", wanted)):
            alike = [name for name in self.names if key(name) == key(numbered[1])]
            alike = alike[int(numbered[2]) - 1 :][:1]  # The second that is so named, say.
        if len(alike) > 1:
            cause = f"{wanted!r} may be the column {alike[0]!r} or {alike[1]!r}"
            raise TableError(cause, "spell it as one of them")
        return alike[0] if alike else None

    def has(self, name: str) -> bool:
        """Whether a column has this name, whatever its case and padding."""
        return self.match(name) is not None

    def locate(self, names: list[str]) -> list[str]:
        """Match a model's columns by name; or by position, where one side has no names."""
        found = [*map(self.match, names)]
        # One column cannot stand for two that differ in case.
        found = [
            own if own == name or found.count(own) == 1 else None
            for own, name in zip(found, names, strict=True)
        ]
        if None in found and not (
            self.has_header and any(not re.fullmatch(r"c\d+", n) for n in names)
        ):
            filled = [n for n in self.names if n not in self.unnamed or self.kind(n) != "empty"]
            if len(filled) == len(names):
                self.notes.append("Matched the columns by position, having no names to match.")
                return filled
        if absent := [repr(name) for name, own in zip(names, found, strict=True) if own is None]:
            raise TableError(
                f"The table lacks the model's column(s) {', '.join(absent)}", "add them"
            )
        return [own for own in found if own is not None]

    def find(self, wanted: str) -> str:
        """The column with this name or position (from 1, negative from the end, or "last")."""
        if (name := self.match(wanted)) is not None:
            return name
        if f"c{wanted}" in self.unnamed and self.has(f"c{wanted}"):
            return f"c{wanted}"
        names = self.names
        if step := {"first": 1, "last": -1}.get(wanted.lower()):
            return next((n for n in names[::step] if self.kind(n) != "empty"), names[::step][0])
        if re.fullmatch(r"-?\d+", wanted) and 0 < abs(int(wanted)) <= len(names):
            return names[int(wanted) - (int(wanted) > 0)]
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
        if column.dtype.kind in "Mm" or isinstance(column.dtype, pd.PeriodDtype):
            return "time" if column.dtype.kind == "m" else "date"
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

    def numbers(self, name: str, markers: Sequence[float] = (), span: Span = (0, 0)) -> Floats:
        """A column as floats, with NaN where it is missing or has one of these markers.

        Further markers are sought only outside the ``span``, whose values are known to be real.
        """
        return self.marked_numbers(name, markers, span)[0]

    def marked_numbers(
        self, name: str, known: Sequence[float] = (), span: Span = (0, 0)
    ) -> tuple[Floats, list[float]]:
        """``numbers``, and the further markers that were found among them."""
        values, spelling = self._numbers(name), self.spelling
        for marker in known:
            values[values == marker] = np.nan

        def is_kept(value: float) -> bool:
            return value in spelling.keep_value or span[0] <= value <= span[1]

        found = find_markers(values, is_kept) if spelling.seeks_markers else []
        for marker in found:
            is_marked, text = values == marker, f"{marker:.15g}"
            cells = f"{is_marked.sum():,} cell(s) of {text}, the first on"
            cause = f"Column {name!r} has {cells} {self.where(int(is_marked.argmax()))}"
            if not is_certain(marker):
                raise TableError(f"{cause}, far from its other values", None, "marker", text)
            self.notes.append(Guess(f"{cause}: took them as missing.", "keep_value", text))
            values[is_marked] = np.nan
        return values, found

    def _numbers(self, name: str) -> Floats:
        column = self.frame[name]
        if column.dtype.kind in "Mmc" or isinstance(column.dtype, pd.PeriodDtype):
            self.refuse(name, column.dropna(), "a number")
        if column.dtype.kind in "iufb":
            values = column.to_numpy(np.float64, na_value=np.nan, copy=True)
        else:
            # Pieces that were parsed as numbers and pieces that were not may share a column.
            column = column.astype(object)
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
        return values

    def labels(self, name: str) -> Labels:
        """A column as trimmed text, with None where it is empty."""
        codes, spellings = self._spellings(name)
        return np.array(spellings, dtype=object)[codes]

    def categories(self, name: str) -> tuple[Integers, list[str]]:
        """Each row's place among a column's different texts, and those.

        Empty cells are a category of their own.
        """
        codes, spellings = self._spellings(name)
        return codes, [BLANK if text is None else text for text in spellings]

    def where(self, position: int) -> str:
        """Name a row as the user would find it."""
        return f"{self.unit} {self.frame.index[position]}"

    def is_missing(self, text: Series) -> Series:
        """Which cells of a Series of text stand for no value."""
        markers = MISSING | set(map(key, self.spelling.missing))
        return text.str.strip().str.casefold().isin(markers)

    def refuse(self, name: str, bad: Series, wanted: str) -> None:
        """Name the first of a column's bad cells, if there are any."""
        if not len(bad):
            return
        # A whole line of words is not quoted, since it may hold personal details.
        row, line = self.frame.loc[bad.index[0]].dropna().astype(str), bad.index[0]
        is_first = line == self.frame.index.min() and not self.has_header
        if self.unit == "line" and (
            is_first or (len(row) > 1 and not any(map(cells.is_value, row)))
        ):
            cause = f"Line {line} has words where {name!r} has {wanted}"
            raise CellError(cause, "mend that line", "words", str(line))
        raise CellError(
            f"Column {name!r} has {str(bad.iloc[0])[:40]!r} on {self.unit} {bad.index[0]}, "
            f"which is not {wanted}",
            f"mend that {self.unit}",
            "missing",
        )

    def _spellings(self, name: str) -> tuple[Integers, list[str | None]]:
        try:
            codes, distinct = pd.factorize(self.frame[name])
        except TypeError as error:
            raise TableError(
                f"Column {name!r} has cells that hold several values",
                "give each value a column of its own",
            ) from error
        spelled = [
            f"{cell:.15g}" if isinstance(cell, float) else " ".join(str(cell).split())
            for cell in distinct
        ]
        markers = {"", *map(key, self.spelling.missing)}
        spellings = [None if key(text) in markers else text for text in spelled]
        return codes % (len(spelled) + 1), [*spellings, None]

    def _decimal_mark(self, name: str, text: Series) -> str:
        spelling = self.spelling
        distinct = text[text.str.contains("[.,]")].drop_duplicates()
        mark = spelling.informed_by(distinct, prefers_comma=False).decimal
        if mark:
            return mark
        if len(distinct) and (spelling.prefers_comma or distinct.str.contains(",").any()):
            raise TableError(
                f"In column {name!r}, {distinct.iloc[0]!r} on {self.unit} {distinct.index[0]} may "
                "have a decimal mark or a thousands mark",
                "write its numbers without thousands marks",
                "decimal",
            )
        return "."
