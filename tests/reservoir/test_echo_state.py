import numpy as np
import pytest

import orthoecho as oe
from orthoecho.stages.base import start

X = np.random.default_rng(0).normal(size=(60, 2))


@pytest.mark.parametrize("topology", ["sparse", "ring"])
@pytest.mark.parametrize("n_nodes", [1, 7, 50, 101, 403])
def test_matches_the_textbook_update(topology, n_nodes):
    network = oe.EchoStateReservoir(n_nodes, topology=topology, leak_rate=0.6, random_state=n_nodes)
    states, W, x = network.fit_transform(X), network.recurrent_weights_, np.zeros(n_nodes)
    for u, ours in zip((X - X.mean(axis=0)) / X.std(axis=0), states, strict=True):
        x = 0.4 * x + 0.6 * np.tanh(W @ x + u @ network.input_weights_ + network.bias_)
        np.testing.assert_allclose(ours, x, atol=1e-12)
    assert np.abs(np.linalg.eigvals(W)).max() == pytest.approx(0.9, rel=1e-6)
    if n_nodes >= 50:
        assert np.count_nonzero(W) / n_nodes == (1 if topology == "ring" else round(n_nodes / 10))


@pytest.mark.parametrize("arrangement", ["series", "parallel"])
def test_a_stack_equals_its_layers_and_resumes(arrangement):
    layers = [
        oe.DelayReservoir(9),
        oe.EchoStateReservoir(12),
        oe.DelayReservoir(9, input_noise=0.1),
    ]
    stack = oe.ReservoirStack(layers, arrangement=arrangement, random_state=0).fit(X)
    outputs = []
    for layer in stack.layers_:
        outputs.append(layer.transform(outputs[-1] if outputs and arrangement == "series" else X))
    np.testing.assert_allclose(stack.transform(X), np.hstack(outputs), atol=1e-12)
    assert stack.layers_[0].random_state != stack.layers_[2].random_state
    first, second = start(stack.stages_), start(stack.stages_)
    first.apply(X[:25])
    second.restore(first.state)
    resumed = second.apply(X[25:])
    np.testing.assert_array_equal(resumed, stack.transform(X)[25:])
