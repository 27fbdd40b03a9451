"""Every command takes a file to rows in the same way, however the file was written."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import orthoecho as oe
from orthoecho.cli.steps import forecasting
from orthoecho.tables import text_tables

SMALL = "--model", "reservoir", "--set", "n_nodes=12"


def as_frame(text):
    return pd.read_csv(io.StringIO(text))


def known_table(first_day, n_days, sites, seed):
    rng, days = np.random.default_rng(seed), pd.date_range(first_day, periods=n_days)
    frames = []
    for site in sites:
        load, wet = rng.uniform(0, 9, n_days).round(3), rng.random(n_days) < 0.4
        level = (lfilter([0.5], [1, -0.5], load) + 2 * wet).round(3)
        load[rng.choice(n_days, 2)], load[0] = np.nan, np.nan
        columns = {"load": load, "weather": np.where(wet, "wet", "dry"), "level": level}
        frames.append(pd.DataFrame({"date": days, "site": site} | columns))
    return pd.concat(frames, ignore_index=True)


def write_as_a_user_might(table, path, rng):
    """Returns the rows' order in the file."""

    def pick(*options):
        return options[rng.integers(len(options))]

    by_date = np.argsort(table.date.to_numpy(), kind="stable")
    order = pick(np.arange(len(table)), by_date, rng.permutation(len(table)))[:: pick(1, -1)]
    table = table.iloc[order][list(rng.permutation(table.columns))]
    table["date"] = table.date.dt.strftime(
        pick("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %y", "%G-W%V-%u")
    )
    table["weather"] = [pick(word, word, word, word.title()) for word in table.weather]
    separator, decimal = pick(",.", ";,", ";.", "\t.", "\t,", "|.")
    spelling = {"sep": separator, "decimal": decimal, "na_rep": pick("", "NA", "n/a", "-999")}
    header, *lines = table.to_csv(index=False, lineterminator="\n", **spelling).splitlines()
    header = pick(str, str.upper, str.title)(header)
    units = separator.join({"load": "kW", "level": "m"}.get(name, "") for name in table)
    for _ in range(pick(0, 0, 3)):
        lines.insert(rng.integers(len(lines)), pick("", separator * 4, "# checked", header))
    above = pick(
        [],
        ["Readings of the two sites"],
        ["# The load is given below", "#", ""],
        [f"Operator{separator}Private Person", f"Rows{separator}{len(table)}", ""],
        ["Report" + separator * 4, separator * 4],
    )
    below = pick([], [""], ["", "Source: the site office"])
    lines = [*above, header, *pick([], [units]), *lines, *below]
    encoding, ending = pick("utf-8", "utf-8-sig", "utf-16"), pick("\n", "\r\n")
    Path(path).write_bytes(ending.join(lines).encode(encoding))
    return order


@pytest.mark.parametrize("seed", range(36))
def test_any_ordinary_file_gives_the_clean_one_s_predictions(run, seed):
    rng, sites = np.random.default_rng(seed), ["north", "south"][: 1 + seed % 2]
    train, new = known_table("2023-01-01", 90, sites, 0), known_table("2023-04-01", 20, sites, 1)
    options = "--target", "level", "--folds", 0, *(SMALL if seed % 3 else ())
    options += ("--group", "site") if sites[1:] else ("--ignore", "site")
    train.to_csv("clean.csv", index=False)
    new.to_csv("clean_new.csv", index=False)
    run("fit", "clean.csv", *options, "-o", "clean")
    expected = as_frame(run("predict", "clean", "clean_new.csv").out).level
    # A reservoir's mask goes with the order of its inputs, which is the file's.
    write_as_a_user_might(train, "t.csv", np.random.default_rng(seed + 100))
    order = write_as_a_user_might(new, "new.csv", rng)
    inputs = [
        name.lower().partition("=")[0]
        for name in json.loads(run("fit", "t.csv", *options, "-o", "m", "--json").out)["inputs"]
    ]
    if inputs != ["load", "weather"]:
        train[["date", "site", *inputs, "level"]].to_csv("clean.csv", index=False)
        run("fit", "clean.csv", *options, "-o", "clean")
        expected = as_frame(run("predict", "clean", "clean_new.csv").out).level
    result = run("predict", "m", "new.csv")
    np.testing.assert_allclose(as_frame(result.out).iloc[:, 0], expected[order], rtol=1e-7)
    assert "Private" not in result.err


