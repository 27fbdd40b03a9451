"""The first stage of a model of a table: from its columns to numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Annotated, NamedTuple, Protocol, Self

import numpy as np

from orthoecho.core.arrays import Flags, Floats, Integers
from orthoecho.core.gaps import carry_forward
from orthoecho.core.records import Holds, Record, require
from orthoecho.core.text import BLANK, key
from orthoecho.stages.base import Stage, Stages

_NOT_AVAILABLE = "NA", "NaN", "nan"
_PLAIN_NUMBER = re.compile(r"[-+]?\d{1,15}(\.\d*)?")


class Cells(Protocol):
    """A table, as encoding reads it."""

    @property
    def notes(self) -> list[str]:
        """What was filled or changed, for the user to read."""

    def __len__(self) -> int: ...

    def has(self, name: str) -> bool:
        """Whether it has such a column."""

    def locate(self, names: list[str]) -> list[str]:
        """Its own name for each of these columns, all of which it must have."""

    def numbers(self, name: str, markers: Sequence[float], span: tuple[float, float]) -> Floats:
        """A column, with NaN for a gap, one of these markers, or a new one outside the span."""

    def categories(self, name: str) -> tuple[Integers, list[str]]:
        """Each row's place among a column's different texts, and those."""

    def where(self, position: int) -> str:
        """Name a row as the user would find it."""


class Past(NamedTuple):
    """Where each recording begins among some rows, and the inputs in the row before that."""

    starts: Integers
    before: Floats


class Column(Record):
    """One of the user's columns, and the inputs that it gives."""

    name: str

    def inputs(self) -> list[NumberColumn]:
        """Its inputs, as if they were columns themselves."""
        return []

    def encode(self, table: Cells, name: str, out: Floats, past: Past | None) -> None:
        """Write its inputs from the table's column ``name``. Rows in time order have a past."""


class UnusedColumn(Column):
    """A column that was given, and left out."""

    kind = "unused"


class NumberColumn(Column):
    """One input. A gap takes ``fill`` or, in time order, the value before. None refuses gaps."""

    kind = "number"
    fill: float | None
    markers: tuple[float, ...] = ()  # Values that stand for a gap in this column alone.
    span: tuple[float, ...] = ()  # The least and the greatest value that a file had, if known.

    def inputs(self) -> list[NumberColumn]:
        return [self]

    def encode(self, table: Cells, name: str, out: Floats, past: Past | None) -> None:
        low, high = min(self.span, default=-np.inf), max(self.span, default=np.inf)
        values = table.numbers(name, self.markers, (low, high))
        if (is_missing := np.isnan(values)).any():
            first = table.where(int(is_missing.argmax()))
            if self.fill is None:
                raise ValueError(f"Column {name!r} has no value on {first}: fill it in.")
            if past is None:
                values, filler = (
                    np.where(is_missing, self.fill, values),
                    f"its median, {self.fill:g}",
                )
            else:
                values = carry_forward(values, past.starts, past.before[:, 0])
                filler = "the value before"
            table.notes.append(
                f"Filled {is_missing.sum():,} missing cell(s) of {name!r}, the first on {first}, "
                f"with {filler}."
            )
        out[:, 0] = values


class CategoryColumn(Column):
    """An input of 1 or 0 for each level. An unknown value gets each level's share of the rows."""

    kind = "category"
    levels: tuple[str, ...]
    shares: Annotated[Floats, Holds("levels", 0, 1)]
    n_skipped: Annotated[int, Holds(low=0, high=1)]  # Of two levels, the second says all.
    blank: Annotated[int | None, Holds(low=0)]  # The level that an empty cell takes.
    is_text: bool  # Or else the levels spell numbers or truth values.

    def inputs(self) -> list[NumberColumn]:
        pairs = [*zip(self.levels, self.shares.tolist(), strict=True)][self.n_skipped :]
        return [NumberColumn(f"{self.name}={level}", share) for level, share in pairs]

    def encode(self, table: Cells, name: str, out: Floats, past: Past | None) -> None:
        codes, spellings = table.categories(name)
        found = np.array([*map(self._place, spellings)], dtype=np.int64)[codes]
        out[:] = found[:, None] == np.arange(self.n_skipped, len(self.levels))
        if (is_unknown := found < 0).any():
            out[is_unknown] = self.shares[self.n_skipped :]
            table.notes.append(
                f"{is_unknown.sum():,} cell(s) of {name!r}, the first on "
                f"{table.where(int(is_unknown.argmax()))}, are empty or new: took the average "
                "category."
            )

    def check(self) -> None:
        require(self.n_skipped < len(self.levels) == len(self.shares), "the shares miss the levels")
        require(abs(self.shares.sum() - 1) < 1e-6, "the shares do not sum to 1")
        require((self.blank or 0) < len(self.levels), "the blank is no level")

    def _place(self, text: str) -> int:
        forms = (text,), key(text), _number_or_key(text), BLANK if text in _NOT_AVAILABLE else None
        return next((self._places[form] for form in forms if form in self._places), -1)

    @cached_property
    def _places(self) -> dict[object, int]:
        """Each level by its exact text, in a tuple, and by the looser forms that no other has."""
        levels = [*enumerate(self.levels)]
        places: dict[object, int] = {(level,): i for i, level in levels}
        for form in _number_or_key, key:
            counts = Counter(map(form, self.levels))
            places |= {form(level): i for i, level in levels if counts[form(level)] == 1}
        return places | {BLANK: -1 if self.blank is None else self.blank}


