import json
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import orthoecho as oe
from orthoecho.search.training import course
from tests.export.test_c_source import in_c
from tests.search.test_tangents import softsign

X, y = oe.narma10(3000, random_state=3)
KNOWN, NEW = (X[:2000], y[:2000]), (X[2000:], y[2000:])


def small(n_nodes=30, **settings):
    return oe.ReservoirRegressor(oe.DelayReservoir(n_nodes, **settings), random_state=0)


def error(model):
    return 1 - model.score(*NEW)


def test_fifty_trained_nodes_beat_four_hundred_drawn_ones():
    model = small(50)
    trained = oe.train_mask(model, *KNOWN)
    assert error(trained) < min(0.03, 0.6 * error(small(400).fit(*KNOWN)))
    assert error(oe.train_mask(model, *KNOWN, ["beta", "theta"])) < 0.6 * error(trained)
    assert (model.reservoir.mask, hasattr(model, "readout_")) == ("graded", False)
    assert (trained.reservoir_.beta, trained.reservoir_.theta) == (0.85, 1)


def test_it_is_an_ordinary_model(tmp_path):
    trained = oe.train_mask(small(input_delays=[9]), *KNOWN, ["beta", "phi", "theta"], steps=15)
    expected = trained.predict(NEW[0])
    assert oe.nmse(NEW[1], expected) < 0.05
    oe.save(trained, tmp_path / "model")
    loaded = oe.load(tmp_path / "model")
    for same in loaded, clone(loaded).fit(*KNOWN):
        np.testing.assert_array_equal(same.predict(NEW[0]), expected)
    np.testing.assert_allclose([*map(loaded.stream().step, NEW[0])], expected, atol=1e-9)
    ours = in_c(
        loaded,
        tmp_path,
        "model_step(&state, x, y);",
        "model_state state; model_resume(&state);",
        rows=NEW[0],
    )
    np.testing.assert_allclose(ours[0].ravel(), expected, atol=1e-8)


def test_a_twin_keeps_its_timing_and_drives_its_set_up():
    setup = oe.Setup(response_time=1e-6, delay=11e-6, mask_period=10e-6, n_nodes=20)
    twin = setup.twin()
    model = oe.ReservoirRegressor(twin, random_state=0)
    trained = oe.train_mask(model, *KNOWN, drive_limit=0.4, steps=20)
    assert error(trained) < 0.5 * error(model.fit(*KNOWN))
    for name in "theta", "delay_offset", "oversampling", "beta":
        assert getattr(trained.reservoir_, name) == getattr(twin, name)
    assert 0.39 < np.abs(setup.drive(trained.reservoir_, KNOWN[0], 2e6)).max() <= 0.4 + 1e-12


@pytest.mark.parametrize("levels", [2, 3, 6])
def test_levels(levels):
    trained = oe.train_mask(small(), *KNOWN, levels=levels, drive_limit=1, steps=30)
    mask = trained.reservoir_.mask_
    assert np.isclose(mask[..., None], np.linspace(-1, 1, levels)).any(axis=2).all()
    assert len(np.unique(mask)) <= levels
    assert np.abs(trained.reservoir_.drive_values(KNOWN[0])).max() <= 1 + 1e-12
    assert error(trained) < 0.4 * error(small().fit(*KNOWN))


@pytest.mark.parametrize("hardware", [{"state_noise": 0.01}, {"input_bits": 5, "output_bits": 6}])
def test_training_allows_for_the_hardware(hardware):
    aware, blind = (oe.train_mask(small(**own), *KNOWN, steps=30) for own in (hardware, {}))
    blind.set_params(**{f"reservoir__{name}": value for name, value in hardware.items()})
    assert error(aware) < 0.8 * error(blind.fit(*KNOWN))


def test_a_high_gain_node_recovers_from_larger_inputs():
    trained = oe.train_mask(small(), *KNOWN, "beta")
    assert trained.reservoir_.beta > 1
    burst = NEW[0].copy()
    burst[:400] = 0.25 + 1.3 * (burst[:400] - 0.25)
    predicted = trained.predict(burst)
    assert np.abs(predicted).max() < 2
    np.testing.assert_allclose(predicted[700:], trained.predict(NEW[0])[700:], atol=1e-4)
    assert oe.nmse(NEW[1][:200], trained.predict(NEW[0][:200], warmup=[])) < 0.5


@pytest.mark.parametrize("seed", [5, 6, 7])
def test_a_high_gain_node_finds_its_way_from_any_start(seed):
    model = small(20).set_params(random_state=seed)
    trained = oe.train_mask(model, *oe.narma10(1500, random_state=seed), ["beta", "phi", "theta"])
    for start in range(0, 2400, 200):
        rows, truth = X[start : start + 600], y[start + 200 : start + 600]
        assert oe.nmse(truth, trained.predict(rows, warmup=[])[200:]) < 0.3
    assert error(clone(trained).fit(*KNOWN)) < 0.2


