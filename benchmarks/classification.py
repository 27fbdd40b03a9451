"""Logistic readouts, sequences and heartbeats."""

import warnings
from functools import partial

import numpy as np
import wfdb
from reservoirpy.nodes import Reservoir, Ridge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, pairwise_distances_argmin
from wfdb import processing

import orthoecho as oe
from benchmarks.harness import duration, heading, ratio, row, timed
from benchmarks.problems import load_vowels
from orthoecho import ecg
from orthoecho.data.public import locate
from orthoecho.ecg.detection import detect
from orthoecho.ecg.signals import clean, windows


def logistic():
    heading(
        "Logistic fits on heartbeat states, 51,000 × 150",
        "",
        "ours",
        "scikit-learn",
        "its solver",
        "ratio",
    )
    records = ecg.read_records(locate("mitdb"), ["DS1"])
    beats = np.vstack([windows(r.signal, r.beats, 70, 100) for r in records])
    labels = np.concatenate([record.labels for record in records])
    reservoir = oe.DelayReservoir(150, mode="separated", mask="uniform", random_state=0)
    X, labels = reservoir.fit_transform(beats[labels != "Q"]), labels[labels != "Q"]
    for name, y in ("two classes", np.isin(labels, ["V", "F"])), ("four classes", labels):
        y = np.unique(y, return_inverse=True)[1]

        def objective(model, y=y):
            return 2 * log_loss(y, model.predict_proba(X), normalize=False) + 0.01 * np.sum(
                model.coef_**2
            )

        ours, model = timed(partial(oe.ClassifierReadout(alpha=0.01).fit, X, y))
        reached = []
        for solver in "newton-cholesky", "newton-cg", "lbfgs":
            # The loosest tolerance at which the solver comes within 0.01% of our objective.
            for tolerance in 1e-4, 1e-5, 1e-6:
                peer = LogisticRegression(C=100, solver=solver, tol=tolerance, max_iter=500)
                with warnings.catch_warnings(action="ignore"):
                    seconds = timed(partial(peer.fit, X, y))[0]
                if objective(peer) <= 1.0001 * objective(model):
                    reached.append((seconds, solver))
                if reached and seconds >= min(reached)[0]:
                    break
        theirs, solver = min(reached)
        row(name, duration(ours), duration(theirs), solver, ratio(theirs, ours))


def _clusters(n_classes, n_rows, n_columns, spread):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(n_rows) % n_classes)
    centres = spread * rng.normal(size=(n_classes, n_columns))
    return centres[y] + rng.normal(size=(n_rows, n_columns)), y, centres


def classes():
    heading(
        "ReservoirClassifier on Gaussian clusters, 400 nodes: time, accuracy (the best possible)",
        *("rows × columns", "10 classes", "100 classes", "ratio of the times"),
    )
    for n_rows, n_columns, spread in (2000, 20, 2), (5000, 10, 1), (10_000, 5, 2):
        times, cells = [], []
        for n_classes in 10, 100:
            X, y, centres = _clusters(n_classes, n_rows + 3000, n_columns, spread)
            model = oe.ReservoirClassifier(random_state=0)
            times.append(timed(partial(model.fit, X[:n_rows], y[:n_rows]))[0])
            X, y = X[n_rows:], y[n_rows:]
            best = np.mean(pairwise_distances_argmin(X, centres) == y)
            cells.append(f"{duration(times[-1])}, {model.score(X, y):.1%} ({best:.1%})")
        row(f"{n_rows:,} × {n_columns}", *cells, f"{times[1] / times[0]:.1f}")


def sequences():
    heading("Japanese vowels, 400 nodes: fit and predict", "", "time", "accuracy, median of 5")
    (train, labels), (test, truth) = load_vowels("train"), load_vowels("test")

    def ours(seed):
        return oe.ReservoirClassifier(random_state=seed).fit(train, labels).predict(test)

    def theirs(seed):
        reservoir = Reservoir(400, sr=0.9, input_scaling=0.3, input_connectivity=1.0, seed=seed)
        means = [np.array([s.mean(axis=0) for s in reservoir.run(part)]) for part in (train, test)]
        return Ridge(0.1).fit(means[0], np.eye(9)[labels]).run(means[1]).argmax(axis=1)

    times = []
    for name, work in ("ours", ours), ("ReservoirPy", theirs):
        times.append(timed(partial(work, 0))[0])
        row(
            name,
            duration(times[-1]),
            f"{np.median([np.mean(work(s) == truth) for s in range(5)]):.2%}",
        )
    row("ratio", ratio(times[1], times[0]), "")


def heartbeats():
    folder = locate("mitdb")
    seconds, model = timed(
        lambda: ecg.BeatClassifier(random_state=0).fit(ecg.read_records(folder, ["DS1"], "all"))
    )
    classic = ecg.ClassicBeatClassifier(random_state=0).fit(ecg.read_records(folder, ["DS1"]))
    test = ecg.read_records(folder, ["DS2"])
    heading(
        f"Heartbeats: trained on DS1 in {duration(seconds)}, scored on DS2",
        "",
        "class",
        "F1",
        "TN",
        "FN",
        "FP",
        "TP",
    )
    for name, scores, classes in (
        ("default", model.evaluate(test), ["V+F", "V", "S", "F"]),
        ("default, detected beats", model.evaluate(test, detect_beats=True), ["V", "any beat"]),
        *(
            (f"classic, {n}", c.evaluate(test), ["V+F"])
            for n, c in classic.with_each_readout().items()
        ),
    ):
        for label in classes:
            row(
                name,
                label,
                *(scores["by_class"][label][key] for key in ("f1", "tn", "fn", "fp", "tp")),
            )


def labelling():
    folder = locate("mitdb")
    model = ecg.BeatClassifier(random_state=0).fit(ecg.read_records(folder, ["106", "118", "207"]))

    def read_and_detect():
        signal = wfdb.read_record(folder / "208", layout="uniform").signals.values[:, 0]
        return processing.xqrs_detect(signal, 360, verbose=False)

    heading("A 30-minute record", "our work", "ours", "wfdb: read and detect", "ratio")
    theirs = timed(read_and_detect)[0]
    for name, work in (
        ("read and detect", lambda r: detect(clean(r))),
        ("read, detect and label", model.label),
    ):
        ours = timed(lambda work=work: work(ecg.read_record(folder / "208")))[0]
        row(name, duration(ours), duration(theirs), ratio(theirs, ours))


MEASURES = [logistic, classes, sequences, heartbeats, labelling]
