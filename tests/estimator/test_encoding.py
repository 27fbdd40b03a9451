import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

import orthoecho as oe

pytestmark = pytest.mark.filterwarnings("ignore:Filled")
SITES = {"north": 0.0, "south": 3.0, "west": -1.0}


def shop(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({
        "x": rng.uniform(-1, 1, n_rows),
        "site": rng.choice(list(SITES), n_rows),
        "zone": pd.Categorical(rng.choice([7, 12, 40], n_rows)),
        "is_new": rng.random(n_rows) < 0.5,
    })  # fmt: skip
    y = table.x * (1 + (table.zone == 12)) + table.site.map(SITES) + table.is_new
    return table, y.to_numpy()


X, y = shop()
GAPPY = X.assign(x=X.x.mask(np.arange(300) % 11 == 3))
SMALL = oe.DelayReservoir(12, random_state=0)


def by_hand(table, in_time_order):
    x = table.x.ffill() if in_time_order else table.x.fillna(table.x.median())
    levels = [table.site == site for site in SITES] + [table.zone == zone for zone in (12, 40, 7)]
    return np.column_stack([x, *levels, table.is_new]).astype(float)


@pytest.mark.parametrize(
    ("model", "in_time_order"),
    [
        (oe.PolynomialRegressor(), False),
        (oe.PolynomialClassifier(), False),
        (oe.ReservoirRegressor(SMALL, degree=2), True),
        (oe.ReservoirClassifier(SMALL), False),
        (oe.RidgeReadout(), False),
        (oe.OrthogonalLeastSquares(3), False),
        (oe.GLMReadout(alpha=1.0), False),
        (oe.RecursiveReadout(), False),
        (oe.ClassifierReadout(), False),
        (oe.PolynomialBasis(degree=2), False),
        (SMALL, True),
    ],
)
def test_a_table_gives_what_its_encoding_by_hand_does(model, in_time_order, tmp_path):
    target, matrix = y > 1 if is_classifier(model) else y, by_hand(GAPPY, in_time_order)
    with pytest.warns(UserWarning, match="Filled 27 missing cell.* of 'x', the first on row 3"):
        whole = clone(model).fit(GAPPY, target)
    assert whole.feature_names_in_.tolist() == list(X) and whole.stages_[0].kind == "encode"
    oe.save(whole, tmp_path / "model")
    shuffled = GAPPY[list(X)[::-1]].assign(other="ignored")
    for name in ("predict", "predict_proba", "transform"):
        if hasattr(model, name):
            expected = getattr(clone(model).fit(matrix, target), name)(matrix)
            for copy in whole, oe.load(tmp_path / "model"), pickle.loads(pickle.dumps(whole)):
                np.testing.assert_allclose(getattr(copy, name)(shuffled), expected, atol=1e-6)


def test_a_polynomial_speaks_of_the_user_s_columns():
    model = oe.PolynomialRegressor(bounds=[(-2, 2)] * 4).fit(X, y)
    np.testing.assert_allclose(X.eval(model.formula()), y, atol=1e-9)
    np.testing.assert_allclose(model.predict(X.to_numpy()), y, atol=1e-9)
    slopes = model.gradient(X)
    np.testing.assert_allclose(slopes[:, 0], 1 + (X.zone == 12), atol=1e-9)
    assert np.isnan(slopes[:, 1:3]).all()

    indices, share = model.sobol(["data", "uniform", "data", "data"]), (X.zone == 12).mean()
    alone = [X.x.var(ddof=0) * (1 + share) ** 2, np.var([*SITES.values()])]
    alone += [X.x.mean() ** 2 * share * (1 - share), X.is_new.var(ddof=0)]
    together = X.x.var(ddof=0) * share * (1 - share)
    assert indices.names == list(X)
    np.testing.assert_allclose(indices.first, alone / (sum(alone) + together), atol=1e-8)
    np.testing.assert_allclose(
        indices.total - indices.first, np.array([1, 0, 1, 0]) * together / (sum(alone) + together),
        atol=1e-8,
    )  # fmt: skip


def test_text_in_a_formula_stays_text():
    table = pd.DataFrame({"a b": ["it's", '") + boom("', None] * 20})
    model = oe.PolynomialRegressor(degree=1, n_terms="all").fit(table, target := [1.0, 5, 2] * 20)
    np.testing.assert_allclose(table.eval(model.formula()), target)


def test_what_is_left_out_merged_or_new_is_reported():
    table = X.assign(day=pd.date_range("2020", periods=300), name=[f"n{i}" for i in range(300)])
    table.loc[0, "site"] = table.site[0].upper()
    with pytest.warns(UserWarning) as caught:
        model = oe.PolynomialRegressor().fit(table, y)
    text = " ".join(str(warning.message) for warning in caught)
    assert all(part in text for part in ("'day': it holds dates", "dtype 'category'", "case"))
    assert model.sobol().total[4:].tolist() == [0, 0]
    with pytest.warns(UserWarning, match="'site'.*empty or new"):
        blend = model.predict(X[:1].assign(site="east"))
    assert blend == pytest.approx(y[0] - SITES[X.site[0]] + X.site.map(SITES).mean())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (X.drop(columns="site"), "lacks the model's column.*'site'"),
        (X.assign(x=["oops", *X.x[1:]]), "'x' has 'oops' on row 0"),
        (X.assign(x=pd.Timestamp("2020")), "not a number"),
        (np.zeros((3, 8)), "takes rows of 4 features"),
        (X[:0], "no rows"),
    ],
)
def test_rows_that_do_not_fit_are_named(table, message):
    with pytest.raises(ValueError, match=message):
        oe.RidgeReadout().fit(X, y).predict(table)


