"""What a user says of a table's file, and what that and the file settle of its values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from orthoecho.data import cells

_SAMPLE_CELLS = 2000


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
class ReadOptions:
    """What settles an ambiguous file. None means "find out"."""

    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    missing: Sequence[str] = ()
    day_first: bool | None = None
    sheet: str | None = None
    encoding: str | None = None
    verbatim: Sequence[str] = ()  # Columns to keep as they are spelled, such as the code 007.

    def spelling(self) -> Spelling:
        """What these settle of the values."""
        if self.decimal not in (None, ".", ","):
            raise ValueError("--decimal takes . or ,")
        return Spelling(self.decimal, tuple(self.missing), self.day_first)
