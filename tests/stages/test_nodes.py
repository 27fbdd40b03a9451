import copy
import math
import pickle
import subprocess
import sys
from types import ModuleType

import numba
import numpy as np
import pytest
from numba.extending import register_jitable

import orthoecho as oe
from orthoecho.core.compiled.vector import absolute
from orthoecho.core.functions import function_digest
from orthoecho.stages import nodes

X, y = oe.narma10(400, random_state=0)
GAIN, GAINS, config = 1.0, np.ones(2), ModuleType("config")
config.gain = 1.0


def by_global(z):
    return math.tanh(GAIN * z)


def by_array(z):
    return math.tanh(GAINS[1] * z)


def by_module(z):
    return math.tanh(config.gain * z)


def by_inner_function(z):
    def scaled(x):
        return GAIN * x

    return math.tanh(scaled(z))


compiled_helper = numba.njit(by_global)


@register_jitable
def jitable_helper(z):
    return math.tanh(GAIN * z)


def by_helpers(z):
    return (compiled_helper(z) + jitable_helper(z)) / 2


def set_gain(monkeypatch, gain):
    monkeypatch.setitem(globals(), "GAIN", gain)
    monkeypatch.setitem(globals(), "GAINS", np.full(2, gain))
    monkeypatch.setattr(config, "gain", gain)


def model(node):
    return oe.ReservoirRegressor(
        oe.DelayReservoir(8, node=node), oe.RidgeReadout(1e-6), random_state=0
    )


@pytest.mark.parametrize(
    "node", [by_global, by_array, by_module, by_inner_function, by_helpers, numba.njit(by_global)]
)
def test_a_node_takes_its_constants_at_each_fit_and_keeps_them(node, monkeypatch, tmp_path):
    def score(node):
        return oe.sweep(model(node), {"beta": [0.8]}, X, y, store=tmp_path / "store").nmse[0]

    first, first_score = model(node).fit(X, y), score(node)
    before = first.predict(X)
    set_gain(monkeypatch, 0.3)
    expected = model(lambda z: math.tanh(0.3 * z)).fit(X, y).predict(X)
    np.testing.assert_array_equal(model(node).fit(X, y).predict(X), expected)
    assert score(node) == score(lambda z: math.tanh(0.3 * z)) != first_score
    for kept in first, copy.deepcopy(first):
        np.testing.assert_array_equal(kept.predict(X), before)
    oe.save(first, tmp_path / "model")
    with pytest.raises(ValueError, match="with the constants that it had"):
        oe.load(tmp_path / "model", node=node)
    np.testing.assert_array_equal(oe.load(tmp_path / "model", node=math.tanh).predict(X), before)


def leaky(slope, below=0.0):
    return lambda z: math.tanh(z) if z > below else slope * math.tanh(z)


@pytest.mark.parametrize("below", [0.0, -3.0])
def test_functions_that_differ_only_below_zero_are_told_apart(below, tmp_path):
    assert function_digest(leaky(0.1, below)) != function_digest(leaky(0.9, below))
    oe.save(model(leaky(0.1, below)).fit(X, y), tmp_path / "model")
    with pytest.raises(ValueError, match="differs from"):
        oe.load(tmp_path / "model", node=leaky(0.9, below))


def test_another_process_gives_the_same_digest_and_checks_a_pickle(monkeypatch, tmp_path):
    same = pickle.dumps(model(by_inner_function).fit(X, y))
    set_gain(monkeypatch, 0.3)
    (tmp_path / "models").write_bytes(
        pickle.dumps([same, pickle.dumps(model(by_global).fit(X, y))])
    )
    monkeypatch.undo()
    program = f"""
import pickle, pytest
from tests.stages.test_nodes import X, by_inner_function, function_digest
assert function_digest(by_inner_function) == {function_digest(by_inner_function)!r}
same, changed = map(pickle.loads, pickle.load(open({str(tmp_path / "models")!r}, "rb")))
same.predict(X)
pytest.raises(ValueError, changed.predict, X).match("differs from")
"""
    subprocess.run([sys.executable, "-c", program], check=True)


class Softsign(nodes.Node):
    """The architecture page's example."""

    name = "softsign"

    def finish(self, begun):
        return self.beta * begun / (1.0 + absolute(begun))


def test_one_class_adds_a_node(tmp_path):
    added = model("softsign").fit(X, y)
    oe.save(added, tmp_path / "model")
    expected = model(lambda z: z / (1 + abs(z))).fit(X, y).predict(X)
    np.testing.assert_allclose(oe.load(tmp_path / "model").predict(X), expected, atol=1e-8)
    single = oe.nmse(y[300:], model("softsign").fit(X[:300], y[:300]).predict(X[300:]))
    assert oe.sweep(added, {"beta": [0.85]}, X, y, store=None).nmse[0] == pytest.approx(single)
    with pytest.raises(ValueError, match="its node 'softsign' has no C"):
        oe.export_c(added, tmp_path / "model.c")
