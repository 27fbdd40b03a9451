"""Orthogonal least squares and the polynomial regressor, beside their peers."""

import time
import warnings
from functools import partial

import numpy as np
import openturns as ot
from fastcan import FastCan
from openturns.experimental import SparseExpansion
from sklearn.linear_model import LassoLarsCV, OrthogonalMatchingPursuit
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import orthoecho as oe
from benchmarks.harness import duration, heading, ratio, row, time_and_memory, timed
from benchmarks.problems import CASES, FUNCTIONS, TABLES, load_table

# The peer's scan of degrees ends at this many candidates, or after four degrees without gain.
_MOST_CANDIDATES = 1800


def selection():
    columns = "work", "ours", "with refine", "fastcan", "ratio", "OMP", "ratio"
    heading("Orthogonal least squares", *columns)
    for n_rows, n_columns, count in (500, 100, 10), (10_000, 2000, 50), (20_000, 5000, 100):
        rng = np.random.default_rng(0)
        P = rng.normal(size=(n_rows, n_columns))
        P[:, 1:] += 0.5 * P[:, :-1]
        y = P[:, rng.choice(n_columns, 2 * count)] @ rng.normal(size=2 * count) + rng.normal(
            size=n_rows
        )
        ours, ols = timed(partial(oe.OrthogonalLeastSquares(count, refine=False).fit, P, y))
        refined = timed(partial(oe.OrthogonalLeastSquares(count).fit, P, y))[0]
        theirs, can = timed(partial(FastCan(count, verbose=0).fit, P, y))
        assert np.array_equal(ols.selected_, can.indices_)
        omp = min(
            timed(
                partial(OrthogonalMatchingPursuit(n_nonzero_coefs=count, precompute=gram).fit, P, y)
            )[0]
            for gram in (False, True)
        )
        work = f"{count} of {n_columns:,} on {n_rows:,} rows"
        peers = duration(theirs), ratio(theirs, ours), duration(omp), ratio(omp, ours)
        row(work, duration(ours), duration(refined), *peers)


def _openturns_scan(function, X, y, method):
    marginals = [ot.Uniform(*map(float, pair)) for pair in function.bounds]
    basis = ot.OrthogonalProductPolynomialFactory(marginals)
    distribution, results, spent = ot.JointDistribution(marginals), [], 0.0
    for degree in range(1, 30):
        size = basis.getEnumerateFunction().getBasisSizeFromTotalDegree(degree)
        if size > _MOST_CANDIDATES or (results and min(results) not in results[-4:]):
            break
        started = time.perf_counter()
        criterion = ot.CorrectedLeaveOneOut()
        expansion = SparseExpansion(X, y[:, None], distribution, basis, size, "Cholesky", criterion)
        expansion.setSelectionMethod(method)
        expansion.run()
        model = expansion.getResult().getMetaModel()
        spent += time.perf_counter() - started
        results.append((function.error(model), spent, model))
    return min(results)


def _openturns_best(function, X, y):
    """On the true distribution, with the method and the degree that suit the test set best.

    Returns its error, that method's time to scan up to that degree, and its model.
    """
    # Its default of 2 stops LARS far too early.
    ot.ResourceMap.SetAsUnsignedInteger("SparseExpansion-ConsecutiveIncreases", 10)
    return min(_openturns_scan(function, X, y, method) for method in ("LARS", "OMP"))


def functions():
    columns = "function, rows", "our error", "OpenTURNS", "our fit", "its scan", "ratio", "predict"
    heading("Test functions, no noise; errors are medians of 5 seeds", *columns)
    ratios = []
    for name, n_rows in CASES:
        function = FUNCTIONS[name]
        samples = [function.sample(n_rows, seed) for seed in range(5)]
        errors = [function.error(oe.PolynomialRegressor().fit(*s).predict) for s in samples]
        peers = [_openturns_best(function, *sample) for sample in samples]
        ours, model = timed(partial(oe.PolynomialRegressor().fit, *samples[0]))
        _, theirs, peer = peers[0]
        X = function.sample(100_000, 9)[0]
        predict = ratio(timed(partial(peer, ot.Sample(X)))[0], timed(partial(model.predict, X))[0])
        ratios.append(theirs / ours)
        medians = np.median(errors), np.median([result[0] for result in peers])
        row(
            f"{name}, {n_rows:,}",
            *medians,
            duration(ours),
            duration(theirs),
            ratio(theirs, ours),
            predict,
        )
    row("geometric mean", "", "", "", "", ratio(np.exp(np.mean(np.log(ratios))), 1), "")


def noise():
    heading(
        "With noise, median of 5 seeds",
        "function, rows",
        "ours, 1%",
        "OpenTURNS",
        "ours, 10%",
        "OpenTURNS",
    )
    for name, n_rows in CASES:
        function, cells = FUNCTIONS[name], []
        for level in 0.01, 0.1:
            samples = [function.sample(n_rows, seed, level) for seed in range(5)]
            cells.append(
                [function.error(oe.PolynomialRegressor().fit(*s).predict) for s in samples]
            )
            cells.append([_openturns_best(function, *sample)[0] for sample in samples])
        row(f"{name}, {n_rows:,}", *np.median(cells, axis=1))


def tables():
    heading(
        "Real tables, 5-fold RMSE", "table", "ours", "worst fold", "best lasso of degree 2 to 4"
    )
    folds = KFold(5, shuffle=True, random_state=0)
    for name in TABLES:
        score = partial(cross_val_score, cv=folds, scoring="neg_root_mean_squared_error")
        X, y = load_table(name)
        lassos = [
            make_pipeline(
                StandardScaler(), PolynomialFeatures(d), StandardScaler(), LassoLarsCV(cv=folds)
            )
            for d in (2, 3, 4)
        ]
        with warnings.catch_warnings(action="ignore"):
            lasso = min(-score(model, X, y).mean() for model in lassos)
        ours = -score(oe.PolynomialRegressor(), X, y)
        row(name, ours.mean(), ours.max(), lasso)


def scaling():
    heading("Wing weight with 1% noise, 10 inputs", "rows", "fit", "memory above the data")
    for n_rows in 10_000, 100_000, 1_000_000:
        setup = f"""
from benchmarks.problems import FUNCTIONS
X, y = FUNCTIONS["wing weight"].sample({n_rows}, 0, 0.01)
model = oe.PolynomialRegressor().fit(X[:99], y[:99])
"""
        seconds, megabytes = time_and_memory(setup, "model.fit(X, y)")
        row(f"{n_rows:,}", duration(seconds), f"{megabytes:.0f} MB")


MEASURES = [selection, functions, noise, tables, scaling]