@pytest.mark.parametrize("seed", range(8))
def test_any_ordinary_file_gives_the_clean_one_s_forecast_sweep_and_capacity(run, seed):
    table = known_table("2023-01-01", 90, ["north", "south"], 0)
    table.to_csv("clean.csv", index=False)
    write_as_a_user_might(table, "t.csv", np.random.default_rng(seed))
    for command in (
        "forecast --column level --horizon 2",
        "sweep --target level --ignore weather --grid beta=0.5,0.8 --set n_nodes=12",
        "capacity --input load --max-lag 4 --max-degree 1",
    ):
        name, *options = command.split()
        clean, own = (
            run(name, file, *options, "--group", "site").out for file in ("clean.csv", "t.csv")
        )
        assert own.splitlines()[1:] == clean.splitlines()[1:]


def test_a_gap_is_never_filled_from_another_group(run):
    table = known_table("2023-01-01", 90, ["north", "south"], 0).sort_values("date")
    table.drop(columns="date").to_csv("t.csv", index=False)
    run("fit", "t.csv", "--target", "level", "--group", "site", *SMALL, "-o", "m")
    table["load"] = table.groupby("site").load.ffill().fillna(table.load.median())
    model = oe.ReservoirRegressor(oe.DelayReservoir(12), random_state=0)
    sites = [site[["load", "weather"]] for _, site in table.groupby("site")]
    sites = [np.column_stack([site.load, site.weather == "wet"]) for site in sites]
    model.fit(sites, [site.level for _, site in table.groupby("site")])
    expected = np.column_stack(model.predict(sites, [[], []])).ravel()
    is_north = (table.site == "north").to_numpy()
    predicted = as_frame(run("predict", "m", "t.csv").out).level
    np.testing.assert_allclose(np.c_[predicted[is_north], predicted[~is_north]].ravel(), expected)


@pytest.fixture
def timed(run):
    X, y = oe.narma10(900, random_state=0)
    table = pd.DataFrame({"time": np.arange(900) / 10, "u": X[:, 0], "y": y})
    table[:300].to_csv("t.csv", index=False)
    assert "'time': it is the time" in run("fit", "t.csv", "--target", "y", *SMALL, "-o", "m").err
    return table[300:], oe.ReservoirRegressor(oe.DelayReservoir(12), random_state=0).fit(
        X[:300], y[:300]
    )


@pytest.mark.parametrize("piece_bytes", [2**23, 500])
def test_predict_goes_on_only_where_time_does(run, timed, monkeypatch, piece_bytes):
    (new, model), u = timed, timed[0][["u"]].to_numpy()
    monkeypatch.setattr(text_tables, "_PIECE_BYTES", piece_bytes)
    monkeypatch.setattr(text_tables, "_OPENING_LINES", 20)
    anew = new.assign(time=np.arange(600) / 10)
    twice = new.assign(time=np.tile(np.arange(300) / 10, 2))
    for table, expected in (
        (new, model.predict(u)),
        (new[::-1], model.predict(u)[::-1]),
        (anew, model.predict(u, [])),
        (twice, np.concatenate(model.predict(np.split(u, 2), [[], []]))),
    ):
        table.to_csv("new.csv", index=False)
        np.testing.assert_allclose(as_frame(run("predict", "m", "new.csv").out).y, expected, 1e-7)
    predicted = as_frame(run("predict", "m", "new.csv", "--time", "none").out).y
    np.testing.assert_allclose(predicted, model.predict(u), 1e-7)


def test_a_large_file_that_goes_back_in_time_writes_nothing(run, timed, monkeypatch, tmp_path):
    monkeypatch.setattr(text_tables, "_PIECE_BYTES", 500)
    monkeypatch.setattr(text_tables, "_OPENING_LINES", 20)
    timed[0].iloc[np.r_[:100, 400:600, 100:400]].to_csv("new.csv", index=False)
    assert "goes back on line 302" in run("predict", "m", "new.csv", "-o", "p.csv", fails=True).err
    assert not (tmp_path / "p.csv").exists()


