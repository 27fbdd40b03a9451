import io
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import orthoecho as oe
from orthoecho.tables import text_tables


def as_frame(text):
    return pd.read_csv(io.StringIO(text))


@pytest.fixture
def signal(tmp_path):
    X, y = oe.narma10(2000, random_state=0)
    frame = pd.DataFrame({"u": X[:, 0], "other": np.sin(np.arange(2000)), "=y": y})
    frame.to_csv(tmp_path / "train.csv", index=False)
    return frame


def test_a_reservoir_from_fit_to_predict(run, signal, monkeypatch):
    options = "--target", "=Y", "--model", "reservoir", "--set", "n_nodes=100", "--json"
    errors = json.loads(run("fit", "train.csv", *options, "-o", "m").out)["errors"]["=y"]
    assert errors["reservoir"]["nmse"] < 0.6
    expected = oe.ReservoirRegressor(oe.DelayReservoir(100), random_state=0)
    expected = expected.fit(signal[["u", "other"]], signal["=y"]).predict(signal[["u", "other"]])
    signal[["other", "u"]].rename(columns=str.upper).to_csv("new.csv", sep=";", index=False)
    monkeypatch.setattr(text_tables, "_PIECE_BYTES", 4096)
    predicted = as_frame(run("predict", "m", "new.csv").out)
    np.testing.assert_allclose(predicted["'=y"], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit absent.csv --target y", "absent.csv: No such file"),
        ("fit train.csv --target othr", "did you mean 'other'"),
        ("fit train.csv", "--target"),
        ("fit train.csv --target u -o train.csv", "overwrite an input"),
        ("fit train.csv --target u --model reservoir --set betta=1", "try beta"),
        ("predict train.csv train.csv", "not an orthoecho model"),
    ],
)
def test_errors_are_one_line(run, signal, arguments, message):
    result = run(*arguments.split(), fails=True)
    assert message in result.err
    assert (result.out, result.err.count("\n")) == ("", 1)


def test_demo_draws_its_figure(run, tmp_path):
    assert "NMSE" in run("demo").out
    assert (tmp_path / "orthoecho-demo.png").read_bytes().startswith(b"\x89PNG")


def test_a_polynomial_on_a_messy_table(run, rng, tmp_path):
    frame = pd.DataFrame(
        {"ID": range(200), "x": rng.random(200), "kind": rng.choice(["a", "b"], 200)}
    )
    frame["batch"], frame["leak"] = frame.ID // 20, rng.random(200)
    frame["y"] = truth = frame.x**2 + 3 * (frame.kind == "b")
    frame.loc[5, "y"] = None
    frame.to_csv(tmp_path / "t.csv", index=False)
    result = run(
        "fit", "t.csv", "--target", "y", "--ignore", "leak", "--group", "batch", "-o", "m", "--json"
    )
    figures = json.loads(result.out)
    assert "1 row(s) with no target, the first on line 7" in result.err
    assert figures["inputs"] == ["x", "kind=b"]
    assert figures["validation"] == "5 folds of whole groups"
    assert (
        figures["errors"]["y"]["polynomial"]["rmse"]
        < 1e-9
        < figures["errors"]["y"]["linear"]["rmse"]
    )
    np.testing.assert_allclose(as_frame(run("predict", "m", "t.csv").out).y, truth, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("yacht/yacht_hydrodynamics.data", "--target last"),
        ("airfoil/airfoil_self_noise.dat", "--target 6"),
        ("energy/ENB2012_data.xlsx", "--target y1 --target y2"),
        ("wine/winequality-red.csv", "--target quality"),
    ],
)
def test_public_tables_beat_the_linear_baseline(run, public, name, options):
    figures = json.loads(run("fit", public(name), *options.split(), "--json").out)
    for errors in figures["errors"].values():
        assert errors["polynomial"]["rmse"] < errors["linear"]["rmse"]


