import io
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import orthoecho as oe
from orthoecho import plots
from tests.forecast.systems import forecaster

LINEAR = "--model", "linear", "--set", "lags=1", "--set", "input_lags=1"


def experiment(rng, name, n_rows, noise=0.0):
    u = rng.uniform(-1, 1, n_rows)
    y = lfilter([0, 1], [1, -0.8], u, zi=[rng.normal()])[0] + rng.normal(0, noise, n_rows)
    return pd.DataFrame({"run": name, "time": np.arange(n_rows) / 10, "u": u, "y": y})


def table_of(result):
    return pd.read_csv(io.StringIO(result.out))


@pytest.fixture
def new(run, rng):
    """New experiments on the system that is saved as m."""
    pd.concat([experiment(rng, name, 90) for name in "ab"]).to_csv("t.csv", index=False)
    result = run("identify", "t.csv", "--target", "y", "--group", "run", "-o", "m", *LINEAR)
    assert re.search(r"y\[t] = .*0.8\*y\[t-1] .*\+ 1\*u\[t-1]", result.out)
    return pd.concat([experiment(rng, name, 40) for name in "dc"], ignore_index=True)


def predicted(run, frame, *options, **keywords):
    frame.to_csv("new.csv", index=False)
    return run("predict", "m", "new.csv", *options, **keywords)


def test_the_printed_errors_describe_the_saved_model(run, rng, tmp_path):
    frame = experiment(rng, "a", 300).drop(columns="run")
    frame.assign(y=9 + 5 * np.tanh(frame.y) + rng.normal(0, 0.1, 300)).to_csv("t.csv", index=False)
    options = "--model", "polynomial", "--set", "lags=1", "--set", "input_lags=1", "--plot", "p.png"
    found = json.loads(run("identify", "t.csv", "--target", "y", "-o", "m", "--json", *options).out)
    model, linear, mean = (own["held_out"] for own in found["free_run"].values())
    assert model["rmse"] < linear["rmse"] < mean["rmse"]
    assert model["rows"] == linear["rows"] == mean["rows"]
    assert mean["nrmse"] == pytest.approx(1, abs=0.15)
    assert model["nrmse"] == oe.load("m").backtest_score_
    printed = re.search(r"RMSE ([\d.]+)", run("predict", "m", "t.csv").err)[1]
    assert float(printed) == pytest.approx(found["free_run"]["model"]["training_rmse"]["y"], 1e-3)
    assert found["inputs"] == ["u"]
    assert (tmp_path / "p.png").exists()


def test_each_group_runs_from_its_own_start_in_the_table_s_order(new, run):
    mixed = new.sort_values("time", kind="stable")
    np.testing.assert_allclose(table_of(predicted(run, mixed)).y, mixed.y, atol=1e-8)
    own = new[:40]
    np.testing.assert_allclose(oe.load("m").simulate(own.u, own.y[:1]), own.y, atol=1e-8)


def test_later_measurements_never_enter_the_run(new, run):
    result = predicted(run, new.assign(y=new.y + (new.time > 0.35)))
    np.testing.assert_allclose(table_of(result).y, new.y, atol=1e-8)
    assert "first 4 measured row(s)" in result.err
    assert "over 72 row(s): RMSE 1," in result.err
    result = predicted(run, new.assign(y=new.y.where(new.time < 0.75)))
    np.testing.assert_allclose(table_of(result).y, new.y, atol=1e-8)
    assert "RMSE" not in result.err


def test_without_the_target_it_starts_from_rest(new, run):
    result = predicted(run, new.drop(columns="y"))
    assert "2 run(s) from rest" in result.err
    assert table_of(result).y.iloc[-1] == pytest.approx(new.y.iloc[-1], abs=1e-3)
    assert predicted(run, new, "--from-rest").out == result.out


def test_other_time_steps_are_told(new, run):
    assert "model's steps of 0.1" in predicted(run, new.assign(time=2 * new.time)).err
    assert "uneven at 1 row(s)" in predicted(run, new.drop(20)).err


