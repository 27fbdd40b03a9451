import numpy as np

from orthoecho.solvers.subset import Subset


def test_a_drifted_basis_tells_a_sum_of_chosen_columns_from_a_near_one():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(200, 6))
    total = columns[:, 0] - 2 * columns[:, 1]
    matrix = np.column_stack([columns, total, total + 1e-10 * rng.normal(size=200)])
    subset = Subset(matrix, rng.normal(size=(200, 1)), None, None, range(6))
    # Hundreds of swaps among nearly dependent columns leave about this much.
    subset.basis[:] += 1e-13 * rng.normal(size=subset.basis.shape)
    subset.truncate(5)
    assert np.flatnonzero(np.isfinite(subset.remaining)).tolist() == [5, 7]
