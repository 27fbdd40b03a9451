"""What the options and the file together settle of how values are spelled."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Self

from orthoecho.tables import cells
from orthoecho.tables.options import ReadOptions
from orthoecho.tables.remarks import TableError

_SAMPLE_CELLS = 2000


@dataclass(frozen=True, kw_only=True)
class Spelling(ReadOptions):
    """The options, with what the file adds to them."""

    is_remembered: bool = False  # The date format is a model's, and this file may have another.
    seeks_markers: bool = True  # A user's DataFrame has its gaps marked already.
    prefers_comma: bool = False  # Semicolons suggest a decimal comma.
    is_doubtful: bool = False  # A cell such as 1,234 was seen, and nothing else settles it.

    @classmethod
    def of(cls, options: ReadOptions) -> Self:
        """What the options alone settle."""
        if options.decimal not in (None, ".", ","):
            raise TableError(f"{options.decimal!r} is no decimal mark", option="decimal")
        return cls(**asdict(options))

    def informed_by(self, sample: Iterable[str], *, prefers_comma: bool) -> Self:
        """Settle the decimal mark from cells that only one mark can explain."""
        if self.decimal:
            return self
        marked = [cell for cell in set(sample) if "," in cell or "." in cell][:_SAMPLE_CELLS]
        if not any("," in cell for cell in marked):  # One certain point then settles it.
            marked = next(([c] for c in marked if cells.decimal_marks(c) == {"."}), marked)
        marks = [found for found in map(cells.decimal_marks, marked) if found]
        certain = {mark for found in marks if len(found) == 1 for mark in found}
        if len(certain) == 1:
            return replace(self, decimal=certain.pop())
        is_doubtful = prefers_comma and bool(marks)
        return replace(self, prefers_comma=prefers_comma, is_doubtful=is_doubtful)