@pytest.mark.parametrize("model", ["polynomial", "reservoir"])
def test_labels_are_classified(run, model):
    X, y = oe.rings([1, 2, 3], 60, random_state=0)
    names = np.array(["=inner", "middle", "outer"], dtype=object)[y]
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "ring": names})
    frame.assign(ring=[names[0].upper(), *names[1:]]).to_csv("t.csv", index=False)
    assert "sensitivity" in run("fit", "t.csv", "--target", "ring", "--model", model, "-o", "m").out
    predicted = as_frame(run("predict", "m", "t.csv").out)
    assert predicted.ring.tolist() == [name.replace("=", "'=") for name in names]
    np.testing.assert_allclose(predicted.iloc[:, 1:].sum(axis=1), 1)
    frame.assign(ring=y).to_csv("t.csv", index=False)
    assert "errors" in json.loads(run("fit", "t.csv", "--target", "ring", "--json").out)
    assert (
        "confusion" in run("fit", "t.csv", "--target", "ring", "--task", "classify", "--json").out
    )


def test_markers_are_remembered_na_is_a_category_and_totals_are_no_row(run, tmp_path):
    rows = [f"{'EU' if i % 3 else 'NA'},{i},{i + 50 * (i % 3 == 0)}\n" for i in range(41)]
    (tmp_path / "t.csv").write_text("".join(["region,x,y\n", *rows, "Total,820,1520\n"]))
    (tmp_path / "new.csv").write_text("region,x\nNA,1\nEU,-200\n")
    run("fit", "t.csv", "--target", "y", "--missing", "-200", "-o", "m")
    np.testing.assert_allclose(as_frame(run("predict", "m", "new.csv").out).y, [51, 20])


def test_codes_are_categories_and_identifiers_are_kept(run, tmp_path):
    rooms, zones = {"1": 0, "2": 5, "3+": 2}, {"07": 30, "12": 0, "31": 10, "40": 70}
    rows = [f"{r},{z},{rooms[r] + zones[z]}\n" for r in rooms for z in zones] * 4
    (tmp_path / "t.csv").write_text("".join(["rooms,zone,y\n", *rows]))
    (tmp_path / "new.csv").write_text("id,rooms,zone\n007,2,7.0\n\n=A1,1,40\n")
    run("fit", "t.csv", "--target", "y", "--categorical", "zone", "-o", "m")
    lines = [line.split(",") for line in run("predict", "m", "new.csv", "--keep", "ID").out.split()]
    assert [line[0] for line in lines] == ["id", "007", "'=A1"]
    np.testing.assert_allclose([float(line[1]) for line in lines[1:]], [35, 70])


def test_predict_holds_only_a_piece_of_its_file(run, tmp_path, monkeypatch):
    rows = "".join(f"{i / 7},{i % 9},{i / 7 + i % 9}\n" for i in range(100))
    (tmp_path / "t.csv").write_text("a,b,y\n" + rows)
    (tmp_path / "long.csv").write_text("a,b,y\n" + 2000 * rows)
    run("fit", "t.csv", "--target", "y", "-o", "m")
    monkeypatch.setattr(text_tables, "_PIECE_BYTES", 2**16)
    tracemalloc.start()
    run("predict", "m", "long.csv", "-o", "out.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "long.csv").stat().st_size / 2
    assert len(pd.read_csv("out.csv")) == 200_000


def test_keeping_a_column_changes_no_prediction(run, tmp_path):
    levels = [(v, g) for v in ("1.50", "2.50", "3.00") for g in ("NA", "01", "1", "x", "y", "z")]
    rows = "".join(f"{v},{g},{i // 6 + 10 * (i % 6)}\n" for i, (v, g) in enumerate(levels))
    (tmp_path / "t.csv").write_text("v,g,y\n" + 3 * rows)
    run("fit", "t.csv", "--target", "y", "--categorical", "v", "-o", "m")
    output = run("predict", "m", "t.csv", "--keep", "v,g").out
    kept, given = (
        pd.read_csv(f, dtype={"v": str}, na_filter=False) for f in (io.StringIO(output), "t.csv")
    )
    pd.testing.assert_frame_equal(kept, given, check_dtype=False, atol=1e-9)


@pytest.mark.parametrize(("target", "cause"), [("day", "holds dates"), ("site", "one value")])
def test_a_target_that_cannot_be_fitted_is_named(run, target, cause):
    frame = pd.DataFrame({"day": pd.date_range("2020", periods=30), "site": "a", "x": range(30)})
    frame.to_csv("t.csv", index=False)
    error = run("fit", "t.csv", "--target", target, fails=True).err
    assert repr(target) in error
    assert cause in error
