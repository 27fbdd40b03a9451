"""What a user can say of a table's file."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table where it is ambiguous. What is not given is found from the file.

    Parameters
    ----------
    separator
        What stands between cells: one character, or tab, space or none.
    decimal
        The decimal mark: . or ,
    header
        The header's line number, or 0 if there is none.
    missing
        A marker for missing cells, such as -200. May be repeated.
    keep_value
        A number, such as 999, that looks like such a marker and is none. May be repeated.
    date_format
        How dates are spelled, such as %d%b%Y, in the codes of strftime.
    day_first
        How to read a date such as 01/02/2024.
    sheet
        The sheet of a workbook, or the variable of a MATLAB file.
    encoding
        The text encoding, such as cp1251.
    """

    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    missing: tuple[str, ...] = ()
    keep_value: tuple[float, ...] = ()
    date_format: str | None = None
    day_first: bool | None = None
    sheet: str | None = None
    encoding: str | None = None
