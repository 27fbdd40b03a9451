"""The fast path of a sweep, against single fits."""

import numpy as np
import pytest
from sklearn.base import clone

import orthoecho as oe
from orthoecho.search import batches
from orthoecho.search.lanes import readouts, states
from orthoecho.solvers.summaries import fold_length

# The washouts run from 15 to 140 rows, which puts the rest on both sides of 8 folds of 128.
X, y = oe.narma10(1500, random_state=0)
N_TRAIN = 1125
GRID = {"gamma": [0.1, 0.4, 0.9], "beta": [0.2, 0.7, 0.93, -0.5, 1.3]}
HARDWARE = {"input_noise": 0.02, "state_noise": 1e-3, "input_bits": 5, "output_bits": 7}


def regressor(alpha="auto", validation="stretches", washout="auto", **settings):
    reservoir = oe.DelayReservoir(**({"n_nodes": 19} | settings))
    readout = oe.RidgeReadout(alpha, validation=validation)
    return oe.ReservoirRegressor(reservoir, readout, washout=washout, random_state=0)


def single_fits(model, table, X=X, y=y, weights=None):
    for beta, gamma in zip(table.beta, table.gamma, strict=True):
        one = clone(model).set_params(reservoir__beta=beta, reservoir__gamma=gamma)
        n_train = round(0.75 * len(X))
        yield one.fit(X[:n_train], y[:n_train], weights)


def assert_as_single_fits(model, grid=GRID, X=X, y=y, rel=1e-6):
    table, n_train = oe.sweep(model, grid, X, y, store=None), round(0.75 * len(X))
    fits = single_fits(model, table, X, y)
    expected = [oe.nmse(y[n_train:], one.predict(X[n_train:])) for one in fits]
    assert table.nmse.tolist() == pytest.approx(expected, rel=rel)


@pytest.fixture
def lanes_only(monkeypatch):
    monkeypatch.delattr(batches, "_run_point")


@pytest.mark.parametrize(
    "model",
    [
        oe.ReservoirRegressor(oe.DelayReservoir(20), random_state=0),
        regressor(validation="forward"),
        regressor(washout=0, n_nodes=1),
        regressor(washout=900, theta=2.5, node="tanh", input_delays=[1, 4]),
        regressor(node="mackey_glass", integrator="heun", theta=0.5, delay_offset=-7),
        regressor(mode="separated", state_noise=1e-3),
        regressor(1e-4, integrator="frozen"),
        regressor(1e-13),
        regressor(0),
        *(regressor(**{name: value}) for name, value in HARDWARE.items()),
        regressor(1e-3, theta=2.5, mask="binary", **HARDWARE),
        regressor(0, integrator="rk4", **HARDWARE),
    ],
)
def test_lanes_score_as_single_fits(model, lanes_only):
    assert_as_single_fits(model, rel=1e-4)


@pytest.mark.parametrize("validation", ["stretches", "forward"])
def test_lanes_choose_the_penalty_of_a_single_fit(validation, lanes_only, monkeypatch):
    chosen, best = [], readouts.Readouts._best_penalties

    def noting(*arguments):
        chosen.extend(alphas := best(*arguments))
        return alphas

    monkeypatch.setattr(readouts.Readouts, "_best_penalties", noting)
    model = regressor(validation=validation, state_noise=1e-4)
    # Whole folds have no weight.
    weights = np.where(abs(np.arange(1500) - 500) < 300, 0, np.resize([1, 2.5, 0.3], 1500))
    options = {"sample_weight": weights, "train_share": 1 - 375 / np.count_nonzero(weights)}
    table = oe.sweep(model, GRID, X, y, store=None, **options)
    for one in single_fits(model, table, weights=weights[:N_TRAIN]):
        assert np.isclose(chosen, one.readout_.alpha_, rtol=1e-9, atol=0).any()


def test_rows_pass_in_several_blocks(lanes_only):
    X, y = oe.narma10(3000, random_state=1)
    grid = {"beta": [0.5, 0.95, 1.2], "gamma": [0.3]}
    assert_as_single_fits(regressor(n_nodes=70, **HARDWARE), grid, X, y)


