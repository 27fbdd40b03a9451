"""The default polynomials beside boosted trees on real tables, and beside Gaussian processes."""

import time
import warnings
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import orthoecho as oe
from benchmarks.harness import duration, heading, ratio, row, timed
from benchmarks.problems import (
    LABEL_TABLES,
    REGRESSION_TABLES,
    SURROGATES,
    load_frame,
    worst_coverage,
)

_SEEDS = range(3)
_PROCESS_TABLES, _PROCESS_ROWS = ["airfoil", "california", "kin8nm"], 1000
_MATERN_STEPS = 150


def _clocked(work, *arguments):
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def _held_out(model, X, y, folds, method="predict"):
    """Each fold's model, all the held-out answers, and the seconds to fit and to predict."""
    # Untimed, so that neither side pays for imports or for compiling.
    getattr(clone(model).fit(X.iloc[:: len(X) // 60], y[:: len(X) // 60]), method)(X.iloc[:9])
    fits = [_clocked(clone(model).fit, X.iloc[train], y[train]) for train, _ in folds]
    answers = [
        min((_clocked(getattr(own, method), X.iloc[test]) for _ in range(3)), key=lambda p: p[0])
        for (_, own), (_, test) in zip(fits, folds, strict=True)
    ]
    (fitting, models), (predicting, parts) = zip(*fits, strict=True), zip(*answers, strict=True)
    return models, np.concatenate(parts), np.array([np.mean(fitting), np.mean(predicting)])


def regression():
    columns = "RMSE over the trees'", "terms", "fit", "over the trees'", "predict, over the trees'"
    heading("Real tables, 3 folds", "table", *columns, "worst fifth's 90% coverage")
    results = []
    for name in REGRESSION_TABLES:
        X, y = load_frame(name)
        folds = list(KFold(3, shuffle=True, random_state=0).split(X))
        truth = np.concatenate([y[test] for _, test in folds])
        models, ours, seconds = _held_out(oe.PolynomialRegressor(), X, y, folds)
        _, theirs, trees = _held_out(HistGradientBoostingRegressor(random_state=0), X, y, folds)
        pairs = zip(models, folds, strict=True)
        bounds = np.hstack(
            [model.predict_interval(X.iloc[test], 0.9) for model, (_, test) in pairs]
        )
        error = oe.nrmse(truth, ours) / oe.nrmse(truth, theirs)
        coverage = worst_coverage(truth, ours, *bounds)
        results.append((error, *seconds / trees, coverage))
        n_terms = round(np.mean([model.n_terms_ for model in models]))
        row(name, error, n_terms, duration(seconds[0]), *seconds / trees, f"{coverage:.0%}")
    errors, fitting, predicting, coverages = np.transpose(results)
    medians = np.median(fitting), np.median(predicting), f"{np.median(coverages):.0%}"
    row("median", np.median(errors), "", "", *medians)
    row("worst", errors.max(), "", "", fitting.max(), predicting.max(), f"{coverages.min():.0%}")
    row("won", f"{np.sum(errors < 1)} of {len(errors)}", *[""] * 5)
    row("under 80%", *[""] * 5, f"{np.sum(coverages < 0.8)} of {len(errors)}")


def _label_scores(model, X, y):
    """The error, the log loss and the seconds to fit, each averaged over the shuffles."""
    classes, scores = np.unique(y), []
    for seed in _SEEDS:
        folds = list(StratifiedKFold(3, shuffle=True, random_state=seed).split(X, y))
        truth = np.concatenate([y[test] for _, test in folds])
        _, chances, seconds = _held_out(model, X, y, folds, "predict_proba")
        error = np.mean(classes[chances.argmax(axis=1)] != truth)
        scores.append((error, log_loss(truth, chances, labels=classes), seconds[0]))
    return np.mean(scores, axis=0)


def labels():
    columns = "our error", "trees'", "ratio", "our log loss", "trees'", "ratio", "our fit", "trees'"
    heading("Labels, 3 shuffles of 3 folds", "table", *columns, "ratio")
    ratios = []
    for name in LABEL_TABLES:
        X, y = load_frame(name)
        ours = _label_scores(oe.PolynomialClassifier(), X, y)
        theirs = _label_scores(HistGradientBoostingClassifier(random_state=0), X, y)
        ratios.append(ours / theirs)
        scores = np.column_stack([ours, theirs, ratios[-1]])[:2].ravel()
        row(name, *scores, duration(ours[2]), duration(theirs[2]), ratios[-1][2])
    row("geometric mean", *(cell for mean in gmean(ratios) for cell in ("", "", mean)))


def _matern(A, B):
    """The Matérn 5/2 correlation, and its slope in the squared distance."""
    r = np.sqrt(5) * cdist(A, B)
    decay = np.exp(-r)
    return (1 + r + r**2 / 3) * decay, -5 / 6 * (1 + r) * decay


def _matern_process(X, y):
    """The mean of a process whose scales, one for each input, maximise the likelihood.

    scikit-learn's holds an n × n array for each input at every step: too slow for 100 inputs.
    """
    scaler, target = StandardScaler().fit(X), (y - y.mean()) / y.std()
    Z, identity = scaler.transform(X), np.eye(len(X))

    def solved(logs):
        scaled = Z / np.exp(logs[:-1])
        kernel, slopes = _matern(scaled, scaled)
        factor = cho_factor(kernel + np.exp(logs[-1]) * identity)
        return scaled, slopes, factor, cho_solve(factor, target)

    def loss(logs):
        """−2 log likelihood at the best amplitude, and its gradient."""
        scaled, slopes, factor, weights = solved(logs)
        variance = target @ weights / len(y)
        pull = cho_solve(factor, identity) - np.outer(weights, weights) / variance
        pairs = pull * slopes
        by_scale = 4 * np.sum(
            scaled * (pairs @ scaled - pairs.sum(axis=1)[:, None] * scaled), axis=0
        )
        value = len(y) * np.log(variance) + 2 * np.log(factor[0].diagonal()).sum()
        return value, np.append(by_scale, np.exp(logs[-1]) * pull.trace())

    first = np.log([*[2 * np.sqrt(Z.shape[1])] * Z.shape[1], 1e-4])
    bounds = np.log([*[(0.05, 1e4)] * Z.shape[1], (1e-11, 1)])
    logs = minimize(loss, first, jac=True, bounds=bounds, options={"maxfun": _MATERN_STEPS}).x
    scaled, _, _, weights = solved(logs)

    def predict(rows):
        kernel = _matern(scaler.transform(rows) / np.exp(logs[:-1]), scaled)[0]
        return y.mean() + y.std() * (kernel @ weights)

    return predict


def surrogates():
    columns = "our error", "Matérn process", "our fit", "its fit"
    heading("RMSE over the deviation, median of 3 Latin hypercubes", "problem, runs", *columns)
    contenders = (lambda X, y: oe.PolynomialRegressor().fit(X, y).predict), _matern_process
    for name, problem in SURROGATES.items():
        medians = []
        for fit in contenders:
            fits = [_clocked(fit, *problem.sample(seed)) for seed in _SEEDS]
            medians.append(np.median([(problem.error(own), spent) for spent, own in fits], axis=0))
        errors, seconds = np.transpose(medians)
        row(f"{name}, {problem.n_runs}", *errors, *map(duration, seconds))


def process():
    columns = "our error", "its error", "our fit", "its fit", "ratio"
    heading(f"scikit-learn's Gaussian process, on {_PROCESS_ROWS:,} rows", "table", *columns)
    for name in _PROCESS_TABLES:
        X, y = load_frame(name)
        X = X.to_numpy(float)
        train, test = np.split(np.random.default_rng(0).permutation(len(y)), [_PROCESS_ROWS])
        kernel = ConstantKernel() * RBF(np.ones(X.shape[1])) + WhiteKernel(0.1)
        peer = make_pipeline(StandardScaler(), GaussianProcessRegressor(kernel, normalize_y=True))
        ours, model = timed(partial(oe.PolynomialRegressor().fit, X[train], y[train]))
        with warnings.catch_warnings(action="ignore"):  # Of scales that reach their bounds.
            theirs = _clocked(peer.fit, X[train], y[train])[0]
        errors = [oe.nrmse(y[test], own.predict(X[test])) for own in (model, peer)]
        row(name, *errors, duration(ours), duration(theirs), ratio(theirs, ours))


MEASURES = [regression, labels, surrogates, process]
