"""Every kernel at awkward sizes, against a plain reference.

These are small enough to run with compilation off, which checks their bounds: make test-uncompiled.
"""

import math

import numpy as np
import pytest
from numpy.polynomial.legendre import legvander

import orthoecho as oe
from orthoecho.search import batches
from tests.forecast.state_space.test_sensitivities import assert_jacobian_matches_differences
from tests.forecast.test_search import assert_free_run_matches_differences
from tests.reservoir import naive
from tests.search.test_tangents import assert_matches_differences, objective_of
from tests.stages import test_state_space as state_space
from tests.store import kinds
from tests.store.test_kinds import RELEASED, assert_answers

X, y = kinds.X[:37], kinds.y[:37]


@pytest.mark.parametrize("mode", ["continuous", "separated"])
@pytest.mark.parametrize(
    "settings",
    [
        {"n_nodes": 1},
        {"n_nodes": 17, "delay_offset": -12.5, "oversampling": 2, "integrator": "rk4"},
        {"n_nodes": 8, "delay_offset": 30, "node": "tanh", "integrator": "heun"},
        {"n_nodes": 23, "node": "mackey_glass", "exponent": 2.5},
        {"n_nodes": 9, "node": math.atan},
    ],
)
def test_the_delay_line(settings, mode):
    reservoir = oe.DelayReservoir(mode=mode, random_state=0, **settings)
    states = reservoir.fit_transform(X)
    np.testing.assert_allclose(
        states, naive.states(reservoir, naive.masked(reservoir, X)), atol=1e-12
    )


def test_the_echo_state_network():
    network = oe.EchoStateReservoir(61, leak_rate=0.7, random_state=0).fit(X)
    W, x = network.recurrent_weights_, np.zeros(61)
    assert np.abs(np.linalg.eigvals(W)).max() == pytest.approx(0.9, rel=1e-4)
    for row, state in zip((X - X.mean(axis=0)) / X.std(axis=0), network.transform(X), strict=True):
        x += 0.7 * (np.tanh(W @ x + row @ network.input_weights_ + network.bias_) - x)
        np.testing.assert_allclose(state, x, atol=1e-12)


@pytest.mark.parametrize("n_rows", [1, 8, 37, 71])
def test_polynomials(n_rows):
    x = np.linspace(-1, 1, 71)[:, None]
    values = oe.PolynomialBasis("legendre", 5).fit(x).transform(x[:n_rows])
    expected = legvander(x[:n_rows, 0], 5) * np.sqrt(2 * np.arange(6) + 1)
    np.testing.assert_allclose(values, expected, atol=1e-12)
    built = oe.PolynomialBasis("data", 5).fit_transform(x)
    np.testing.assert_allclose(built.T @ built / 71, np.eye(6), atol=1e-12)


@pytest.mark.parametrize(
    ("alpha", "n_targets", "settings"),
    [
        ("auto", 1, {"n_nodes": 4}),
        (1e-6, 1, {"n_nodes": 5, "theta": 2, "state_noise": 0.01, "output_bits": 6}),
        (0, 1, {"n_nodes": 3, "integrator": "heun", "input_noise": 0.01}),
        (1e-6, 3, {"n_nodes": 1, "delay_offset": 0, "input_bits": 4}),
    ],
)
def test_a_sweep_s_lanes(alpha, n_targets, settings, monkeypatch):
    monkeypatch.delattr(batches, "_run_point")
    X, y = oe.narma10(101, random_state=0)
    y = y[:, None] ** np.arange(1, n_targets + 1)
    reservoir = oe.DelayReservoir(random_state=0, **settings)
    model = oe.ReservoirRegressor(reservoir, oe.RidgeReadout(alpha))
    table = oe.sweep(model, {"beta": [0.5, 0.85, 1.1]}, X, y, train_share=90 / 101, store=None)
    assert table.nmse[1] == pytest.approx(
        oe.nmse(y[90:], model.fit(X[:90], y[:90]).predict(X[90:]))
    )


def test_the_generators():
    u, out = oe.narma10(30, random_state=0)
    following = (
        0.3 * out[-2] + 0.05 * out[-2] * out[-11:-1].sum() + 1.5 * u[-10, 0] * u[-1, 0] + 0.1
    )
    assert out[-1] == pytest.approx(following)
    x = oe.mackey_glass(60, discard=20, random_state=0)
    rates = 0.2 * x[:-17] / (1 + x[:-17] ** 10) - 0.1 * x[17:]
    np.testing.assert_allclose(np.gradient(x)[17:-1], rates[:-1], atol=2e-3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "name",
    [
        "Hardware",
        "NestedStack",
        "ReservoirRegressor",
        "Stream",
        "Forecaster",
        "Smoother",
        "Equation",
    ],
)
def test_noise_joins_learning_and_closed_loops(name):
    assert_answers(RELEASED / f"2/{name}.npz", rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    "settings", [{"integrator": "heun", "delay_offset": -4}, {"mode": "separated"}, {}]
)
def test_the_derivatives_of_a_line(settings, rng):
    assert_matches_differences(objective_of(rng, edges=np.array([0, 5, 12]), **settings))


def test_the_derivatives_of_a_free_run(rng):
    assert_free_run_matches_differences(oe.RidgeReadout(0), rng)


@pytest.mark.parametrize("shape", state_space.SHAPES)
def test_a_state_space_model_and_its_derivatives(shape, rng):
    model, rows = state_space.example(rng, *shape, n_rows=7)
    np.testing.assert_allclose(model.compile().apply(rows), state_space.naive(model, rows))
    assert_jacobian_matches_differences(model, [rows, rows[:3]], rng)