def test_names_that_differ_in_case_stay_apart(rng):
    table = pd.DataFrame(rng.normal(size=(30, 2)), columns=["t", "T"])
    model = oe.RidgeReadout(0).fit(table, table.t - 2 * table["T"])
    np.testing.assert_allclose(model.predict(table[["T", "t"]]), table.t - 2 * table["T"])
    with pytest.raises(ValueError, match=r"lacks the model's column.*'T'"):
        model.predict(table[["t"]])


def test_a_stream_fills_gaps_however_it_is_cut(tmp_path):
    model = oe.ReservoirRegressor(SMALL).fit(GAPPY, y)
    stream = model.stream()
    outputs = [*stream.run(GAPPY[:3]), stream.step(GAPPY.iloc[3]), *stream.run(GAPPY[4:13])]
    outputs.append(stream.step(GAPPY.iloc[13].tolist()))
    oe.save(stream, tmp_path / "stream")
    outputs.append(oe.load(tmp_path / "stream").step(GAPPY.iloc[14].to_dict()))
    np.testing.assert_allclose(outputs, model.predict(GAPPY[:15]), atol=1e-12)


def test_recordings_share_their_categories():
    parts = [X[X.site != "west"], X[X.site == "west"]]
    model = oe.ReservoirRegressor(SMALL).fit(parts, [y[part.index] for part in parts])
    assert model.stages_[0].columns[1].levels == tuple(SITES)


@pytest.mark.parametrize("kind", ["polynomial", "reservoir"])
@pytest.mark.parametrize("has_header", [True, False])
def test_the_command_s_model_predicts_its_own_table_in_python(run, kind, has_header):
    table = GAPPY.assign(x=GAPPY.x.fillna(-200), site=X.site.replace("west", "None"), y=y)
    table.to_csv("t.csv", header=has_header, index=False)
    options = "--target", "5", "--categorical", "3", "--missing", "-200", "--model", kind
    figures = json.loads(run("fit", "t.csv", *options, "-o", "m", "--json").out)
    written = pd.read_csv(io.StringIO(run("predict", "m", "t.csv").out)).iloc[:, 0]
    model, own = oe.load("m"), pd.read_csv("t.csv", header=0 if has_header else None)
    np.testing.assert_allclose(model.predict(own), written, atol=1e-9)
    if kind == "polynomial":
        assert set(figures["importance"]) == set(
            list(X) if has_header else ["c1", "c2", "c3", "c4"]
        )


def test_python_and_the_command_fit_the_same_model(run):
    GAPPY.assign(y=y).to_csv("t.csv", index=False)
    run("fit", "t.csv", "--target", "y", "--categorical", "zone", "-o", "m")
    ours = oe.PolynomialRegressor().fit(GAPPY, y)
    np.testing.assert_allclose(oe.load("m").predict(GAPPY), ours.predict(GAPPY), atol=1e-9)


def test_tuning_and_sweeps_take_tables():
    model = oe.ReservoirRegressor(SMALL, oe.RidgeReadout(1e-6))
    assert oe.tune(model, GAPPY, y, trials=3).feature_names_in_.tolist() == list(X)
    ours, theirs = (
        oe.sweep(model, {"beta": [0.5]}, rows, y, store=None)
        for rows in (GAPPY, by_hand(GAPPY, True))
    )
    pd.testing.assert_frame_equal(ours, theirs)
    bounded = oe.PolynomialRegressor(bounds=[(-2, 2)] * 4)
    assert oe.tune(bounded, X, y, trials=2).tuning_["error"] < 1e-12
    assert oe.sweep(bounded, {"degree": [2]}, X, y, store=None).nmse[0] < 1e-12