def _number_or_key(label: str) -> float | str:
    """Another file may spell the code 7 as 07 or as 7.0."""
    return float(label) if _PLAIN_NUMBER.fullmatch(label) else key(label)


class Timing(Record):
    """The time by which a model's rows were ordered. With no columns, they stay as they come."""

    columns: tuple[str, ...]
    date_format: str | None
    day_first: bool | None
    was_reordered: bool
    had_repeats: bool
    end: float | None  # The last time; of dates, in seconds since 1970.
    longest_step: Annotated[float, Holds(low=0)]


class Encode(Stage):
    """Turns a table's columns into a row of numbers, with nothing missing."""

    kind = "encode"
    columns: tuple[Column, ...]
    is_named: bool = True  # Or else columns are matched by position.
    in_time_order: bool = False
    markers: tuple[str, ...] = ()  # Values that stand for a gap, such as -200.
    group: tuple[str, ...] = ()  # The columns that tell a table's recordings apart.
    timing: Timing | None = None
    lists_indicators: bool = False  # Whether the model speaks of its inputs, and not of columns.

    @classmethod
    def of_numbers(cls, names: Iterable[str], *, is_named: bool = True) -> Self:
        """For columns of numbers, in which a gap is refused."""
        return cls(tuple(NumberColumn(name, None) for name in names), is_named)

    @staticmethod
    @lru_cache(maxsize=16)
    def unnamed(n_inputs: int) -> Encode:
        """For a model that was fitted to an array."""
        return Encode.of_numbers((f"x{i}" for i in range(n_inputs)), is_named=False)

    @property
    def n_inputs(self) -> int:
        return len(self.columns)

    @property
    def n_outputs(self) -> int:
        return len(self.inputs)

    @property
    def compiles(self) -> bool:
        return False

    @cached_property
    def inputs(self) -> tuple[NumberColumn, ...]:
        """The numbers that it gives. A category's are named ``column=level``."""
        return tuple(one for column in self.columns for one in column.inputs())

    @cached_property
    def names(self) -> list[str]:
        """The columns' names."""
        return [column.name for column in self.columns]

    @property
    def input_names(self) -> list[str]:
        """The inputs' names."""
        return [one.name for one in self.inputs]

    @property
    def wanted(self) -> list[str]:
        """The names to look for in a table, whose unnamed columns are c1, c2, …"""
        return self.names if self.is_named else [f"c{i + 1}" for i in range(self.n_inputs)]

    @property
    def owners(self) -> Integers:
        """For each input, the position of its column."""
        return np.repeat(np.arange(self.n_inputs), [len(c.inputs()) for c in self.columns])

    @property
    def are_numbers(self) -> Flags:
        """For each input, whether it is a column of numbers, and no category's level."""
        return np.array([isinstance(column, NumberColumn) for column in self.columns])[self.owners]

    @cached_property
    def is_numeric(self) -> bool:
        """Whether its inputs are its columns."""
        return self.inputs == self.columns

    @cached_property
    def reported(self) -> Encode:
        """The columns as the model presents them, in ``feature_names_in_`` and in importance."""
        return self._of_inputs() if self.lists_indicators else self

    @cached_property
    def has_markers(self) -> bool:
        """Whether any number stands for a gap."""
        return bool(self.markers) or any(one.markers for one in self.inputs)

    def fills(self) -> Floats:
        """The row that stands before the first."""
        return np.array([np.nan if one.fill is None else one.fill for one in self.inputs])

    def refusing_gaps(self) -> Self:
        """The same, with nothing to fill a number's gap."""
        columns = (
            replace(c, fill=None) if isinstance(c, NumberColumn) else c for c in self.columns
        )
        return replace(self, columns=tuple(columns))

    def apply(
        self, table: Cells, before: Floats | None = None, starts: Sequence[int] | Integers = (0,)
    ) -> Floats:
        """Encode a table's rows, among which a recording begins at each of ``starts``.

        ``before`` holds the encoded row before each recording, if there are such.
        """
        lacks_columns = not (self.is_numeric or all(map(table.has, self.names)))
        if lacks_columns and all(map(table.has, self.input_names)):  # It is encoded already.
            return self._of_inputs().apply(table, before, starts)
        before = np.atleast_2d(self.fills() if before is None else before)
        used = [pair for pair in zip(self.columns, self.wanted, strict=True) if pair[0].inputs()]
        rows, first = np.empty((len(table), self.n_outputs), order="F"), 0
        for (column, _), name in zip(used, table.locate([n for _, n in used]), strict=True):
            own = slice(first, first := first + len(column.inputs()))
            past = Past(np.asarray(starts), before[:, own]) if self.in_time_order else None
            column.encode(table, name, rows[:, own], past)
        return rows

    def _of_inputs(self) -> Self:
        return replace(self, columns=self.inputs, lists_indicators=False)


def split_encoding(stages: Stages) -> tuple[Encode | None, Stages]:
    """A list's encoding, if it has one, and the stages that take numbers."""
    return (stages[0], stages[1:]) if stages and isinstance(stages[0], Encode) else (None, stages)


def encoding_of(stages: Stages) -> Encode:
    """A list's encoding, or one that stands for the columns of an array."""
    return split_encoding(stages)[0] or Encode.unnamed(stages[0].n_inputs)
