"""How people spell numbers, dates and missing values in a table's cells."""

import math
import re
from functools import lru_cache

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Floats, Series
from orthoecho.core.text import MISSING, key

# The parser takes these, so that a column of numbers with gaps is still read at its speed.
PARSED_AS_MISSING = ("NA", "NaN", "nan")
# The types of cells.
NUMBER, DATE, WORD, GAP, EMPTY = "ndw-."
_LONGEST_VALUE = 64
_DIGIT = re.compile(r"\d")
_MINUS = str.maketrans({"−": "-", "–": "-"})
# Currency signs and a percent sign are units: the number is what stands beside them.
_UNITS = re.compile(r"^([-+]?)[$€£¥]\s*|\s*[$€£¥%]$")
_GAPS = re.compile(r"(?<=\d)[ \u00a0\u202f\u2009'’](?=\d{3}(?!\d))")
_BRACKETED = re.compile(r"^\((.*\d.*)\)$|^([\d.,]+)-$")
_MONTH = (
    "(jan(uary?)?|feb(ruary?)?|mar(ch)?|apr(il)?|may|jun[ei]?|jul[yi]?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_DATE = re.compile(
    r"^\d{4}[-/.](\d\d?[-/.]\d\d?(?![\d.])|(0?[1-9]|1[0-2])$)"
    r"|^\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})(?![\d.])"
    r"|^\d\d?[-/]\d{4}$|^\d{4}[-\s:/]?(q[1-4]|m\d\d?)$|^q[1-4][-\s/]?\d{4}$"
    r"|^\d{4}\W?w\d\d?(-?[1-7])?(t|$)|^(1[89]|2[01])\d\d(-[0-3]\d\d(t|$)|\d{3,4}t\d\d)"
    rf"|(^|[\s\d/.-]){_MONTH}\.?[\s,/-]*'?\d+(st|nd|rd|th)?(?![^\Wt_])"
    rf"|^(\d\d-|\d{{4}}\W){_MONTH}$",
    re.IGNORECASE,
)
TIME_OF_DAY = re.compile(r"^\d\d?(:\d\d(:\d\d(\.\d+)?)?|\.\d\d\.\d\d)\s*([ap]m)?$", re.IGNORECASE)


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    point, group = re.escape(decimal), re.escape(thousands)
    whole = rf"([1-9]\d{{0,2}}(({group}\d\d)*{group}\d{{3}})+|\d+)"
    return re.compile(rf"[-+]?(({whole}({point}\d*)?|{point}\d+)([ed][-+]?\d+)?|inf(inity)?)")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


@lru_cache(maxsize=2**14)
def parse_number(cell: str, decimal: str) -> float | None:
    """The number that a cell spells with this decimal mark, NaN if missing, None if neither."""
    text = key(cell)
    if text in MISSING:
        return np.nan
    text = _BRACKETED.sub(r"-\1\2", text.removeprefix("'")).translate(_MINUS)
    text = _GAPS.sub("", _UNITS.sub(r"\1", text))
    if not _NUMBER[decimal].fullmatch(text):
        return None
    thousands = "," if decimal == "." else "."
    return float(text.replace(thousands, "").replace(",", ".").replace("d", "e"))


def decimal_marks(cell: str) -> set[str]:
    """The decimal marks with which a cell is a number or is missing."""
    return {mark for mark in _NUMBER if parse_number(cell, mark) is not None}


def is_date(cell: str) -> bool:
    """Whether a cell has the shape of a date."""
    return bool(_DATE.search(cell.strip()))


def cell_type(cell: str) -> str:
    """Whether a cell is a number, a date or time, a word, a marker of a gap, or empty."""
    try:
        return GAP if math.isnan(float(cell)) else NUMBER
    except ValueError:
        return _type_of_text(cell)


@lru_cache(maxsize=2**12)
def _type_of_text(cell: str) -> str:
    if not cell:
        return EMPTY
    if len(cell) > _LONGEST_VALUE:
        return WORD
    if key(cell) in MISSING:
        return GAP
    if not _DIGIT.search(cell):
        return WORD
    if is_date(cell) or TIME_OF_DAY.match(cell.strip()):
        return DATE
    return NUMBER if decimal_marks(cell) else WORD


def is_value(cell: str) -> bool:
    """Whether a cell holds a number, a date or a time, as no column name does."""
    return cell_type(cell) in (NUMBER, DATE)


def parse_numbers(cells: Series, decimal: str) -> Floats:
    """Parse a column of text, each distinct spelling once. What is no number becomes NaN."""
    codes, spellings = pd.factorize(cells)
    values = [parse_number(str(spelling), decimal) for spelling in spellings]
    return np.array([*values, None], dtype=np.float64)[codes]
