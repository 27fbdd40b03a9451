import numpy as np
import pandas as pd
import pytest

from orthoecho.tables.arrangement import Keys, arrange
from orthoecho.tables.dates import read_times
from orthoecho.tables.options import ReadOptions
from orthoecho.tables.reading import read_table
from orthoecho.tables.remarks import TableError

HOUR = pd.Timedelta(hours=1)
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
    ("h", "timestamp", lambda d: d.value),
    ("MS", "period", lambda d: f"{d:%Y.%m}"),
    ("MS", "period", lambda d: f"{d:%Y %b}"),
    ("QS", "period", lambda d: f"{d.year}.{d.quarter}"),
    ("D", "period", lambda d: f"{d:%G-W%V-%u}"),
    ("D", "period", lambda d: f"{d:%GW%V%u}"),
    ("D", "period", lambda d: f"{d:%Y-%j}"),
    ("h", "period", lambda d: f"{d:%Y%m%dT%H%M%S}"),
    ("h", "period", lambda d: f"{d:%Y-%m-%dT%H}"),
    ("h", "period", lambda d: f"{d - HOUR:%Y-%m-%d}T{(d - HOUR).hour + 1:02}:00:00"),
    ("h", "period", lambda d: f"{d - HOUR:%d %b %Y} {(d - HOUR).hour + 1:02}:00"),
    ("h", "date,hour", lambda d: f"{d - HOUR:%Y-%m-%d},{(d - HOUR).hour + 1}"),
    ("h", "date,hour", lambda d: f"{d:%Y-%m-%d},{100 * d.hour}"),
    ("10min", "date,hour,minute", lambda d: f"{d:%Y-%m-%d,%H,%M}"),
    ("10min", "YY,MM,DD,hh,mm", lambda d: f"{d:%Y,%m,%d,%H,%M}"),
    ("10min", "timestamp", lambda d: f"{d:%Y%m%d%H%M}"),
    ("W-MON", "week", lambda d: f"{d:%G%V}"),
    ("W-MON", "week", lambda d: f"{d:%G.%V}"),
    ("D", "trade_date", lambda d: f"{d:%Y%m%d}"),
    ("D", "year,doy", lambda d: f"{d:%Y,%j}"),
    ("D", "date,sunrise", lambda d: f"{d:%Y-%m-%d},07:{d.day:02}"),
    ("D", "exported,date", lambda d: f"2024-05-05,{d:%Y-%m-%d}"),
    ("D", "due,date", lambda d: f"{d + pd.Timedelta(days=d.day * 37 % 61):%Y-%m-%d},{d:%Y-%m-%d}"),
    ("h", "date", lambda d: f"{d:%Y-%m-%d %H:%M} CET"),
    ("h", "time,date", lambda d: f"{d:%I:%M %p,%Y-%m-%d}"),
]


def table_of(folder, header, cells, **options):
    (folder / "t.csv").write_text(f"{header},y\n" + "".join(f"{cell},0.5\n" for cell in cells))
    return read_table(folder / "t.csv", ReadOptions(**options))


def arranged(table, use="forecast", **keys):
    return arrange(table, Keys(**keys), ["y"], use)


@pytest.mark.parametrize(("step", "header", "spell"), SPELLINGS)
@pytest.mark.parametrize("order", ["forward", "backward", "shuffled"])
def test_times_as_people_write_them(tmp_path, rng, step, header, spell, order):
    dates = pd.date_range("2019-11-01", periods=70, freq=step)
    written = {"forward": dates, "backward": dates[::-1], "shuffled": dates[rng.permutation(70)]}
    found = arranged(table_of(tmp_path, header, map(spell, written[order])))
    assert found.times[found.order].tolist() == dates.tolist()


