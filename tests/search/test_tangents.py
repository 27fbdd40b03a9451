"""The derivatives of mask training, against differences of the simulation."""

import math

import numpy as np
import pytest

import orthoecho as oe
from orthoecho.search.training import runs
from orthoecho.search.training.design import Design
from orthoecho.search.training.examples import Examples
from orthoecho.search.training.objective import Objective

EDGES = np.array([0, 23, 24, 47, 60])


def softsign(z):
    return z / math.sqrt(1 + z * z)


def objective_of(rng, n_stretches=None, edges=EDGES, **settings):
    X, n_items = (
        rng.normal(size=(edges[-1], 2)),
        edges[-1] if n_stretches is None else len(edges) - 1,
    )
    line = oe.DelayReservoir(5, mask="uniform", phi=0.4, random_state=0, **settings).fit(X).line_
    targets, weights = rng.normal(size=(n_items, 2)), rng.uniform(0.5, 2, n_items)
    examples = Examples(X, edges, targets, weights, np.arange(n_items) % 4 == 1, n_stretches)
    design = Design(line, examples, ("beta", "phi", "theta", "gain"))
    return Objective(design, lambda: np.arange(len(design.first())), noise=0.01)


def assert_matches_differences(objective):
    design, first = objective.design, objective.design.first()
    first[-2] -= 0.1  # Below the ceiling of θ.
    fit, nudges = objective.at(first), 1e-6 * np.eye(len(first))

    def outputs(parameters):
        features = runs.Run(design.line(parameters), design.examples).features()
        return np.concatenate([part for _, (part,) in features]) @ fit.weights[1:]

    entries = np.arange(design.n_entries)
    blocks = runs.jacobians(fit.line, design.examples, fit.weights[1:], entries)
    jacobian = np.concatenate([part for _, (_, part) in blocks])
    expected = (
        np.stack([outputs(first + e) - outputs(first - e) for e in nudges[entries]], 2) / 2e-6
    )
    np.testing.assert_allclose(jacobian, expected[: len(jacobian)], atol=1e-5 * abs(expected).max())
    falls = [(objective.at(first - e).loss - objective.at(first + e).loss) / 4e-6 for e in nudges]
    np.testing.assert_allclose(
        objective.linearise(fit).pull, falls, atol=1e-4 * np.abs(falls).max()
    )


@pytest.mark.parametrize("integrator", ["exponential", "euler", "heun", "rk4", "frozen"])
@pytest.mark.parametrize("node", ["ikeda", "tanh", "mackey_glass", softsign])
def test_every_node_and_integrator(node, integrator, rng):
    settings = {"node": node, "integrator": integrator, "oversampling": 2, "exponent": 2.5}
    assert_matches_differences(objective_of(rng, **settings))


@pytest.mark.parametrize(
    "settings",
    [
        {"delay_offset": -4},
        {"delay_offset": -1.5, "oversampling": 2},
        {"delay_offset": 9, "input_delays": [1, 3]},
        {"mode": "separated", "oversampling": 3},
        {"mode": "separated", "delay_offset": -3, "integrator": "heun"},
        {"state_noise": 0.01},
        {"n_stretches": 0, "edges": np.arange(0, 140, 7)},
        {"n_stretches": 3, "edges": np.r_[0:100:5, 101, 200]},
    ],
)
def test_every_shape_of_line_and_data_in_small_pieces(settings, rng, monkeypatch):
    monkeypatch.setattr(runs, "_rows_at_once", lambda row_values: 8)
    assert_matches_differences(objective_of(rng, **settings))
