import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from sklearn.base import clone

from orthoecho import DelayReservoir, memory_capacity
from orthoecho.stages.base import start
from tests.reservoir import naive


def soft_bump(z):
    return z * math.exp(-z * z)


INTEGRATORS = ["euler", "heun", "rk4", "exponential", "frozen"]
X = np.random.default_rng(0).normal(size=(30, 2))


def assert_matches_naive(reservoir, X=X):
    ours = reservoir.fit_transform(X)
    theirs = naive.states(reservoir, naive.masked(reservoir, X))
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)


@pytest.mark.parametrize("mode", ["continuous", "separated"])
@pytest.mark.parametrize("integrator", INTEGRATORS)
@pytest.mark.parametrize("node", ["ikeda", "mackey_glass", "tanh", soft_bump])
def test_states_match_a_naive_loop(node, integrator, mode):
    for n_nodes, offset, exponent in (23, 0, 1), (13, -10, 2.5), (1, 3, 7), (50, 1 / 3, 2):
        settings = {"node": node, "integrator": integrator, "mode": mode, "exponent": exponent}
        assert_matches_naive(
            DelayReservoir(
                n_nodes, delay_offset=offset, oversampling=3, phi=0.3, random_state=1, **settings
            )
        )


@given(
    n_nodes=st.integers(1, 70),
    oversampling=st.integers(1, 4),
    extra_steps=st.integers(0, 700),
    integrator=st.sampled_from(INTEGRATORS),
    delays=st.lists(st.integers(1, 9), max_size=3, unique=True),
)
def test_any_sizes_match_a_naive_loop(n_nodes, oversampling, extra_steps, integrator, delays):
    assert_matches_naive(
        DelayReservoir(
            n_nodes,
            delay_offset=1 - n_nodes + extra_steps / oversampling,
            oversampling=oversampling,
            integrator=integrator,
            input_delays=delays,
            random_state=0,
        )
    )


def test_classic_matches_a_naive_loop_on_one_input():
    assert_matches_naive(DelayReservoir.classic(random_state=0), X[:, :1])


def method_of_steps(reservoir, J):
    """Solve each interval with SciPy, reading the delayed value from its dense output."""
    f, lag = naive.node_function(reservoir), reservoir.n_nodes + reservoir.delay_offset
    pieces, ends = [lambda t: [reservoir.rest_]] * lag, [reservoir.rest_]
    for drive in (reservoir.gamma_ * J + reservoir.bias_).ravel():
        solution = solve_ivp(
            lambda t, x, past, drive: f(past(t)[0] + drive) - x,
            (0, reservoir.theta),
            ends[-1:],
            "DOP853",
            args=(pieces[-lag], drive),
            dense_output=True,
            rtol=1e-13,
            atol=1e-13,
        )
        pieces.append(solution.sol)
        ends.append(solution.y[0, -1])
    return np.reshape(ends[1:], J.shape)


@pytest.mark.parametrize(
    ("integrator", "order"), list(zip(INTEGRATORS, [1, 2, 4, 2, 1], strict=True))
)
def test_integrators_show_their_order(integrator, order):
    reservoir = DelayReservoir(5, integrator=integrator, mask="uniform", gamma=0.5, random_state=0)
    exact = method_of_steps(reservoir.fit(X[:8]), naive.masked(reservoir, X[:8]))
    coarse, fine = (
        np.abs(reservoir.set_params(oversampling=count).fit_transform(X[:8]) - exact).max()
        for count in (16, 32)
    )
    assert math.log2(coarse / fine) == pytest.approx(order, abs=0.1)


@pytest.mark.parametrize("offset", [0, 3])
@pytest.mark.parametrize("theta", [0.2, 1, 2.5, 8, 33, 200])
def test_the_default_step_solves_the_equation_at_any_theta(theta, offset):
    reservoir = DelayReservoir(7, theta=theta, delay_offset=offset, mask="uniform", random_state=0)
    states = reservoir.fit_transform(X[:12])
    exact = method_of_steps(reservoir, naive.masked(reservoir, X[:12]))
    assert np.std(states - exact) < 0.06 * exact.std()


def test_a_delay_of_one_clock_cycle_remembers_as_little_as_the_equation_does():
    reservoir = DelayReservoir(50, theta=33, delay_offset=0, random_state=0)
    fine = clone(reservoir).set_params(integrator="rk4", oversampling=66)
    ours, true = (memory_capacity(one, random_state=0).total for one in (reservoir, fine))
    assert ours == pytest.approx(true, rel=0.1)
    assert true < 9


@given(cuts=st.lists(st.integers(0, 30), max_size=4), offset=st.integers(-15, 40))
def test_a_noisy_run_does_not_depend_on_its_cuts(cuts, offset):
    hardware = {"input_noise": 0.1, "state_noise": 0.01, "input_bits": 6, "output_bits": 8}
    reservoir = DelayReservoir(
        21, delay_offset=offset, oversampling=2, input_delays=[2], random_state=0, **hardware
    )
    whole, pieces, state = reservoir.fit_transform(X), [], None
    for rows in np.split(X, sorted(cuts)):
        running = start(reservoir.stages_)
        running.restore(state or running.state)
        pieces.append(running.apply(rows))
        state = running.state
    np.testing.assert_array_equal(np.vstack(pieces), whole)