def test_show_gives_the_equation_and_the_candidates(new, run):
    text = run("show", "m").out
    assert all(
        part in text for part in ("2 experiments", "a linear model", "y[t] = ", "candidate(s)")
    )
    assert run("show", "m", "--formula").out.startswith("y[t] = ")


def test_several_targets_categories_and_gaps(run, rng):
    frame = experiment(rng, "a", 200, 0.01).drop(columns="run")
    frame["valve"] = rng.choice(["open", "shut"], 200)
    frame["z"] = frame.u + (frame.valve == "open")
    frame.loc[50, "u"] = frame.loc[199, ["y", "z"]] = np.nan
    frame.assign(site="north", gain=2).to_csv("t.csv", index=False)
    result = run("identify", "t.csv", "--target", "y,z", "-o", "m", "--plot", "p.png", *LINEAR)
    assert all(part in result.err for part in ("Filled 1", "Skipped the last 1", "first of the 2"))
    assert result.err.count("it never changes") == 2
    assert oe.nmse(frame.z[100:199], table_of(run("predict", "m", "t.csv")).z[100:199]) < 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ignore", "u"], "no input but its time"),
        (["--inputs", "y"], "both a target and an input"),
        (["--set", "horizon=5"], "whole simulations"),
    ],
)
def test_what_is_no_system_is_refused(options, message, run, rng):
    experiment(rng, "a", 50).drop(columns="run").to_csv("t.csv", index=False)
    assert message in run("identify", "t.csv", "--target", "y", *options, fails=True).err


def test_dates_only_order_the_rows(run, rng):
    frame = experiment(rng, "a", 120).drop(columns="run")
    frame = frame.assign(time=pd.date_range("2024-01-01", periods=120, freq="h"))[::-1]
    frame.to_csv("t.csv", index=False)
    assert "held-out blocks" in run("identify", "t.csv", "--target", "y", "-o", "m", *LINEAR).out
    np.testing.assert_allclose(table_of(run("predict", "m", "t.csv")).y, frame.y, atol=1e-8)


def test_a_saved_series_is_continued(run, rng):
    days = pd.date_range("2024-01-01", periods=65, name="day")
    sales = pd.Series(50 + 5 * (days.day_of_week > 4) + rng.normal(size=65), days, name="sales")
    sales[:60].to_csv("t.csv")
    forecast = table_of(
        run("forecast", "t.csv", "--horizon", 5, "--model", "linear", "--save", "m")
    )
    later = sales[60:].reset_index()
    result = predicted(run, later[::-1])
    np.testing.assert_allclose(table_of(result).sales[::-1], forecast.sales)
    assert "over 5 row(s)" in result.err
    np.testing.assert_allclose(table_of(predicted(run, later[["day"]])).sales, forecast.sales)
    assert "goes on at 2024-03-01" in run("predict", "m", "t.csv", fails=True).err
    assert "naive" in run("show", "m").out


def test_several_series_are_not_saved(new, run):
    options = "--column", "y", "--group", "run", "--horizon", 2, "--save", "other"
    assert "has 2 series" in run("forecast", "t.csv", *options, fails=True).err


def test_a_forecaster_from_python_is_simulated(run, rng):
    oe.save(model := forecaster("average"), "m")
    frame = pd.DataFrame(rng.uniform(-1, 1, (30, 2)), columns=["u0", "u1"])
    np.testing.assert_allclose(table_of(predicted(run, frame)).y, model.simulate(frame, []))


def test_predict_show_and_export_need_no_scikit_learn(new):
    lines = ["predict", "m", "t.csv"], ["show", "m"], ["export", "m", "-o", "m.c"]
    program = f"""
import sys, orthoecho.cli as cli
assert not any(map(cli.main, {lines}))
assert "sklearn" not in sys.modules"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


def test_a_residual_s_correlation_peaks_at_the_missing_lag(rng):
    u = rng.normal(size=2000)
    axes = plots.residual_correlation(np.roll(u, 3), u, axes=plots.new_figure()[1][0])
    tips = np.array(axes.collections[0].get_segments())[:, 1]
    np.testing.assert_allclose(tips[tips[:, 1].argmax()], [3, 1], atol=0.01)
