from itertools import islice

import numpy as np
import pytest
from scipy.signal import lfilter

from orthoecho.core.records import from_fields, to_fields
from orthoecho.forecast.state_space import growth, subspace
from orthoecho.forecast.state_space.ladder import (
    LADDER,
    first_rung,
    fit_linear,
    grow,
    propose_order,
    refit,
)
from orthoecho.forecast.state_space.stretches import cut
from orthoecho.stages import Stage

DENOMINATOR = [1, -1.5, 0.7]


def recording(rng, n_rows=3000, noise=0.0, curve=lambda u: u, denominator=DENOMINATOR):
    """Rows [y, u] with offsets, which start in motion."""
    u = rng.normal(size=n_rows + 200)
    y = lfilter([0, 1, 0.5], denominator, curve(u))
    return np.c_[50 + y + noise * y.std() * rng.normal(size=len(y)), 3 + u][200:]


def climb(pieces, n_outputs, seed=0):
    if model := first_rung(pieces, n_outputs):
        yield model
        for rung in LADDER:
            yield (model := grow(model, pieces, rung, seed))


def polynomial_of(model):
    return np.poly(model.weights[model.n_outputs :, : model.order])


def error_of(model, rows, n_known=20):
    given, p = rows.copy(), model.n_outputs
    given[n_known:, :p] = np.nan
    return (
        np.sqrt(np.mean((model.compile().apply(given) - rows[:, :p])[20:] ** 2)) / rows[:, 0].std()
    )


def test_the_subspace_estimate_finds_the_poles(rng):
    (model,) = subspace.estimates([recording(rng)], 1, [2])
    np.testing.assert_allclose(polynomial_of(model), DENOMINATOR, atol=1e-5)


@pytest.mark.parametrize("n_pieces", [1, 200])
def test_noise_on_the_output_does_not_bias_the_fit(n_pieces, rng):
    pieces = [recording(rng, 8000 // n_pieces, noise=0.3) for _ in range(n_pieces)]
    assert propose_order(pieces, 1) == 2
    np.testing.assert_allclose(polynomial_of(fit_linear(pieces, 1, 2)), DENOMINATOR, atol=0.015)


@pytest.mark.parametrize("denominator", [[1, -1.9, 0.998], [1, -1.5, 0.5]])
def test_the_observer_starts_a_resonance_or_an_integrator(denominator, rng):
    rows = recording(rng, 4000, denominator=denominator)
    model = fit_linear([rows[:3000]], 1, 2)
    assert max(error_of(model, rows[3000:]), error_of(model, rows[3000:], 1000)) < 1e-3


def test_a_rung_finds_a_saturation_and_a_refit_keeps_it(rng):
    rows = recording(rng, noise=0.05, curve=lambda u: np.tanh(3 * u))
    clean = recording(rng, curve=lambda u: np.tanh(3 * u))
    linear, model = islice(climb([rows[:2000]], 1), 2)
    assert error_of(model, clean) < 0.05 < 0.3 < error_of(linear, clean)
    assert error_of(from_fields(Stage, to_fields(refit(model, [rows]))), clean) < 0.05


def test_a_cubic_spring_is_followed_past_the_training_range(rng):
    def duffing(size):
        u, y = size * rng.normal(size=2000), np.zeros(2000)
        for t in range(2, 2000):
            y[t] = 1.6 * y[t - 1] - 0.9 * y[t - 2] - 0.02 * y[t - 1] ** 3 + u[t - 1]
        return np.c_[y, u]

    *_, model = islice(climb([duffing(0.15)], 1), 3)
    assert error_of(model, duffing(0.25)) < 0.01


def test_several_outputs_and_inputs_give_the_same_models_each_time(rng):
    first, second = recording(rng, 600, 0.01), recording(rng, 600, 0.01, denominator=[1, -0.8])
    rows = np.c_[first[:, 0], first[:, 0] + 3 * second[:, 0], first[:, 1], second[:, 1]]
    one, other = (list(islice(climb([rows], 2, seed=3), 2))[-1] for _ in range(2))
    np.testing.assert_array_equal(one.weights, other.weights)
    assert error_of(one, rows) < 0.05


def test_growing_changes_no_prediction(rng):
    rows = recording(rng, 500, 0.1, np.tanh)
    *_, model = islice(climb([rows], 1), 2)
    stretches = cut([rows], 1, 500)
    grown = growth.with_terms(
        growth.with_states(model, 2, rng), stretches, growth.Addition(2, (1, 3), 1.5), rng
    )
    grown = growth.whitened(grown, stretches)
    assert grown.order == model.order + 2
    np.testing.assert_allclose(grown.compile().apply(rows), model.compile().apply(rows))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: [],
        lambda rows: [rows[:10]],
        lambda rows: list(rows[:, None]),
        lambda rows: [rows[:, :1]],
        lambda rows: [rows * [1, 0]],
        lambda rows: [rows * [0, 1]],
        lambda rows: [np.where(rows == rows.max(), np.nan, rows)],
    ],
)
def test_hopeless_rows_give_no_model(spoil, rng):
    pieces = spoil(recording(rng, 300))
    assert fit_linear(pieces, 1, 2) is None
    assert not list(climb(pieces, 1))


def test_idle_and_repeated_columns_and_stray_pieces_do_no_harm(rng):
    rows = recording(rng, 400, 0.01)
    rows = np.c_[rows, 2 * rows[:, 1], np.ones(400)] * 1e-9
    for model in islice(climb([rows[:0], rows, rows[:3]], 1), 2):
        assert error_of(model, rows) < 0.02
