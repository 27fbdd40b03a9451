import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import orthoecho as oe

ROW_ORDER = {
    "check_methods_sample_order_invariance": "A row's output depends on the rows before it.",
    "check_methods_subset_invariance": "A row's output depends on the rows before it.",
}
WEIGHTS = {
    "check_sample_weight_equivalence_on_dense_data": "Repeating a row changes the later states.",
}
ESTIMATORS = [
    oe.DelayReservoir(12),
    oe.DelayReservoir(12, mode="separated"),
    oe.OrthogonalLeastSquares(),
    oe.PolynomialBasis(degree=2),
    oe.PolynomialBasis("joint", degree=2),
    oe.PolynomialRegressor(),
    oe.ClassifierReadout(),
    oe.ClassifierReadout("hierarchical", "probit"),
    oe.ClassifierReadout("ava", "identity"),
    oe.GLMReadout(),
    oe.GLMReadout("poisson", alpha=1.0),
    oe.PolynomialClassifier(),
    oe.ReservoirClassifier(oe.DelayReservoir(40, mask="uniform")),
    oe.EchoStateReservoir(12),
    oe.RecursiveReadout(),
    oe.ReservoirStack([oe.DelayReservoir(5), oe.EchoStateReservoir(5)]),
    oe.RidgeReadout(),
    oe.RidgeReadout(0),
    oe.ReservoirRegressor(oe.DelayReservoir(12)),
]


def expected_failures(estimator):
    if getattr(estimator, "family", "") == "poisson":
        return {"check_regressor_multioutput": "Its targets are negative, whatever the tags say."}
    if isinstance(estimator, oe.ReservoirRegressor):
        return ROW_ORDER | WEIGHTS
    has_memory = hasattr(estimator, "remembers") and estimator.remembers()
    return ROW_ORDER if has_memory else {}


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn_conventions(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Without it, one check skips.
    check(estimator)
