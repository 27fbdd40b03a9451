"""Small files that once gave wrong numbers, or were refused, each with its right value."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import orthoecho as oe

CASES = Path(__file__).parent / "cases"


@pytest.fixture
def on(run):
    """Run a command line whose second word is one of the files."""

    def command(line, **keywords):
        name, file, *options = line.split()
        return run(name, CASES / file, *options, **keywords)

    return command


def rows(result):
    return pd.read_csv(io.StringIO(result.out), keep_default_na=False)


def test_mackey_glass_is_continued_as_well_as_is_printed(on):
    result = json.loads(on("forecast mackey_glass.csv --horizon 100 --json").out)
    error = oe.nmse(pd.read_csv(CASES / "mackey_glass_next.csv").x, result["forecast"]["x"])
    assert max(error, result["backtest_nmse"]["model"]) < 0.001


def nmse_of(result, model):
    (errors,) = json.loads(result.out)["errors"].values()
    return errors[model]["nmse"]


def test_runs_start_sanely_and_the_printed_error_counts_every_row(on, run):
    printed = nmse_of(
        on("fit runs.csv --target y --group run --model reservoir -o m --json"), "reservoir"
    )
    new = pd.read_csv(CASES / "runs_new.csv")
    predicted = rows(run("predict", "m", CASES / "runs_new.csv")).y
    is_early = new.groupby("run").cumcount() < 20
    mean = pd.read_csv(CASES / "runs.csv").y.mean()
    assert np.square(predicted - new.y)[is_early].mean() < np.square(mean - new.y)[is_early].mean()
    assert printed == pytest.approx(oe.nmse(new.y, predicted), rel=0.5)
    assert "--group run" in on("fit runs.csv --target y --model reservoir", fails=True).err


def test_newest_first_or_shuffled_is_as_oldest_first(on, run, rng):
    on("fit newest_first.csv --target y --model reservoir -o m --folds 0")
    train, new = (pd.read_csv(CASES / f"newest_first{end}.csv") for end in ("", "_new"))
    model = oe.ReservoirRegressor(random_state=0).fit(train[["u"]][::-1], train.y[::-1])
    expected = model.predict(new[["u"]][::-1])[::-1]
    assert oe.nmse(new.y, expected) < 0.2
    for order in np.arange(len(new)), rng.permutation(len(new)):
        new.iloc[order].to_csv("new.csv", index=False)
        np.testing.assert_allclose(rows(run("predict", "m", "new.csv")).y, expected[order], 1e-6)
        np.testing.assert_allclose(oe.load("m").predict(new.iloc[order]), expected[order], 1e-6)
    new[["u"]].to_csv("new.csv", index=False)
    assert "lacks 'date'" in run("predict", "m", "new.csv", fails=True).err


@pytest.mark.parametrize(
    "change",
    [lambda t: t, lambda t: t.sample(frac=1, random_state=0), lambda t: t.drop(columns="date")],
)
def test_rows_that_drift_are_validated_in_time_order(run, change):
    change(pd.read_csv(CASES / "dated_walks.csv")).to_csv("t.csv", index=False)
    figures = json.loads(run("fit", "t.csv", "--target", "y", "--json").out)
    assert figures["validation"] == "5 folds in time order"
    assert figures["errors"]["y"]["polynomial"]["rmse"] > 2 * 2.9  # That of shuffled folds.


def test_an_exact_name_comes_first(on, run):
    on("fit names_by_case.csv --target T -o m")
    table = pd.read_csv(CASES / "names_by_case.csv")
    table[["y", "T", "t"]].to_csv("new.csv", index=False)
    np.testing.assert_allclose(rows(run("predict", "m", "new.csv"))["T"], table["T"])
    table[["y", "T"]].to_csv("new.csv", index=False)
    assert "lacks the model's column(s) 't'" in run("predict", "m", "new.csv", fails=True).err


def test_labels_stay_apart_where_the_data_tells_them_apart(on, run):
    assert json.loads(on("fit labels_by_case.csv --target sp --json").out)["classes"] == [
        "CO",
        "Co",
        "Ni",
    ]
    table = pd.read_csv(CASES / "labels_by_case.csv")
    table.loc[(table.sp == "Ni") & (table.index % 3 == 0), "sp"] = "NI"
    table.to_csv("t.csv", index=False)
    result = run("fit", "t.csv", "--target", "sp", "--json")
    assert json.loads(result.out)["classes"] == ["CO", "Co", "Ni"]
    assert "took 'NI' as 'Ni'" in result.err
    assert json.loads(run("fit", "t.csv", "--target", "x", "--json").out)["inputs"] == [
        "sp=CO",
        "sp=Co",
        "sp=Ni",
    ]


def test_a_row_with_its_own_date_is_data(on):
    assert rows(on("forecast not_totals.csv --horizon 1")).date.tolist() == ["2024-03-17"]


def test_a_row_out_for_each_row_of_one_column(run, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{i},{2 * i}\n" for i in range(41)))
    (tmp_path / "new.csv").write_text("x\n1\n\n3\n\n5\n")
    run("fit", "t.csv", "--target", "y", "-o", "m")
    np.testing.assert_allclose(rows(run("predict", "m", "new.csv")).y, [2, 40, 6, 40, 10])


def test_a_class_called_na(run, tmp_path):
    lines = [f"{i},{['NA', 'EU', 'AS'][i // 50]}\n" for i in range(150)]
    (tmp_path / "t.csv").write_text("x,region\n" + "".join(lines))
    assert "--missing NA" in run("fit", "t.csv", "--target", "region", "-o", "m").err
    assert rows(run("predict", "m", "t.csv")).region[10::50].tolist() == ["NA", "EU", "AS"]
    result = run("fit", "t.csv", "--target", "region", "--missing", "NA", "--json")
    assert json.loads(result.out)["classes"] == ["AS", "EU"]


def test_a_blank_or_absent_future_input_is_named(on, run):
    options = "--column sales --inputs promo --horizon 7"
    error = on(f"forecast blank_future_input.csv {options}", fails=True).err
    assert "'promo' is blank on line 303 (week 302)" in error
    table = pd.read_csv(CASES / "blank_future_input.csv")
    table.drop(index=301).to_csv("t.csv", index=False)
    assert "no row for week 302" in run("forecast", "t.csv", *options.split(), fails=True).err
    table.fillna({"promo": 0}).to_csv("t.csv", index=False)
    forecast = rows(run("forecast", "t.csv", *options.split()))
    assert forecast.week[forecast.sales > 125].tolist() == [305]


@pytest.mark.parametrize(
    ("line", "time", "value", "note"),
    [
        ("falling_column.csv --column price", 61, 160, "no time column"),
        ("six_day_week.csv", "2024-12-30", 100, "'date'"),
        ("dotted_months.csv", "2020-01-01", 60, "'month'"),
        ("midnight.csv", "2024-05-15 01:00:00", 106, "'date', 'time'"),
        ("prose_above.txt --column 4", pytest.approx(2014.0417), 409.6, "7 line(s) above"),
        ("sentinel.txt --column gas", "2014-01-01", 409.6, "2 cell(s) of -99.99"),
        ("scope_side_notes.csv --column last", 4e-05, np.sin(40 / 3), "notes beside"),
    ],
)
def test_the_next_step(on, line, time, value, note):
    result = on(f"forecast {line} --horizon 1")
    assert rows(result).iloc[0, :2].tolist() == [time, pytest.approx(value, rel=2e-3)]
    assert note in result.err
    assert "time step" not in result.err


def test_years_that_count_down():
    with pytest.warns(UserWarning, match="Sorted the rows"):
        forecaster = oe.Forecaster().fit(pd.Series(np.arange(30.0, 0, -1), range(2024, 1994, -1)))
    assert forecaster.forecast(2).to_dict() == pytest.approx({2025: 31, 2026: 32})


@pytest.mark.parametrize(
    ("step", "is_open"),
    [
        ("h", lambda d: (d.hour >= 9) & (d.hour < 17) & (d.day_of_week < 5)),
        (
            "h",
            lambda d: (
                (d.hour >= 9) & (d.hour < 17 - 4 * (d.day_of_week == 5)) & (d.day_of_week < 6)
            ),
        ),
        ("D", lambda d: d.day_of_week.isin([0, 2, 4])),
        ("D", lambda d: d.day.isin([1, 15])),
        ("MS", lambda d: d.month != 8),
    ],
)
@pytest.mark.parametrize("zone", [None, "Europe/Madrid"])
def test_a_calendar_that_always_lacks_some_times(tmp_path, recwarn, step, is_open, zone):
    grid = pd.date_range(
        "2015-03-02", periods={"h": 1200, "D": 900, "MS": 120}[step], freq=step, tz=zone
    )
    dates = grid[is_open(grid)]
    oe.save(
        oe.Forecaster().fit(pd.Series(np.arange(len(dates) - 20.0), dates[:-20])), tmp_path / "m"
    )
    forecast = oe.load(tmp_path / "m").forecast(20)
    assert forecast.index.tolist() == dates[-20:].tolist()
    np.testing.assert_allclose(forecast, np.arange(len(dates))[-20:], atol=1e-3)
    assert not [warning for warning in recwarn if warning.category is UserWarning]


def test_two_shops_are_two_series(on):
    assert "--group shop" in on("forecast two_shops.csv --horizon 1", fails=True).err
    forecast = rows(on("forecast two_shops.csv --horizon 1 --group shop --plot shops.png"))
    assert forecast.shop.tolist() == ["A", "B"]
    np.testing.assert_allclose(forecast.sales, [100, 10], atol=1.5)


def test_a_floor_that_acts_is_reported(on):
    held = on("forecast balance.csv --horizon 8")
    assert rows(held).balance.iloc[-1] == 0
    assert "--set floor=None" in held.err
    lifted = on("forecast balance.csv --horizon 8 --set floor=None")
    assert rows(lifted).balance.iloc[-1] == pytest.approx(-7, abs=1.5)
    assert "floor" not in lifted.err


@pytest.mark.parametrize("label", [{}, {"run": np.repeat([1, 2], 80)}])
def test_a_time_that_restarts_makes_two_recordings(run, label):
    decay = 0.95 ** np.arange(80)
    table = pd.DataFrame({"t": np.tile(np.arange(80) / 10, 2), "y": np.r_[5 * decay, -9 * decay]})
    table.assign(**label).to_csv("t.csv", index=False)
    result = run("forecast", "t.csv", "--column", "y", "--horizon", 2)
    assert "took 2 recordings" in result.err
    np.testing.assert_allclose(
        rows(result)[["t", "y"]].T, [[8, 8.1], -9 * 0.95 ** np.r_[80, 81]], 1e-3
    )


@pytest.mark.parametrize(
    ("months", "following"),
    [
        (
            pd.date_range("2020", periods=36, freq="MS", tz="Europe/Madrid"),
            "2023-01-01 00:00:00+01:00",
        ),
        (pd.period_range("2020", periods=36, freq="M"), "2023-01"),
    ],
)
@pytest.mark.parametrize("as_index", [False, True])
def test_parquet_keeps_the_user_s_own_months(run, months, following, as_index):
    pytest.importorskip("pyarrow")
    table = pd.DataFrame({"month": months, "v": np.arange(36.0)})
    (table.set_index("month") if as_index else table).to_parquet("t.parquet")
    forecast = rows(run("forecast", "t.parquet", "--horizon", 1, "--plot", "f.png"))
    assert forecast.iloc[0, :2].tolist() == [following, pytest.approx(36)]


def test_prose_is_no_header(on):
    error = on("forecast prose_above.txt --horizon 1 --column CO2", fails=True).err
    assert "no column 'CO2'" in error
    assert "Measured" not in error


@pytest.mark.parametrize(
    ("line", "source"),
    [("scope_units.csv --target CH2", "CH1"), ("labview.lvm --target response", "drive")],
)
def test_instruments_with_units_and_preambles(on, line, source):
    assert json.loads(on(f"fit {line} -o m --json").out)["rows"] == 40
    predicted = oe.load("m").predict(pd.DataFrame({"X": 3, source: [-0.5, 0.25]}))
    np.testing.assert_allclose(predicted, [-1, 0.5], atol=1e-4)


def test_the_lines_between_runs_are_named(on):
    result = on("fit stepped_runs.txt --target last")
    assert "3 runs: line 44 ('Step Information: G=2" in result.err
    assert "3 folds of whole groups" in result.out


def test_time_is_not_the_input_of_measured_states(on):
    figures = json.loads(on("capacity states_with_time.csv --max-degree 2 --max-lag 10 --json").out)
    assert [figures["memory capacity"], figures["processing capacity"]] == pytest.approx(
        [3, 4], 1e-3
    )


def test_empty_columns_of_states_are_left_out(run, public):
    options = "--input", "8_V[V]", "--max-degree", 1, "--json"
    result = run("capacity", public("devices/nanowire.txt"), *options)
    assert "'9_I[A]': it is empty" in result.err
    assert json.loads(result.out)["memory capacity"] == pytest.approx(2.96, abs=0.2)  # RCbench's.
