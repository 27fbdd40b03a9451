"""How time and memory grow with the rows, for every estimator and command."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import duration, heading, in_new_process, row, time_and_memory, timed

SIZES = 1000, 10_000, 100_000
_DATA = """
from sklearn import linear_model, preprocessing
rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, ({n}, 8))
y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * rng.normal(size={n})
labels, counts = np.digitize(y, [-0.4, 0.4]), rng.poisson(np.exp(y))
wave = np.sin(np.arange({n}) / 3) ** 3 + y / 9
def work(X, y, labels, counts, wave): {work}
work(X[:300], y[:300], labels[:300], counts[:300], wave[:300])
"""
# Each estimator's work, and scikit-learn's nearest, where the other suites have no peer for it.
_ESTIMATORS = {
    "DelayReservoir": ("oe.DelayReservoir(100).fit_transform(X)", None),
    "EchoStateReservoir": ("oe.EchoStateReservoir(100).fit_transform(X)", None),
    "ReservoirStack": ("oe.ReservoirStack([oe.DelayReservoir(50)] * 2).fit_transform(X)", None),
    "PolynomialBasis": (
        "oe.PolynomialBasis().fit_transform(X)",
        "preprocessing.PolynomialFeatures(3).fit_transform(X)",
    ),
    "RidgeReadout": (
        "oe.RidgeReadout().fit(X, y)",
        "linear_model.RidgeCV(np.logspace(-9, 7, 33)).fit(X, y)",
    ),
    "OrthogonalLeastSquares": (
        "oe.OrthogonalLeastSquares().fit(X, y)",
        "linear_model.OrthogonalMatchingPursuitCV().fit(X, y)",
    ),
    "RecursiveReadout": ("oe.RecursiveReadout().fit(X[:99], y[:99]).partial_fit(X, y)", None),
    "GLMReadout": (
        "oe.GLMReadout('poisson').fit(X, counts)",
        "linear_model.PoissonRegressor(alpha=0, solver='newton-cholesky').fit(X, counts)",
    ),
    "ClassifierReadout": (
        "oe.ClassifierReadout(alpha=1).fit(X, labels)",
        "linear_model.LogisticRegression().fit(X, labels)",
    ),
    "ReservoirRegressor": ("oe.ReservoirRegressor().fit(X, y).predict(X)", None),
    "ReservoirClassifier": ("oe.ReservoirClassifier().fit(X, labels).predict(X)", None),
    "PolynomialRegressor": ("oe.PolynomialRegressor().fit(X, y).predict(X)", None),
    "PolynomialClassifier": ("oe.PolynomialClassifier().fit(X, labels).predict(X)", None),
    "Forecaster": ("oe.Forecaster().fit(wave).forecast(100)", None),
}


def _cost(work, n_rows):
    return time_and_memory(_DATA.format(n=n_rows, work=work), "work(X, y, labels, counts, wave)")


def estimators():
    heading(
        "Estimators on 8 inputs: time, and memory above the data",
        "",
        *(f"{n:,} rows" for n in SIZES),
    )
    for name, (ours, peer) in _ESTIMATORS.items():
        for label, work in [(name, ours)] + [("… scikit-learn", peer)] * bool(peer):
            costs = (_cost(work, n_rows) for n_rows in SIZES)
            row(
                label, *(f"{duration(seconds)}, {megabytes:.0f} MB" for seconds, megabytes in costs)
            )


def commands():
    heading("Commands, with start-up: time and peak memory", "", *(f"{n:,} rows" for n in SIZES))
    lines = [
        "fit {}.csv --target y -o model",
        "predict model {}.csv -o out.csv",
        "fit {}.csv --target y --model reservoir",
        "forecast {}.csv --column y --horizon 50",
        "sweep {0}.csv --target y --reservoir classic --grid beta=0.1:0.9:8 --store {0}.sqlite",
        "capacity {}.csv",
    ]
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in SIZES:
            X = np.random.default_rng(0).uniform(-1, 1, (n_rows, 8))
            frame = pd.DataFrame(X, columns=list("abcdefgh"))
            frame["y"] = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + np.roll(X[:, 0], 1) / 9
            frame.round(6).to_csv(Path(folder, f"{n_rows}.csv"), index=False)
        for line in lines:
            costs = (_run_command(line.format(n_rows), folder) for n_rows in SIZES)
            row(
                f"`{line.partition(' --store')[0].format('table')}`",
                *(f"{duration(s)}, {m:.0f} MB" for s, m in costs),
            )
        for line in "--help", "show model", "export model -o model.c":
            command = [sys.executable, "-m", "orthoecho", *line.split()]
            seconds = timed(
                lambda c=command: subprocess.run(c, cwd=folder, capture_output=True, check=True), 2
            )[0]
            row(f"`{line}`", duration(seconds), "", "")


def _run_command(line, folder):
    return in_new_process(
        f"""
import resource, subprocess, sys, time
started = time.perf_counter()
command = [sys.executable, "-m", "orthoecho", *{line.split()}]
subprocess.run(command, capture_output=True, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
""",
        cwd=folder,
    )


MEASURES = [estimators, commands]