def test_a_first_gap_takes_the_last_training_value(run):
    GAPPY.assign(y=y)[:102].to_csv("t.csv", index=False)
    GAPPY[102:110].to_csv("new.csv", index=False)
    run("fit", "t.csv", "--target", "y", "--model", "reservoir", "--set", "n_nodes=9", "-o", "m")
    written = pd.read_csv(io.StringIO(run("predict", "m", "new.csv").out)).y
    model, filled = oe.load("m"), GAPPY.ffill()[102:110]
    assert np.isnan(GAPPY.x[102])
    for found in written, model.predict(GAPPY[102:110]):
        np.testing.assert_allclose(found, model.predict(filled), atol=1e-9)


def test_a_step_is_matched_by_name_in_any_form():
    model, turned = oe.ReservoirRegressor(SMALL).fit(X, y), X[list(X)[::-1]]
    for row in turned[:1], next(turned.itertuples()), turned.iloc[0]:
        assert model.stream().step(row) == pytest.approx(model.predict(X[:1])[0])


def test_odd_names_never_cross_the_columns(rng):
    values = rng.normal(size=(30, 3))
    mixed = pd.DataFrame(values, columns=["a", "b", 0])
    model = oe.RidgeReadout(0).fit(mixed, values @ [1, 2, 3])
    np.testing.assert_allclose(model.predict(mixed[["b", 0, "a"]]), values @ [1, 2, 3])
    model.fit(mixed.set_axis(["c3", "c2", "c1"], axis=1), values @ [1, 2, 3])
    with pytest.warns(UserWarning, match="taken as c3, c2, c1"):
        np.testing.assert_allclose(model.predict(pd.DataFrame(values)), values @ [1, 2, 3])


def test_declared_levels_stay_apart():
    table = pd.DataFrame({"unit": pd.Categorical(["mW", "MW", "NA", None] * 5)})
    model = oe.RidgeReadout(0).fit(table, target := [1.0, 2, 3, 4] * 5)
    np.testing.assert_allclose(model.predict(table), target)


@pytest.mark.parametrize("kind", [oe.RidgeReadout, oe.RecursiveReadout])
def test_learning_in_batches_keeps_levels_that_come_later(kind):
    table = X[["x", "zone"]].sort_values("zone")
    target = table.x + table.zone.astype(float)
    model = kind(1e-6).partial_fit(table[:50], target[:50]).partial_fit(table[50:], target[50:])
    np.testing.assert_allclose(model.predict(table), target, atol=1e-4)


def test_a_grouped_model_and_an_odd_header_predict_their_table(run, rng):
    table = pd.DataFrame(rng.normal(size=(90, 4)).round(3)).assign(run=[*"abc"] * 30)
    table.to_csv("t.csv", header=["a", "a", "", "y", "run"], index=False)
    options = "--model", "reservoir", "--group", "run", "--set", "n_nodes=9", "--folds", "0"
    run("fit", "t.csv", "--target", "y", *options, "-o", "m")
    written = pd.read_csv(io.StringIO(run("predict", "m", "t.csv").out)).y
    model, own = oe.load("m"), pd.read_csv("t.csv")
    np.testing.assert_allclose(model.predict(own), written, atol=1e-9)
    np.testing.assert_allclose(model.predict(own[1::3], warmup=[]), written[1::3], atol=1e-9)


def test_a_forecaster_encodes_its_outside_inputs(tmp_path):
    inputs = X[["x", "site"]].set_axis(pd.date_range("2020", periods=300))
    series = (inputs.x + inputs.site.map(SITES)).rename("y")
    model = oe.Forecaster(oe.RidgeReadout(0), 1, 0, trend=False, season=None)
    oe.save(model.fit(series[:280], inputs), tmp_path / "model")
    model = oe.load(tmp_path / "model")
    np.testing.assert_allclose(model.forecast(20, inputs), series[280:], atol=1e-9)
    assert np.abs(model.backtest(series[280:], inputs[280:])).max() < 1e-9
    np.testing.assert_allclose(model.simulate(inputs, series[:1]), series, atol=1e-9)
    with pytest.raises(ValueError, match="'x' has no value on row 1"):
        model.forecast(3, inputs[280:].assign(x=[0, np.nan, *[0] * 18]))


@pytest.mark.parametrize("cell", [[1, 2], {"depth": 1}, np.ones(2)])
def test_a_column_of_several_values_a_cell_is_refused_by_name(cell):
    table = pd.DataFrame({"x": np.arange(50.0), "readings": [cell] * 50})
    with pytest.raises(ValueError, match="'readings' has cells that hold several values"):
        oe.PolynomialRegressor().fit(table, table["x"])
