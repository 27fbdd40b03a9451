import pandas as pd
import pytest

from orthoecho.tables.dates import find_time_columns, oldest_first, read_times
from orthoecho.tables.reading import read_table

SPELLINGS = [
    ("MS", "Year,Month", lambda d: f"{d.year},{d:%B}"),
    ("MS", "Jahr,Monat", lambda d: f"{d.year},{d.month}"),
    ("QS", "year,quarter", lambda d: f"{d.year},Q{d.quarter}"),
    ("D", "day,month,year", lambda d: f"{d.day},{d.month},{d.year}"),
    ("W-MON", "year,week", lambda d: f"{d:%G,%V}"),
    ("W-MON", "period", lambda d: f"{d:%G-W%V}"),
    ("QS", "period", lambda d: f"{d.year} Q{d.quarter}"),
    ("QS", "period", lambda d: f"Q{d.quarter}-{d.year}"),
    ("MS", "period", lambda d: f"{d:%YM%m}"),
    ("MS", "period", lambda d: f"{d:%m.%Y}"),
    ("MS", "period", lambda d: f"{d:%b-%y}"),
    ("MS", "period", lambda d: f"{d:%y-%b}"),
    ("W-MON", "year,month,week", lambda d: f"{d:%G,%m,%V}"),
    ("D", "period", lambda d: f"{d:%Y%m%d}"),
    ("h", "Date", lambda d: (d - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)),
    ("h", "timestamp", lambda d: int(d.timestamp())),
]


def table_of(folder, header, cells):
    (folder / "t.csv").write_text(f"{header},y\n" + "".join(f"{cell},0.5\n" for cell in cells))
    return read_table(folder / "t.csv")


@pytest.mark.parametrize(("step", "header", "spell"), SPELLINGS)
@pytest.mark.parametrize("direction", [1, -1])
def test_times_as_people_write_them(tmp_path, step, header, spell, direction):
    dates = pd.date_range("2019-11-01", periods=70, freq=step)
    table = oldest_first(table_of(tmp_path, header, map(spell, dates[::direction])), ["y"])
    assert read_times(table, find_time_columns(table, ["y"])).tolist() == dates.tolist()


@pytest.mark.parametrize("years", [range(1960, 1999), range(1995, 2005), range(2025, 2045)])
def test_two_digit_years_run_on_from_a_start_that_is_not_far_ahead(tmp_path, years):
    table = table_of(tmp_path, "when", (f"15/06/{year % 100:02}" for year in years))
    assert read_times(table, ["when"]).year.tolist() == list(years)


def test_a_falling_year_turns_the_table_but_a_falling_input_does_not(tmp_path):
    for header, first in ("year", 2001), ("voltage", 2003):
        table = table_of(tmp_path, header, [2003, 2003, 2002, 2002, 2001])
        assert oldest_first(table, ["y"]).numbers(header)[0] == first


@pytest.mark.parametrize(
    "cells",
    [
        [f"{2020 + i // 12},{(i + 3) % 12 + 1}" for i in range(30)],  # A fiscal year.
        [f"2020,{1 + i // 10}" for i in range(30)],  # Several rows a month.
    ],
)
def test_parts_that_would_reorder_or_merge_rows_are_no_time(tmp_path, cells):
    assert find_time_columns(table_of(tmp_path, "year,month", cells), ["y"]) == []
