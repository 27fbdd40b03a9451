import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import orthoecho as oe


def test_santafe(run, public):
    path = public("santafe/santafe_laser.txt")
    result = json.loads(run("forecast", path, "--horizon", 100, "--json").out)
    errors = result["one_step_nmse"]
    assert errors["model"] < 0.01 < errors["linear"] < errors["naive"]
    assert len(result["forecast"]["c1"]) == 100
    assert np.ptp(result["forecast"]["c1"]) > 20


def test_dates_gaps_trend_and_season(run, rng, tmp_path):
    dates = pd.date_range("2010-01-31", periods=132, freq="ME")
    truth = np.exp(0.01 * np.arange(132) + 0.2 * np.sin(np.arange(132) * np.pi / 6))
    frame = pd.DataFrame({"month": dates, "$sales$": truth * rng.normal(1, 0.01, 132)})[:120]
    frame.drop(40)[::-1].to_csv("t.csv", index=False, date_format="%d/%m/%Y")
    result = run("forecast", "t.csv", "--horizon", 12, "--plot", "f.png")
    assert "Filled 1 missing time step(s), first 2013-05-31" in result.err
    rows = pd.read_csv(io.StringIO(result.out), parse_dates=["month"])
    assert rows.month.tolist() == dates[120:].tolist()
    np.testing.assert_allclose(rows["$sales$"], truth[120:], rtol=0.03)
    assert (tmp_path / "f.png").exists()


def test_outside_inputs_come_from_closing_rows(run, rng):
    u = rng.normal(size=305)
    y = lfilter([0.5], [1, -0.8], u)
    pd.DataFrame({"t": np.arange(305) / 10, "u": u, "y": np.r_[y[:300], [np.nan] * 5]}).to_csv(
        "t.csv", index=False
    )
    arguments = "forecast", "t.csv", "--inputs", "u", "--model", "polynomial", "--horizon"
    assert "known for 5 of the 6" in run(*arguments, 6, fails=True).err
    result = run(*arguments, 5)
    assert "y[t] = 0.8*y[t-1] + 0.5*u[t]" in result.err
    rows = pd.read_csv(io.StringIO(result.out))
    np.testing.assert_allclose(rows[["t", "y"]].T, [np.arange(300, 305) / 10, y[300:]])


def test_tuning_from_the_command_line(run):
    X, y = oe.narma10(900, random_state=0)
    pd.DataFrame({"u": X[:, 0], "y": y}).to_csv("t.csv", index=False)
    options = "t.csv", "--model", "reservoir", "--set", "n_nodes=20", "--tune", "--trials", 4
    assert "did not see" in run("fit", *options, "--target", "y").out
    assert "naive" in run("forecast", *options, "--column", "y", "--horizon", 3).err


@pytest.mark.parametrize(
    ("frequency", "spelling", "following"),
    [
        ("D", "%Y%m%d", "2020-03-01"),
        ("MS", "%Y%m", "2025-01-01"),
        ("BME", "%Y-%m-%d", "2025-01-31"),
    ],
)
def test_packed_and_wandering_dates(run, frequency, spelling, following):
    dates = pd.date_range("2020-01-01", periods=60, freq=frequency).strftime(spelling)
    pd.DataFrame({"date": dates, "v": np.arange(60.0)}).to_csv("t.csv", index=False)
    date, value, *_ = run("forecast", "t.csv", "--horizon", 1).out.splitlines()[1].split(",")
    assert (date, float(value)) == (following, pytest.approx(60))


def test_ten_years_are_enough_and_codes_are_no_time(run):
    codes = [f"{i}{'A' * (i == 4)}" for i in range(10)]
    frame = pd.DataFrame({"ID": codes, "year": range(2010, 2020), "y": range(100, 150, 5)})
    frame.to_csv("t.csv", index=False)
    rows = pd.read_csv(io.StringIO(run("forecast", "t.csv", "--column", "y", "--horizon", 2).out))
    assert rows.year.tolist() == [2020, 2021]
    np.testing.assert_allclose(rows.y, [150, 155], rtol=0.03)
