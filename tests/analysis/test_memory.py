import numpy as np
import pytest

from orthoecho import DelayReservoir, memory_capacity


@pytest.mark.parametrize(("n_nodes", "low", "high"), [(50, 9, 10.3), (400, 14, 16)])
def test_classic_capacity(n_nodes, low, high):
    reservoir = DelayReservoir.classic(n_nodes=n_nodes, gamma=0.1)
    totals = [memory_capacity(reservoir, random_state=seed).total for seed in range(3)]
    assert low < np.median(totals) < high


def test_a_line_without_feedback_recalls_only_its_delayed_copies():
    reservoir = DelayReservoir(
        20, node="tanh", beta=1e-6, gamma=1e-3, theta=50, bias=0, input_delays=[3, 7]
    )
    result = memory_capacity(reservoir, alpha=1e-17, random_state=0)
    assert result.lags[result.by_lag > 0.99].tolist() == [3, 7]
    assert result.total == pytest.approx(2, abs=0.01)