def test_noise_alone_teaches_nothing(rng):
    noise, n_warned = rng.normal(size=(4, 600)), 0
    for own in noise:
        with warnings.catch_warnings(record=True, action="always") as caught:
            trained = oe.train_mask(small(), X[:600], own, steps=20)
        n_warned += any("not trained" in str(one.message) for one in caught)
        assert np.square(trained.predict(X[600:])).mean() < 0.1
    assert n_warned >= 2


def test_recordings_outputs_weights_frames_and_a_node_of_ones_own(rng):
    def recording(n_rows):
        u = rng.uniform(-1, 1, (n_rows, 2))
        return pd.DataFrame(u, columns=["a", "b"]), np.c_[
            u[:, 0] * np.roll(u[:, 1], 2), u[:, 1] ** 2
        ]

    inputs, targets = map(list, zip(*map(recording, [300, 200, 400, 300]), strict=True))
    weights = [rng.random(len(one)) > 0.2 for one in targets]
    for own, is_known in zip(targets, weights, strict=True):
        own[~is_known], own[:2] = 1e6, np.nan
    model, (new, truth) = small(16, node=softsign), recording(500)
    trained = oe.train_mask(model, inputs, targets, sample_weight=weights, steps=30)
    errors = [
        oe.nmse(truth[9:], one.predict(new)[9:])
        for one in (trained, model.fit(inputs, targets, weights))
    ]
    assert errors[0] < min(0.05, 0.2 * errors[1])


def test_rows_with_labels_and_more_parameters_than_a_step_takes(rng, monkeypatch):
    monkeypatch.setattr(course, "_MOST_FREE", 60)
    rows = rng.normal(size=(3000, 12))
    labels = np.where(rows[:, 0] * rows[:, 1] > 0, "same", "differ")
    model = oe.ReservoirClassifier(oe.DelayReservoir(16, mask="uniform"), random_state=0)
    trained = oe.train_mask(model, rows[:2000], labels[:2000], random_state=0)
    assert model.fit(rows[:2000], labels[:2000]).score(rows[2000:], labels[2000:]) < 0.7
    assert trained.score(rows[2000:], labels[2000:]) > 0.85


def test_sequences_with_labels(rng):
    labels = rng.integers(3, size=500)
    sequences = [rng.normal(size=(rng.integers(20, 40), 6)) for _ in labels]
    for own, label in zip(sequences, labels, strict=True):
        own[:, label] *= 2
    model = oe.ReservoirClassifier(oe.DelayReservoir(8, mask="uniform"), random_state=0)
    trained = oe.train_mask(model, sequences[:300], labels[:300], random_state=0, steps=20)
    drawn = model.fit(sequences[:300], labels[:300])
    scores = [one.score(sequences[300:], labels[300:]) for one in (trained, drawn)]
    assert scores[0] > max(0.8, scores[1] + 0.1)


def test_memory_does_not_hold_the_states():
    rows, targets = oe.narma10(60_000, random_state=0)
    oe.train_mask(small(100), *KNOWN, steps=2)
    tracemalloc.start()
    oe.train_mask(small(100), rows, targets, steps=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.7 * 60_000 * 100 * 8


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (oe.DelayReservoir(), {}, "give a ReservoirRegressor"),
        (oe.ReservoirRegressor(oe.EchoStateReservoir()), {}, "no mask"),
        (small(), {"also": ["gamma"]}, "also"),
        (small(), {"levels": 1}, "levels"),
        (small(), {"drive_limit": 0}, "drive_limit"),
        (small(), {"n_rows": 12}, "more data"),
    ],
)
def test_what_cannot_be_trained_is_named(model, options, message):
    rows = slice(options.pop("n_rows", 100))
    with pytest.raises(ValueError, match=message):
        oe.train_mask(model, X[rows], y[rows], **options)


def test_the_command_trains_in_each_fold_and_saves_the_trained_model(run):
    pd.DataFrame({"u": KNOWN[0][:, 0], "y": KNOWN[1]}).to_csv("t.csv", index=False)
    command = "fit", "t.csv", "--target", "y", "--folds", "2", "--train-mask"
    figures = json.loads(
        run(*command, "--model", "reservoir", "--also", "beta", "-o", "m", "--json").out
    )
    model = oe.load("m")
    np.testing.assert_array_equal(figures["trained"]["mask"], model.reservoir_.mask_)
    delivered = oe.nmse(NEW[1], model.predict(pd.DataFrame({"u": NEW[0][:, 0]})))
    assert delivered < 0.03
    assert delivered / 3 < figures["errors"]["y"]["reservoir"]["nmse"] < 0.05
    assert "Trained the mask and the bias" in run("show", "m").out
    assert "add --model reservoir" in run(*command, fails=True).err
    assert "add --train-mask" in run(*command[:-1], "--levels", "2", fails=True).err
