"""Sweeps over several recordings, and over weighted rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor

import orthoecho as oe
from orthoecho.search.tasks import Prediction

X, y = oe.narma10(1000, random_state=0)
MODEL = oe.ReservoirRegressor(oe.DelayReservoir.classic(n_nodes=21), oe.RidgeReadout(1e-4))
BETAS = [0.0, 0.3, 0.9, 1.2]
# Every fifth target is missing, and the others differ in weight.
WEIGHTS = np.resize([1, 0, 3, 0.5, 1], 1000)
GAPPY = np.where(WEIGHTS > 0, y, 1e6)


def scores(X, y, model=MODEL, **options):
    table = oe.sweep(model, {"beta": BETAS}, X, y, **({"store": None} | options))
    assert table.failure.isna().all(), table.failure
    return table.nmse.tolist()


def singles(model=MODEL):
    return [clone(model).set_params(reservoir__beta=beta, random_state=0) for beta in BETAS]


def parts(values):
    return np.split(values, [400, 500, 720, 900])


@pytest.fixture
def lanes_only(monkeypatch):
    monkeypatch.delattr(Prediction, "score")


@pytest.mark.parametrize("alpha", [0, 1e-4, "auto"])
def test_weighted_rows_score_as_in_a_single_fit(alpha, request):
    if alpha != "auto":
        request.getfixturevalue("lanes_only")
    model = clone(MODEL).set_params(readout__alpha=alpha)
    expected = [
        1 - one.fit(X[:750], y[:750], WEIGHTS[:750]).score(X[750:], y[750:], WEIGHTS[750:])
        for one in singles(model)
    ]
    assert scores(X, GAPPY, model, sample_weight=WEIGHTS) == pytest.approx(expected, rel=1e-4)


def test_a_list_of_one_recording_is_that_recording(lanes_only):
    for recording in X, X[:, 0], pd.DataFrame(X):
        assert scores([recording], [y]) == scores(X, y)
    weighted = scores(X, GAPPY, sample_weight=WEIGHTS > 0)
    assert scores([X], [y], sample_weight=[WEIGHTS > 0]) == weighted


@pytest.mark.parametrize("form", [np.asarray, np.ravel, lambda X: pd.DataFrame(X, columns=["u"])])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_whole_recordings_are_held_out_and_run_from_rest(form, is_weighted):
    weights, targets = (WEIGHTS, GAPPY) if is_weighted else (np.ones(1000), y)
    expected = []
    for one in singles():
        one.fit(parts(X)[:3], parts(y)[:3], parts(weights)[:3])
        predicted = np.concatenate([one.predict(rows, warmup=[]) for rows in parts(X)[3:]])
        expected.append(1 - r2_score(y[720:], predicted, sample_weight=weights[720:]))
    given = parts(weights) if is_weighted else None
    found = scores([*map(form, parts(X))], parts(targets), sample_weight=given)
    assert found == pytest.approx(expected)


def test_targets_missing_at_the_end_leave_something_to_score():
    weights = np.arange(1000) < 500
    assert scores(X, y, sample_weight=weights) == pytest.approx(scores(X[:500], y[:500]))
    found = scores(parts(X), parts(y), sample_weight=parts(weights))
    assert found == pytest.approx(scores(parts(X)[:2], parts(y)[:2]))


def test_lanes_do_not_score_a_fit_to_no_rows():
    weights = (np.arange(1000) < 3) | (np.arange(1000) == 999) | (np.arange(1000) == 998)
    model = clone(MODEL).set_params(washout=50)
    options = {"sample_weight": weights, "train_share": 0.6, "store": None}
    assert "after the washout" in oe.sweep(model, {"beta": BETAS}, X, y, **options).failure[0]


def test_the_store_tells_weights_and_boundaries_apart(tmp_path):
    for inputs, targets, weights in [
        (X, y, None),
        (X, y, WEIGHTS),
        (X, y, WEIGHTS**2),
        (parts(X), parts(y), None),
        (parts(X), parts(y), parts(WEIGHTS)),
        (np.split(X, 5), np.split(y, 5), None),
    ]:
        stored = scores(inputs, targets, sample_weight=weights, store=tmp_path / "s")
        assert stored == scores(inputs, targets, sample_weight=weights)


def test_a_classifier_neither_learns_nor_scores_a_weightless_label():
    points, labels = oe.rings([1, 2], 200, random_state=0)
    is_known = np.arange(len(labels)) % 2 == 0
    labels = np.where(is_known, labels, labels[::-1])
    options = {"sample_weight": is_known, "store": None}
    table = oe.sweep(oe.PolynomialClassifier(), {"degree": [2]}, points, labels, **options)
    assert table.accuracy[0] > 0.95


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": parts(y)[:2]}, "5 recordings, so y must"),
        ({"y": parts(y)[::-1]}, r"400 rows but y\[0\] has 100"),
        ({"y": [*parts(y)[:4], np.ones((100, 2))]}, "recordings of y differ"),
        ({"X": [*parts(X)[:4], np.ones((100, 2))]}, "recordings of X differ"),
        ({"X": [*parts(X)[:4], np.full((100, 1), np.nan)]}, "Recording 4 of X contains NaN"),
        ({"sample_weight": WEIGHTS}, "so sample_weight must be a list"),
        ({"sample_weight": parts(-WEIGHTS)}, "negative"),
        ({"sample_weight": [1, 0, 0, 0, 0]}, "needs two recordings"),
        ({"X": X, "y": y, "sample_weight": 0}, "needs two rows"),
        ({"X": None, "y": None, "sample_weight": WEIGHTS, "task": "narma10"}, "Give either"),
        ({"model": oe.PolynomialRegressor()}, "takes one recording"),
        ({"model": KNeighborsRegressor(), "sample_weight": 1}, "takes no sample_weight"),
    ],
)
def test_bad_data_is_refused_before_any_point(changes, message):
    with pytest.raises(ValueError, match=message):
        oe.sweep(**({"model": MODEL, "X": parts(X), "y": parts(y)} | changes), grid={}, store=None)