def test_several_targets_with_a_given_penalty(lanes_only):
    assert_as_single_fits(regressor(1e-5), y=np.c_[y, 1e3 + X[:, 0], y**2])


@pytest.mark.parametrize("alpha", ["auto", 1e-6, 0])
def test_odd_cases_score_as_single_fits(alpha):
    # With no input and no penalty, a fit is one to the rounding of the states.
    grid = {"beta": [0.0, 0.6], "gamma": [1e-7, 0.5] + [0.0] * (alpha != 0)}
    assert_as_single_fits(regressor(alpha), grid, rel=2e-3)
    assert_as_single_fits(regressor(alpha, output_bits=1), grid, rel=2e-3)
    assert_as_single_fits(regressor(alpha, n_nodes=5), GRID, X[:60], y[:60])
    assert_as_single_fits(regressor(alpha), GRID, X, np.r_[np.full(N_TRAIN, 0.3), y[N_TRAIN:]])


@pytest.mark.parametrize("bits", [1, 2, 8])
@pytest.mark.parametrize("washout", [0, 20])
def test_states_that_a_converter_holds_constant_get_no_weight(bits, washout):
    grid = {"beta": [0.6, 0.95, 1.6], "gamma": [0.01, 0.5]}
    for n_nodes, n_rows in (2, 300), (30, 90), (30, 1500):
        model = regressor(0, washout=washout, n_nodes=n_nodes, node="tanh", output_bits=bits)
        # The held-out inputs are larger, and move those states.
        scale = np.where(np.arange(n_rows) < 0.75 * n_rows, 1, 30)[:, None]
        assert_as_single_fits(model, grid, scale * X[:n_rows], y[:n_rows])


def test_a_point_that_diverges_fails_alone():
    model = regressor(node=lambda z: z + z**3, phi=0.0)
    table = oe.sweep(model, {"beta": [0.05, 5.0, 0.1]}, X, y, store=None)
    assert table.failure.isna().tolist() == [True, False, True]
    assert "infinite" in table.failure[1]


def test_a_score_does_not_depend_on_the_other_points():
    few = oe.sweep(regressor(), {"gamma": [0.4], "beta": [0.7, 0.71, 0.72]}, X, y, store=None)
    assert oe.sweep(regressor(), GRID, X, y, store=None).nmse[6] == few.nmse[0]


def test_an_ordinary_penalty_takes_neither_qr_nor_the_reservoir_s_kernel(lanes_only, monkeypatch):
    monkeypatch.delattr(readouts, "add_to_triangle")
    monkeypatch.delattr(states, "_interleave")
    oe.sweep(regressor(1e-7, **HARDWARE), {"beta": [0.2, 0.5, 0.9]}, X, y, store=None)


@pytest.mark.parametrize("settings", [{}, HARDWARE, {"integrator": "euler", "mask": "binary"}])
@pytest.mark.parametrize("is_bare", [True, False])
def test_memory_capacity(settings, is_bare, lanes_only):
    reservoir = oe.DelayReservoir(11, **settings)
    model = reservoir if is_bare else oe.ReservoirRegressor(reservoir)
    grid = {"beta": [0.0, 0.5, 0.9, 1.3], "phi": ["auto", 0.2]}
    table = oe.sweep(model, grid, task="memory", random_state=3, store=None)
    expected = [
        oe.memory_capacity(clone(reservoir).set_params(beta=beta, phi=phi, random_state=3)).total
        for beta, phi in zip(table.beta, table.phi, strict=True)
    ]
    assert table.memory_capacity.tolist() == pytest.approx(expected, rel=1e-6)


def test_a_fold_is_the_least_power_of_two_that_suffices():
    lengths = [fold_length(n_rows) for n_rows in (0, 1, 8, 9, 1024, 1025)]
    assert lengths == [1, 1, 1, 2, 128, 256]