@pytest.mark.parametrize("spelling", ["%d%m%Y", "%Y年%m月%d日", "day %j of %Y", "%y%m%d"])
def test_a_stated_date_format(tmp_path, spelling):
    dates = pd.date_range("1999-12-01", periods=70)
    table = table_of(tmp_path, "when", dates.strftime(spelling), date_format=spelling)
    assert arranged(table).times.tolist() == dates.tolist()
    with pytest.raises(TableError, match="No column has dates like"):
        arranged(table_of(tmp_path, "when", range(9), date_format=spelling))


@pytest.mark.parametrize("word", ["today", "now", "10:30"])
def test_no_date_comes_from_the_clock(tmp_path, word):
    with pytest.raises(TableError, match=f"'{word}' on line 5"):
        arranged(table_of(tmp_path, "when", ["2024-01-01", "2024-01-02", "2024-01-03", word]))


@pytest.mark.parametrize("step", ["h", "D", "MS"])
def test_offsets_keep_the_user_s_own_clock(tmp_path, step):
    dates = pd.date_range("2024-10-01", periods=700, freq=step, tz="Europe/Madrid")
    dates = dates[:40] if step == "MS" else dates
    times = arranged(table_of(tmp_path, "when", map(pd.Timestamp.isoformat, dates))).times
    assert times.tolist() == (dates if step == "h" else dates.tz_localize(None)).tolist()
    assert times[-1].hour == dates[-1].hour


@pytest.mark.parametrize("years", [range(1960, 1999), range(1995, 2005), range(2025, 2045)])
def test_two_digit_years_run_on_from_a_start_that_is_not_far_ahead(tmp_path, years):
    table = table_of(tmp_path, "when", (f"15/06/{year % 100:02}" for year in years))
    assert read_times(table, ["when"]).year.tolist() == list(years)


@pytest.mark.parametrize(
    ("header", "cells", "first"),
    [
        ("year", [2003, 2003, 2002, 2002, 2001], 4),
        ("Time (s)", [9.1, 7.0, 6.5, 2.2, 1.0], 4),
        ("season", range(2024, 2014, -1), 9),
        ("time", ["00:02", "00:01", "00:00", "23:59", "23:58"], 4),
        ("voltage", [2003, 2003, 2002, 2002, 2001], None),
        ("T", [90.1, 70.0, 65.5, 42.2, 41.0], None),
        ("time spent", [9.1, 7.0, 6.5, 2.2, 1.0], None),
        ("month", [*range(1, 13)] * 3, None),
        ("week", [*range(1, 53)] * 2 + [1, 2], None),
        ("day", [*range(200, 366), *range(1, 200)], None),
        ("hr", [72, 80, 61, 75, 90, 66], None),
    ],
)
def test_a_column_is_the_time_only_on_evidence(tmp_path, header, cells, first):
    table = table_of(tmp_path, header, cells)
    found = arranged(table)
    assert (found.time, found.order[0]) == (((), 0) if first is None else ((header,), first))
    assert any(repr(header) in note for note in table.notes) == (first is not None)


def test_a_measurement_that_falls_by_even_steps_is_in_doubt(tmp_path):
    table = table_of(tmp_path, "stock", range(2000, 1950, -5))
    with pytest.raises(TableError, match="'stock' falls by even steps"):
        arranged(table)
    assert arranged(table, time=["stock"]).order[0] == 9
    assert arranged(table, time=[]).order[0] == 0


def test_dates_that_read_two_ways_serve_where_the_order_is_one(tmp_path):
    table = table_of(tmp_path, "when", (f"01/{month:02}/2024" for month in range(12, 0, -1)))
    assert arranged(table, "series").order[0] == 11
    with pytest.raises(TableError, match="the day or the month first"):
        arranged(table)


@pytest.mark.parametrize(
    ("cells", "lengths"),
    [
        ([*range(20), *range(15), *range(2)], [20, 15, 2]),
        ([*np.arange(20) + 0.01, *np.arange(20) + 0.02], [20, 20]),
        ([*range(30), *range(3), *range(20), *range(25)], [30, 3, 20, 25]),
        ([*range(30), *range(20, 60), *range(5, 40)], [30, 40, 35]),
    ],
)
def test_a_time_that_restarts_makes_recordings(tmp_path, cells, lengths):
    found = arranged(table_of(tmp_path, "time", cells))
    assert [len(rows) for _, rows in found.recordings] == lengths
    assert all(found.times[rows].is_monotonic_increasing for _, rows in found.recordings)


