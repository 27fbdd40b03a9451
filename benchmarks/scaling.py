"""How every estimator's time and memory grow with the rows, beside its nearest peer."""

from benchmarks.harness import growth_table, time_and_memory

_SETUP = """
import warnings
warnings.simplefilter("ignore")
from sklearn import kernel_approximation, linear_model as lm, preprocessing
from benchmarks.echo_peers import Rclib
{imports}
rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, ({n}, 8))
y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * rng.normal(size={n})
labels, counts = np.digitize(y, [-0.4, 0.4]), rng.poisson(np.exp(y))
wave = np.sin(np.arange({n}) / 3) ** 3 + y / 9
cubic = preprocessing.PolynomialFeatures(3).fit_transform
random = kernel_approximation.RBFSampler(n_components=400, gamma=0.1, random_state=0).fit_transform
def work(X, y, labels, counts, wave): {work}
work(X[:300], y[:300], labels[:300], counts[:300], wave[:300])
"""
_IMPORTS = {
    "RLS": "from reservoirpy.nodes import RLS",
    "AutoETS": "from statsforecast.models import AutoETS",
}
# Each estimator's work, its peer's name, and the peer's work.
_ESTIMATORS = {
    "DelayReservoir": (
        "oe.DelayReservoir(100).fit_transform(X)",
        "rclib",
        "Rclib(100).fit(X[:200], y[:200]).predict(X)",
    ),
    "EchoStateReservoir": (
        "oe.EchoStateReservoir(100).fit_transform(X)",
        "rclib",
        "Rclib(100).fit(X[:200], y[:200]).predict(X)",
    ),
    "ReservoirStack": (
        "oe.ReservoirStack([oe.DelayReservoir(50)] * 2).fit_transform(X)",
        "rclib",
        "Rclib(50, n_layers=2).fit(X[:200], y[:200]).predict(X)",
    ),
    "PolynomialBasis": ("oe.PolynomialBasis().fit_transform(X)", "PolynomialFeatures", "cubic(X)"),
    "RidgeReadout": (
        "oe.RidgeReadout().fit(X, y)",
        "RidgeCV",
        "lm.RidgeCV(np.logspace(-9, 7, 33)).fit(X, y)",
    ),
    "OrthogonalLeastSquares": (
        "oe.OrthogonalLeastSquares().fit(X, y)",
        "OrthogonalMatchingPursuitCV",
        "lm.OrthogonalMatchingPursuitCV().fit(X, y)",
    ),
    "RecursiveReadout": (
        "oe.RecursiveReadout().fit(X[:99], y[:99]).partial_fit(X, y)",
        "ReservoirPy's RLS",
        "RLS().partial_fit(X, y[:, None])",
    ),
    "GLMReadout": (
        "oe.GLMReadout('poisson').fit(X, counts)",
        "PoissonRegressor",
        "lm.PoissonRegressor(alpha=0, solver='newton-cholesky').fit(X, counts)",
    ),
    "ClassifierReadout": (
        "oe.ClassifierReadout(alpha=1).fit(X, labels)",
        "LogisticRegression",
        "lm.LogisticRegression().fit(X, labels)",
    ),
    "ReservoirRegressor": (
        "oe.ReservoirRegressor().fit(X, y).predict(X)",
        "rclib",
        "Rclib(400).fit(X, y).predict(X)",
    ),
    "ReservoirClassifier": (
        "oe.ReservoirClassifier().fit(X, labels)",
        "400 random features, LogisticRegressionCV",
        "lm.LogisticRegressionCV().fit(random(X), labels)",
    ),
    "PolynomialRegressor": (
        "oe.PolynomialRegressor().fit(X, y)",
        "cubic features, LassoCV",
        "lm.LassoCV().fit(cubic(X), y)",
    ),
    "PolynomialClassifier": (
        "oe.PolynomialClassifier().fit(X, labels)",
        "cubic features, LogisticRegressionCV",
        "lm.LogisticRegressionCV().fit(cubic(X), labels)",
    ),
    "Forecaster": (
        "oe.Forecaster().fit(wave).forecast(100)",
        "StatsForecast's AutoETS",
        "AutoETS(19).forecast(wave, 100)",
    ),
}


def _cost(work, n_rows):
    imports = "\n".join(line for name, line in _IMPORTS.items() if name in work)
    if "LogisticRegression" in work:
        # NumPy's and SciPy's thread pools fight inside L-BFGS, which is up to ten times slower.
        imports = "import threadpoolctl; threadpoolctl.threadpool_limits(1)"
    setup = _SETUP.format(n=n_rows, work=work, imports=imports)
    return time_and_memory(setup, "work(X, y, labels, counts, wave)", most_runs=15)


def estimators():
    growth_table("Estimators on 8 inputs: time, and memory above the data", _ESTIMATORS, _cost)


MEASURES = [estimators]