def test_the_model_remembers_its_dates_and_markers(run, tmp_path):
    table = known_table("2023-01-01", 90, ["north"], 0).drop(columns="site")
    table.to_csv("t.csv", index=False, date_format="%d/%m/%Y", na_rep="-99")
    run("fit", "t.csv", "--target", "level", *SMALL, "-o", "m")
    (tmp_path / "new.csv").write_text("date,load,weather\n02/04/2023,-99,dry\n01/04/2023,4,dry\n")
    expected = oe.load("m").predict(np.array([[4.0, "dry"], [4.0, "dry"]], dtype=object))
    np.testing.assert_allclose(as_frame(run("predict", "m", "new.csv").out).level, expected[::-1])


def test_a_sweep_skips_missing_targets(run, timed):
    table = timed[0].copy()
    table.loc[::7, "y"] = None
    table.to_csv("t.csv", index=False)
    result = run("sweep", "t.csv", "--target", "y", "--grid", "beta=0.5,0.9", "--set", "n_nodes=30")
    assert "Did not fit 86 row(s)" in result.err
    assert as_frame(result.out).nmse.between(0.05, 0.9).all()


@pytest.mark.parametrize("drift", [0, 3])
def test_dated_rows_are_shuffled_unless_they_drift(run, rng, drift):
    x = rng.normal(size=300) + drift * np.linspace(-1, 1, 300)
    table = pd.DataFrame({"day": pd.date_range("2024", periods=300), "x": x})
    table.assign(kind=np.where(x + rng.normal(size=300) > 0, "up", "down")).to_csv(
        "t.csv", index=False
    )
    arguments = "fit", "t.csv", "--target", "kind", "--json"
    validation = json.loads(run(*arguments).out)["validation"]
    assert validation == ("5 folds in time order" if drift else "5 stratified folds")
    assert json.loads(run(*arguments, "--time", "none").out)["validation"] == "5 stratified folds"


def test_groups_forecast_the_same_in_other_processes(run, monkeypatch):
    table = known_table("2023-01-01", 40, "abcde", 0)
    table[:-35].to_csv("t.csv", index=False)
    arguments = "forecast", "t.csv", "--column", "level", "--horizon", 2, "--group", "site"
    alone = run(*arguments)
    assert "e: Made no forecast. The series has 5 usable rows" in alone.err
    monkeypatch.setattr(forecasting, "_START_SECONDS", -1)
    pd.testing.assert_frame_equal(as_frame(run(*arguments).out), as_frame(alone.out))
    table[table.site == "c"].to_csv("t.csv", index=False)
    own = as_frame(run(*arguments[:-2]).out)
    np.testing.assert_allclose(as_frame(alone.out).query("site == 'c'").level, own.level)


def test_the_backtest_is_of_the_model_that_forecasts(run, rng):
    """Only the last rows show the trend, so a fit to the rest alone would choose otherwise."""
    y = 50 + rng.normal(size=200) + np.maximum(np.arange(200) - 150, 0)
    pd.DataFrame({"y": y}).to_csv("t.csv", index=False)
    figures = json.loads(run("forecast", "t.csv", "--horizon", 5, "--json").out)
    delivered = oe.Forecaster(horizon=5, random_state=0).fit(y)
    np.testing.assert_allclose(figures["forecast"]["y"], delivered.forecast(5))
    early = delivered.refit(y[:160])
    assert [s.kind for s in early.stages_] == [s.kind for s in delivered.stages_]
    expected = np.square(early.backtest(y[160:])).mean() / y[160:].var()
    assert figures["one_step_nmse"]["model"] == pytest.approx(expected)


def test_python_orders_a_frame_by_its_index_and_from_rest(timed):
    (new, model), loaded = timed, oe.load("m")
    u, backwards = new[["u"]].to_numpy(), new[::-1]
    np.testing.assert_allclose(loaded.predict(backwards.set_index("time")), model.predict(u)[::-1])
    np.testing.assert_allclose(loaded.predict(backwards, []), model.predict(u, [])[::-1])
    np.testing.assert_allclose(loaded.predict(new[9:][::-1], new[:9]), model.predict(u, [])[:8:-1])


