import json

import numpy as np
import pytest
from scipy.special import lambertw

import orthoecho as oe


def delay_line(u, lags):
    return np.column_stack([np.roll(u, lag) for lag in lags])


def test_a_delay_line_has_its_length_and_noise_has_nothing(rng):
    u = rng.exponential(size=8000)
    assert oe.memory_capacity(delay_line(u, range(1, 13)), u).total == pytest.approx(12, abs=0.02)
    noise = rng.normal(size=(8000, 30))
    assert oe.memory_capacity(noise, u).total == oe.processing_capacity(noise, u).total == 0


@pytest.mark.parametrize("draw", ["uniform", "normal", "exponential"])
def test_planted_functions_are_found_for_any_distribution(draw, rng):
    u = getattr(rng, draw)(size=20_000)
    a, b = delay_line(u - u.mean(), [0, 4]).T
    result = oe.processing_capacity(np.c_[a, b, a * b, b**2, b**3], u, max_lag=8)
    assert result.by_degree[:3].tolist() == pytest.approx([2, 2, 1], abs=0.05)
    assert result.terms.set_index("term").capacity["P1(u[t]) P1(u[t-4])"] > 0.97


@pytest.mark.parametrize("n_rows", [1500, 20_000])
def test_total_capacity_never_exceeds_the_rank(n_rows):
    result = oe.processing_capacity(oe.DelayReservoir(20), n_rows=n_rows, random_state=0)
    assert 14 < result.total <= result.rank == 20


def test_ranks_of_a_delay_line():
    for kind, rank_of, expected in (
        ("kernel", oe.kernel_rank, 8),
        ("generalisation", oe.generalisation_rank, 5),
    ):
        assert rank_of(delay_line(oe.rank_inputs(kind, 40, 20, 0), range(8))[19::20]) == expected
    reservoir = oe.DelayReservoir(40, random_state=0)
    assert oe.generalisation_rank(reservoir) < oe.kernel_rank(reservoir) <= 40


def test_a_ring_of_fifty_nodes_remembers_forty_inputs():
    ring = oe.DelayReservoir(
        50, beta=0.9, gamma=0.001, theta=20, delay_offset=1, bias=0, mask="uniform"
    )
    assert oe.memory_capacity(ring, random_state=0).total >= 40


def test_the_lyapunov_exponent_of_a_stable_rest_solves_its_characteristic_equation():
    reservoir = oe.DelayReservoir(10, beta=0.6, theta=0.3, delay_offset=0, bias=0, integrator="rk4")
    exact = lambertw(3 * 0.6 * np.exp(3)).real / 3 - 1  # λ + 1 = β e^(−λτ), with τ = 3.
    assert oe.lyapunov_exponent(reservoir, n_rows=300) == pytest.approx(exact, rel=1e-4)
    assert oe.lyapunov_exponent(oe.DelayReservoir.classic(beta=4), n_rows=500) > 0.01


def test_the_node_leaves_its_rest_where_that_turns_unstable():
    reservoir = oe.DelayReservoir.classic()
    spread = oe.bifurcation_diagram(reservoir, "beta", [0.9, 1.2]).groupby("beta").x.std()
    assert spread[0.9] < 1e-9 < 0.1 < spread[1.2]
    assert oe.fixed_point_curve(reservoir, "beta", [0.9, 1.2]).stable.tolist() == [True, False]


def test_the_command(run, rng, tmp_path):
    u = rng.uniform(size=3000)
    np.savetxt("states.csv", np.c_[u, delay_line(u, [1, 2, 3])], delimiter=",")
    figures = json.loads(run("capacity", "states.csv", "--json").out)
    assert figures["memory capacity"] == pytest.approx(3, abs=0.05)
    assert "Lyapunov" in run("capacity", "--set", "n_nodes=12", "--plot", "c.png").out