@pytest.mark.parametrize("is_interleaved", [False, True])
@pytest.mark.parametrize(
    ("header", "labels"),
    [("shop", "AB"), ("shop", "aA"), ("store", [7, 12]), ("shop,item", ["A,x", "A,y", "B,x"])],
)
@pytest.mark.parametrize("time", ["week", "date"])
def test_series_side_by_side_are_never_joined(tmp_path, time, header, labels, is_interleaved):
    times = range(1, 31) if time == "week" else pd.date_range("2024", periods=30).date
    pairs = [(when, label) for label in labels for when in times]
    pairs = sorted(pairs, key=lambda pair: pair[0]) if is_interleaved else pairs
    table = table_of(tmp_path, f"{time},{header}", (f"{when},{label}" for when, label in pairs))
    with pytest.raises(TableError) as caught:
        arranged(table)
    assert (caught.value.option, caught.value.value) == ("series", header)
    found = arranged(table, group=header.split(","))
    assert [len(rows) for _, rows in found.recordings] == [30] * len(labels)


@pytest.mark.parametrize(
    "cells",
    [
        [f"{2020 + i // 12},{(i + 3) % 12 + 1}" for i in range(30)],  # A fiscal year.
        [f"2020,{1 + i // 10}" for i in range(30)],  # Several rows a month.
    ],
)
def test_parts_that_would_reorder_or_merge_rows_are_no_time(tmp_path, cells):
    found = arranged(table_of(tmp_path, "year,month", cells))
    assert found.order.tolist() == list(range(30))
    assert found.times is None or found.count_repeats()


@pytest.mark.parametrize(
    ("header", "spell"),
    [
        ("date", lambda d: f"{d:%d%m%Y}"),
        ("date", lambda d: f"{d:%y-%m-%d}"),
        ("born", lambda d: f"{d - pd.Timedelta(days=d.day_of_year**3 % 19997):%Y-%m-%d}"),
        ("seconds", lambda d: (d.day_of_year + 50) % 200),
        ("time", lambda d: d.day_of_year * 37 % 101 + d.day_of_year**2 % 89 / 97),
    ],
)
def test_rows_are_not_sorted_by_a_time_that_is_in_doubt(tmp_path, header, spell):
    table = table_of(tmp_path, header, map(spell, pd.date_range("2023", periods=200)))
    with pytest.raises(TableError, match=f"not in the order of '{header}'"):
        arranged(table, "series")


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("date", pd.date_range("2022-11-01", periods=99).strftime("%b %d")),
        (
            "date",
            pd.date_range("2024-10-25", periods=400, freq="15min", tz="CET").tz_localize(None),
        ),
        ("time", [f"{hour}:00" for hour in range(9, 17)] * 9),
        ("month", pd.date_range("2021", periods=30, freq="MS").strftime("%m/%y")),
        ("half", [f"{year}-H{half}" for year in range(2010, 2020) for half in (1, 2)]),
    ],
)
def test_a_series_keeps_its_order_where_its_clock_goes_round(tmp_path, header, cells, direction):
    (recording,) = arranged(table_of(tmp_path, header, cells[::direction]), "series").recordings
    assert recording.rows.tolist() == list(range(len(cells)))[::direction]


@pytest.mark.parametrize("shops", ["a" * 20 + "b" * 20, "ab" * 20])
@pytest.mark.parametrize("header", ["day", "remark"])
def test_shops_in_blocks_or_by_turns_are_never_joined(tmp_path, header, shops):
    cells = (f"{i if header == 'day' else 'ok'},{shop}" for i, shop in enumerate(shops))
    with pytest.raises(TableError, match="'shop' divides the rows"):
        arranged(table_of(tmp_path, f"{header},shop", cells), "series")