@pytest.mark.parametrize("kind", ["input_noise", "state_noise"])
def test_noise_has_its_stated_size_and_repeats_by_seed(kind):
    def noise(seed):
        # Without inertia or feedback, the state is f(γ · input noise) plus the state noise.
        settings = {"node": "tanh", "beta": 1, "gamma": 1, "theta": 50, "bias": 0, kind: 1e-3}
        reservoir = DelayReservoir(50, mode="separated", random_state=seed, **settings)
        return reservoir.fit_transform(np.zeros((400, 1)))

    assert noise(0).std() == pytest.approx(1e-3, rel=0.02)
    assert len(np.unique(noise(0))) > 0.999 * noise(0).size
    assert np.array_equal(noise(0), noise(0))
    assert not np.allclose(noise(0), noise(1))


def test_converters_round_to_their_levels():
    reservoir = DelayReservoir(9, input_bits=3, random_state=0).fit(X)
    levels = np.linspace(
        *(reservoir.line_.input_converter.low, reservoir.line_.input_converter.high), 8
    )
    J = levels[np.abs(naive.masked(reservoir, X)[..., None] - levels).argmin(axis=-1)]
    exact = reservoir.transform(X)
    np.testing.assert_allclose(exact, naive.states(reservoir, J), atol=1e-12)
    coarse = reservoir.set_params(output_bits=4).fit_transform(X)
    assert len(np.unique(coarse)) <= 16
    assert np.abs(coarse - exact).max() <= np.ptp(exact) / 30 + 1e-12


@pytest.mark.parametrize(("phi", "rest"), [(2, 0.40560388), (1.7, 0.54726387)])
def test_published_rest_values(phi, rest):
    assert DelayReservoir.classic(phi=phi).fit(X).rest_ == pytest.approx(rest, abs=1e-8)


def test_rests_on_the_flattest_fixed_point_even_if_unstable():
    assert DelayReservoir.classic(beta=1.0).fixed_points()[0].stable
    assert not DelayReservoir.classic(beta=1.03).fixed_points()[0].stable
    reservoir = DelayReservoir.classic(beta=6).fit(X)
    points = reservoir.fixed_points()
    assert len(points) > 1
    for value, slope, _ in points:
        assert 6 * math.sin(value + 2) ** 2 == pytest.approx(value)
        assert 6 * math.sin(2 * value + 4) == pytest.approx(slope)
    assert reservoir.rest_ == min(points, key=lambda point: abs(point.slope)).value


def test_masks_have_their_levels():
    def mask(kind):
        return DelayReservoir(127, mask=kind, mask_levels=4, random_state=0).fit(X).mask_

    assert set(mask("binary").ravel()) == {-1, 1}
    np.testing.assert_allclose(np.unique(mask("levels")), [-1, -1 / 3, 1 / 3, 1])
    assert len(np.unique(mask("uniform"))) == 254
    first, second = mask("mls")
    assert {first @ np.roll(first, shift) for shift in range(1, 127)} == {-1}
    assert first @ second == -1


@pytest.mark.parametrize("scale", [1e-9, 1e9, 1e-200, 1e200])
def test_units_and_constant_columns_do_not_matter(scale):
    reservoir = DelayReservoir(20, random_state=0)
    with_constant = np.column_stack([X, np.full(30, 0.1)])
    expected = reservoir.fit_transform(X)
    np.testing.assert_allclose(reservoir.fit_transform(scale * with_constant), expected, atol=1e-12)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
def test_other_number_types(dtype):
    whole, reservoir = np.round(X * 20 + 100), DelayReservoir(20, random_state=0)
    assert np.array_equal(*(reservoir.fit_transform(v) for v in (whole, whole.astype(dtype))))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"integrator": "euler", "theta": 2.5}, "unstable.*oversampling to at least 3"),
        ({"mask": np.ones((3, 20))}, r"shape \(3, 20\).*\(2, 20\)"),
        ({"mask": "sine"}, "mask must be one of"),
        ({"delay_offset": -20}, "at least -19"),
        ({"delay_offset": 0.5}, "whole number of steps"),
        ({"beta": np.nan}, "beta must be a finite number"),
        ({"n_nodes": 10**9}, "at most 100,000"),
        ({"mode": "separated", "input_delays": [1]}, "separated mode"),
        ({"node": lambda z: z + 1, "beta": 1}, "no fixed point"),
        ({"node": lambda z: str(z)}, "could not be compiled"),
    ],
)
def test_bad_settings_are_named_and_leave_the_fit(settings, message):
    reservoir = DelayReservoir(20, random_state=0)
    before = reservoir.fit_transform(X)
    with pytest.raises(ValueError, match=message):
        reservoir.set_params(**settings).fit(X + 1)
    np.testing.assert_array_equal(reservoir.transform(X), before)


def test_infinite_states_are_an_error():
    with pytest.raises(ValueError, match=r"infinite or NaN at row \d+: lower beta"):
        DelayReservoir(5, node=lambda z: z**3, gamma=50.0, random_state=0).fit_transform(X)
