import pickle

import numpy as np
import pytest

import orthoecho as oe
from orthoecho.forecast.runs import LimitWarning
from tests.forecast.systems import KINDS, NEW, U, example, fitted, forecaster, with_categories

each_kind = pytest.mark.parametrize("kind", KINDS)


def in_pieces(stream, X, count):
    rows = [None] * count if X is None else X
    first = [stream.step(x) for x in rows[:5]]
    empty, middle = (stream.run(n if X is None else X[5 : 5 + n]) for n in (0, 20))
    return np.concatenate([first, empty, middle, [stream.step(x) for x in rows[25:]]])


@each_kind
def test_it_equals_the_forecast_however_it_is_cut(kind):
    model, X, _ = example(kind, 60)
    np.testing.assert_allclose(in_pieces(model.stream(), X, 60), model.forecast(60, X), atol=1e-10)


@each_kind
@pytest.mark.parametrize("n_known", [0, 1, 2, 9])
def test_it_equals_the_simulation(kind, n_known):
    model, X, y = example(kind, 60)
    expected = model.simulate(60 if X is None else X, y[:n_known])[n_known:]
    early, later = (None, None) if X is None else np.split(X, [n_known])
    observing = model.stream([])
    for row in range(n_known):
        observing.step(None if X is None else X[row], y[row])
    for stream in model.stream(y[:n_known], early), observing:
        np.testing.assert_allclose(in_pieces(stream, later, 60 - n_known), expected, atol=1e-10)


@each_kind
def test_what_is_measured_is_fed_back_after_the_prediction(kind):
    model, X, y = example(kind, 30)
    expected = y + model.backtest(y, X)[:, 0].reshape(y.shape)
    np.testing.assert_allclose(model.stream().run(30 if X is None else X, y), expected, atol=1e-10)
    stream = model.stream()
    steps = [stream.step(None if X is None else X[row], y[row]) for row in range(30)]
    np.testing.assert_allclose(steps, expected, atol=1e-10)


@each_kind
def test_it_is_saved_pickled_and_restored(kind, tmp_path):
    model, X, y = example(kind, 30)
    stream, X = model.stream(y[:2], None if X is None else X[:2]), 30 if X is None else X
    oe.save(stream, tmp_path / "stream")
    state, copies = stream.state, [pickle.loads(pickle.dumps(stream)), oe.load(tmp_path / "stream")]
    expected = stream.run(X)
    stream.restore(state)
    for one in stream, *copies:
        np.testing.assert_array_equal(one.run(X), expected)


@pytest.mark.parametrize("kind", ["linear", "reservoir", "average"])
@pytest.mark.parametrize(
    ("x", "y"),
    [(None, None), (1.0, None), ([1, np.nan], None), ([1, 2], np.inf), ([1, 2], [1, 2]), ("a", 1)],
)
def test_a_refused_row_leaves_the_state(kind, x, y):
    stream = forecaster(kind).stream()
    stream.step(NEW[0])
    before = stream.state
    with pytest.raises(ValueError, match=r"\w"):
        stream.step(x, y)
    np.testing.assert_equal(stream.state, before)


def test_a_run_that_overflows_leaves_the_state():
    stream = forecaster("linear").stream()
    before = stream.state
    with pytest.raises(ValueError, match="became infinite"):
        stream.run(np.full((30, 2), 1e308))
    np.testing.assert_equal(stream.state, before)


def test_a_limit_is_told_once_and_counted():
    stream = forecaster("reservoir").stream()
    stream.step([0, 0])
    with pytest.warns(LimitWarning) as caught:
        [stream.step([9, 0]) for _ in range(4)]
    assert (len(caught), stream.n_held, caught[0].filename) == (1, 4, __file__)


def test_only_a_forecast_has_a_floor():
    model = fitted(oe.RidgeReadout(0.0), U[:, 0], lags=0, input_lags=0, floor=-0.5)
    stream = model.stream()
    with pytest.warns(UserWarning, match="floor"):
        assert [stream.step([-1, 0]) for _ in range(2)] == [-0.5, -0.5]
    assert model.stream([]).step([-1, 0]) == pytest.approx(-1)


def test_rows_with_names_and_categories():
    model, frame = with_categories()
    stream, rows = model.stream(), frame[:4]
    given = rows.iloc[0], dict(rows.iloc[1, ::-1]), [*rows.itertuples()][2], [*rows.iloc[3]]
    np.testing.assert_allclose([*map(stream.step, given)], model.forecast(4, rows))
    with pytest.raises(ValueError, match="lacks 'valve'"):
        stream.step({"u": 1})
    with pytest.raises(ValueError, match="X_init"):
        model.stream([1, 2], rows)
