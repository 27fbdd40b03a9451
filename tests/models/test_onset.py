"""The first rows after a start from rest."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import orthoecho as oe
from orthoecho.models import lazy_onset
from orthoecho.search.validation import Sample, quick_error
from orthoecho.stages import Onset
from orthoecho.stages.base import start
from orthoecho.store import ModelFileError, read
from tests.store.test_schema import members, write

X, y = oe.narma10(6000, random_state=0)
STARTS = range(3000, 5900, 19)


def model_of(reservoir=None, readout=None, **settings):
    reservoir = reservoir or oe.DelayReservoir(50)
    return oe.ReservoirRegressor(reservoir, readout, random_state=0, **settings)


def runs(count, n_rows, seed):
    """Recordings of a system that itself starts from rest."""
    return [*map(list, zip(*(oe.narma10(n_rows, seed + i) for i in range(count)), strict=True))]


def cuts(X, y, starts=STARTS, n_rows=40):
    return [X[i : i + n_rows] for i in starts], [y[i : i + n_rows] for i in starts]


def against_the_mean(model, inputs, targets, mean):
    """For each row since rest, the squared error over that of the mean."""
    predicted = np.array(model.predict(inputs, warmup=[[]] * len(inputs)))
    errors, baseline = predicted - targets, np.subtract(targets, mean)
    return np.square(errors).mean(axis=0) / np.square(baseline).mean(axis=0)


@pytest.fixture(scope="module")
def model():
    return model_of().fit(X[:3000], y[:3000])


@pytest.fixture
def fits(monkeypatch):
    """Grows by one for each onset that is fitted."""
    calls, fit = [], lazy_onset.fit_onset
    monkeypatch.setattr(lazy_onset, "fit_onset", lambda given: calls.append(1) or fit(given))
    return calls


@pytest.mark.parametrize("seed", range(5))
def test_the_stage_follows_its_equation_however_the_rows_are_cut(seed):
    rng = np.random.default_rng(seed)
    n_rows, width = rng.integers(1, 12, 2)
    levels, centres = rng.normal(size=(2, n_rows, width))
    gains = rng.uniform(-0.3, 1, (n_rows, width)).clip(0)
    limits, rows = np.sort(rng.normal(size=(width, 2))), rng.normal(size=(20, width))
    expected = rows.copy()
    expected[:n_rows] = np.clip(levels + gains * (rows[:n_rows] - centres), *limits.T)
    rows[:n_rows][gains == 0] = np.inf
    running = start((Onset(levels, gains, centres, limits),))
    found = [running.apply(part) for part in np.split(rows, np.sort(rng.integers(20, size=4)))]
    np.testing.assert_allclose(np.vstack(found), expected, atol=1e-14)


@pytest.mark.parametrize(
    "unfitted",
    [
        model_of(oe.DelayReservoir(200)),
        model_of(oe.DelayReservoir(100), oe.RidgeReadout(0), washout=0),
        model_of(oe.DelayReservoir.classic(), oe.RidgeReadout(0)),
        model_of(oe.DelayReservoir(50, state_noise=1e-3), washout=500),
        model_of(oe.EchoStateReservoir(50)),
        model_of(oe.ReservoirStack([oe.DelayReservoir(30), oe.EchoStateReservoir(30)])),
        model_of(degree=2, n_components=10),
        model_of(readout=oe.GLMReadout("gamma", "log")),
        model_of(readout=oe.RecursiveReadout()),
        model_of(readout=Ridge(1e-6)),
    ],
)
def test_no_row_is_worse_than_the_mean(unfitted):
    ratios = against_the_mean(unfitted.fit(X[:3000], y[:3000]), *cuts(X, y), y[:3000].mean())
    assert ratios.max() < 1.1 and ratios[:10].mean() < 0.9


def test_nor_is_one_of_the_laser(santafe):
    inputs, targets = santafe[:-1, None], santafe[1:]
    model = oe.ReservoirRegressor(random_state=0).fit(inputs[:3000], targets[:3000])
    ratios = against_the_mean(model, *cuts(inputs, targets), targets[:3000].mean())
    assert ratios.max() < 1.1 and ratios[:10].mean() < 0.7


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_link_that_overflows_leaves_the_mean():
    series = oe.mackey_glass(5000, random_state=1).ravel()
    inputs, targets = series[:-10, None], series[10:]
    model = model_of(readout=oe.GLMReadout("gamma", "log")).fit(inputs[:3000], targets[:3000])
    later = cuts(inputs, targets, range(3000, 4900, 13))
    assert against_the_mean(model, *later, targets[:3000].mean()).max() < 1.1
    assert np.abs(model.stages_[-1].centres).max() < 1e30  # Float can hold them.


def test_each_output_has_its_own_and_weightless_targets_count_for_nothing():
    targets = np.c_[y, 1000 - 50 * np.roll(X[:, 0], 2)]
    is_known = np.arange(3000) % 3 > 0
    model = model_of().fit(X[:3000], np.where(is_known[:, None], targets[:3000], 1e6), is_known)
    assert against_the_mean(model, *cuts(X, targets), targets[:3000].mean(axis=0)).max() < 1.1


def test_later_rows_and_those_after_training_are_the_readout_s(model):
    expected = model.readout_.predict(model.reservoir_.transform(X))
    n_rows = model.onset_.n_rows
    assert 0 < n_rows < model.washout_
    np.testing.assert_allclose(model.predict(X, warmup=[])[n_rows:], expected[n_rows:], atol=1e-8)
    np.testing.assert_allclose(model.predict(X[3000:]), expected[3000:], atol=1e-8)


@pytest.mark.parametrize(
    ("count", "n_rows", "share"), [(2, 800, 0.5), (10, 200, 0.1), (80, 30, 0.1)]
)
@pytest.mark.parametrize("washout", ["auto", 0])
def test_recordings_show_how_they_begin(count, n_rows, share, washout):
    inputs, targets = runs(count, n_rows, 0)
    model = model_of(washout=washout).fit(inputs, targets)
    ratios = against_the_mean(model, *runs(60, 30, 100), np.mean(targets))
    assert ratios[:9].max() < share and ratios.max() < 1.1


def test_the_order_of_the_recordings_changes_nothing():
    inputs, targets = runs(5, 200, 0)
    one, other = (
        model_of(readout=oe.RidgeReadout(1e-4)).fit(inputs[::step], targets[::step])
        for step in (1, -1)
    )
    np.testing.assert_allclose(one.predict(X, warmup=[]), other.predict(X, warmup=[]), atol=1e-7)


def test_beginnings_like_any_other_rows_or_unknown_ones_do_no_harm():
    inputs, targets = cuts(X, y, range(100, 2600, 500), 500)
    for known in targets, [np.r_[np.full(40, np.nan), part[40:]] for part in targets]:
        model = model_of(washout=40).fit(inputs, known)
        assert against_the_mean(model, *cuts(X, y), np.mean(targets)).max() < 1.1


@pytest.mark.parametrize("n_rows", [1, 2, 3, 5, 12])
def test_tiny_or_constant_recordings_give_finite_answers(n_rows):
    for targets in y[:n_rows], np.full(n_rows, 2.0):
        for data in (X[:n_rows], targets), ([X[:n_rows], X[:1]], [targets, targets[:1]]):
            model = model_of(readout=oe.RidgeReadout(1e-3)).fit(*data)
            assert np.isfinite(model.predict(X[:20], warmup=[])).all()


def test_warm_ups_streams_and_files_keep_their_place_in_it(model, tmp_path):
    expected, stream = model.predict(X[:40], warmup=[]), model.stream(X[:3])
    np.testing.assert_allclose(model.predict(X[3:40], warmup=X[:3]), expected[3:])
    np.testing.assert_allclose([stream.step(row) for row in X[3:6]], expected[3:6])
    with pytest.raises(ValueError, match="infinite"):
        stream.run([[0.1], [1e308]])
    oe.save(stream, tmp_path / "stream.npz")
    (restored := model.stream()).restore(stream.state)
    for other in oe.load(tmp_path / "stream.npz"), copy.deepcopy(stream), restored:
        np.testing.assert_allclose(other.run(X[6:40]), expected[6:])
    stream.restore(model.state_)
    np.testing.assert_array_equal(stream.run(X[:9]), model.predict(X[:9]))


@pytest.mark.parametrize("row", [-1, 1.5, "3"])
def test_a_file_with_a_false_place_is_refused(model, row, tmp_path):
    oe.save(model.stream([]), tmp_path / "stream.npz")
    header, arrays = members(tmp_path / "stream.npz")
    header["model"]["stream_state"]["onset_row"] = row
    with pytest.raises(ModelFileError, match="onset_row"):
        read(write(tmp_path / "changed.npz", header, arrays))


def test_a_stream_learns_only_after_it():
    model = model_of(readout=oe.RecursiveReadout()).fit(X[:300], y[:300])
    n_rows, rows, targets = model.onset_.n_rows, X[300:3000], y[300:3000]
    stream, late = model.stream([]), model.stream(rows[:n_rows])
    found = np.r_[stream.learn(rows[0], targets[0]), stream.learn(rows[1:], targets[1:])]
    np.testing.assert_allclose(found[:n_rows], model.predict(rows[:n_rows], warmup=[]))
    np.testing.assert_allclose(found[n_rows:], late.learn(rows[n_rows:], targets[n_rows:]))
    fitted_mean = y[model.washout_ : 300].mean()
    assert against_the_mean(stream.model, *cuts(X, y), fitted_mean).max() < 1.01


def test_it_is_fitted_once_and_only_for_a_start_from_rest(fits):
    model = model_of().fit(X[:1000], y[:1000])
    model.predict(X[:9]), model.predict(X[:9], warmup=X[:500]), model.stream().step(0.1)
    oe.tune(model_of(), X[:1000], y[:1000], trials=3, random_state=0)
    assert not fits
    before = pickle.dumps(model)
    first = model.predict(X[:9], warmup=[])
    assert len(fits) == 1 and pickle.dumps(model) == before
    np.testing.assert_array_equal(pickle.loads(before).predict(X[:9], warmup=[]), first)


def test_a_forecaster_fits_only_that_of_the_model_that_it_delivers(fits):
    oe.Forecaster(model_of(), random_state=0).fit(y[:600]).forecast(5)
    assert len(fits) == 1


def test_the_training_rows_are_neither_held_nor_needed_again():
    inputs, targets = oe.narma10(200_000, random_state=0)
    expected = model_of().fit(inputs, targets).predict(X[:9], warmup=[])
    tracemalloc.start()
    model = model_of().fit(inputs, targets)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    inputs[:], targets[:] = 0, 0
    assert held < inputs.nbytes / 5
    np.testing.assert_array_equal(model.predict(X[:9], warmup=[]), expected)


def test_tuning_scores_every_row_of_held_out_recordings():
    inputs, targets = runs(8, 100, 0)
    fitted = model_of().fit(inputs[:6], targets[:6])
    errors = np.array([fitted.predict(rows, warmup=[]) for rows in inputs[6:]]) - targets[6:]
    expected = np.square(errors).mean() / np.var(targets[6:])
    assert quick_error(model_of(), Sample(inputs, targets), 0) == pytest.approx(expected)


@pytest.mark.parametrize(("n_known", "share"), [(1, 2), (10, 0.2)])
def test_a_free_run_from_few_rows_stays_on_course(n_known, share):
    series = oe.mackey_glass(5000, random_state=0).ravel()
    forecaster = oe.Forecaster(model_of(oe.DelayReservoir(200)), trend=False, season=None)
    forecaster.fit(series[:3000])
    truths = np.array([series[i : i + 40] for i in range(3000, 4900, 47)])
    errors = [forecaster.simulate(40, truth[:n_known]) - truth for truth in truths]
    assert np.square(errors).mean() < share * series.var()