def test_predict_refuses_series_that_it_cannot_tell_apart(run, timed):
    timed[0].assign(time=np.repeat(np.arange(300), 2)).to_csv("new.csv", index=False)
    assert "--group" in run("predict", "m", "new.csv", fails=True).err


@pytest.mark.parametrize("unknown", [slice(350), slice(250, None)])
def test_folds_share_out_the_rows_that_have_targets(run, timed, unknown):
    table = timed[0].copy()
    table.iloc[unknown, 2] = np.nan
    table.to_csv("t.csv", index=False)
    figures = json.loads(run("fit", "t.csv", "--target", "y", *SMALL, "--json").out)
    assert figures["errors"]["y"]["reservoir"]["nmse"] < 1


def test_groups_are_read_as_they_are_spelled(run):
    shops, sales = np.repeat(["1.1", "1.10", "01"], 12), np.repeat([5, 7, 9], 12)
    pd.DataFrame({"shop": shops, "sales": sales}).to_csv("t.csv", index=False)
    lines = run("forecast", "t.csv", "--group", "shop", "--horizon", 1).out.splitlines()[1:]
    assert [line.split(",")[:3:2] for line in lines] == [
        ["01", "9.0"],
        ["1.1", "5.0"],
        ["1.10", "7.0"],
    ]


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.delete(-1).insert(99, d[-1] - pd.Timedelta(seconds=1)),
        lambda d: d - pd.to_timedelta((d.month < 3).astype(int), "h"),
        lambda d: d.insert(5, d[4] + pd.Timedelta(days=1)),
    ],
)
def test_a_few_odd_times_keep_the_calendar(run, change):
    dates = change(pd.date_range("2023-01-02 17:00", periods=100, freq="B"))
    pd.DataFrame({"date": dates, "v": np.sqrt(np.arange(len(dates)))}).to_csv("t.csv", index=False)
    result = run("forecast", "t.csv", "--horizon", 1)
    assert as_frame(result.out).date.tolist() == ["2023-05-22 17:00:00"]
    assert "Filled" not in result.err


def test_a_value_within_the_training_range_is_no_marker(run):
    x = np.linspace(-500, 500, 60)
    pd.DataFrame({"x": x, "y": 2 * x}).to_csv("t.csv", index=False)
    run("fit", "t.csv", "--target", "y", "-o", "m")
    pd.DataFrame({"x": [-200, *range(9), 99, 99, -9999]}).to_csv("new.csv", index=False)
    predicted = as_frame(run("predict", "m", "new.csv").out).y
    np.testing.assert_allclose(predicted, [-400, *range(0, 18, 2), 198, 198, 0], atol=1e-6)


def test_an_empty_row_among_future_inputs_is_named(run, tmp_path):
    past = "".join(f"{100 + 50 * (i % 3 == 0)},{int(i % 3 == 0)}\n" for i in range(40))
    (tmp_path / "t.csv").write_text(f"sales,promo\n{past},0\n,\n,1\n,0\n")
    arguments = "forecast t.csv --column sales --inputs promo --horizon 3"
    assert "Line 43, among the steps" in run(*arguments.split(), fails=True).err


def test_the_model_remembers_a_stated_date_format(run, rng):
    table = pd.DataFrame(
        {"when": pd.date_range("2010", periods=99, freq="MS"), "u": rng.random(99)}
    )
    table[:90].assign(y=table.u).to_csv("t.csv", index=False, date_format="%d/%m/%Y")
    run("fit", "t.csv", "--target", "y", *SMALL, "--date-format", "%d/%m/%Y", "-o", "m")
    table[:89:-1].to_csv("new.csv", index=False, date_format="%d/%m/%Y")
    expected = oe.load("m").predict(table[90:])[::-1]
    result = run("predict", "m", "new.csv")
    np.testing.assert_allclose(as_frame(result.out).y, expected)
    assert "from rest" not in result.err
