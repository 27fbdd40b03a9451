import numpy as np
import pytest
from sklearn.metrics import r2_score

from orthoecho import nmse, nrmse


def test_agrees_with_r_squared(rng):
    truth, predicted = rng.normal(size=(2, 50, 3)) * [1, 10, 100]
    assert nmse(truth, predicted) == pytest.approx(1 - r2_score(truth, predicted))
    assert nrmse(truth, predicted) == pytest.approx(np.sqrt(1 - r2_score(truth, predicted)))


def test_a_column_is_not_broadcast_against_a_vector():
    assert nmse([1, 2, 3], [[1], [2], [3]]) == 0
    with pytest.raises(ValueError, match="must match"):
        nmse([1, 2, 3], [1, 2])
