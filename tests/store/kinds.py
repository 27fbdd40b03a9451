"""A small model of each kind, and what it should give.

``python -m tests.store.kinds FOLDER`` writes any that the folder lacks. The files under released/
must never be written again: they are what earlier releases saved.
"""

import copy
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import orthoecho as oe
from orthoecho import ecg

t = np.arange(120.0)
X = np.c_[np.sin(0.7 * t) + np.cos(t**1.3), np.sin(t**1.1)]
y = X[:, 0] * X[:, 1] + np.roll(X[:, 0], 1)
LABELS = np.array(["low", "middle", "high"])[np.digitize(X[:, 0], [-0.5, 0.5])]
SWEEP = oe.ReservoirRegressor(oe.DelayReservoir(5)), {"beta": [0.5, 0.7]}


def pulses():
    beats, is_wide = 200 + 290 * np.arange(40), np.arange(40) % 5 == 4
    signal = np.exp(-(((np.arange(12_000)[:, None] - beats) / (5 + 12 * is_wide)) ** 2)).sum(axis=1)
    signal += 0.01 * np.sin(np.arange(12_000) ** 1.2)
    return ecg.Record(signal, 360, beats=beats, labels=np.where(is_wide, "V", "N"))


def make_all():
    def delay(**settings):
        return oe.DelayReservoir(6, random_state=0, **settings)

    noisy = oe.ReservoirRegressor(
        delay(input_noise=0.1, input_delays=[2]), oe.RecursiveReadout(1e-3, 0.99)
    )
    stream = noisy.fit(X, y).stream()
    stream.learn(X[:7], y[:7])
    dated = pd.Series(y + t / 9, pd.date_range("2020-01-01", periods=120), name="level")
    transformers = (
        delay(output_bits=8),
        oe.EchoStateReservoir(6),
        oe.ReservoirStack([delay(), delay()]),
    )
    readouts = (
        oe.RidgeReadout(),
        oe.OrthogonalLeastSquares(1),
        oe.GLMReadout(),
        oe.RecursiveReadout(),
    )
    plain = [model.fit(X, y) for model in (*transformers, *readouts, oe.PolynomialRegressor())]
    plain += [model.fit(X, LABELS) for model in (oe.ClassifierReadout(), oe.PolynomialClassifier())]
    plain += [oe.ReservoirClassifier(delay()).fit(X, LABELS), stream]
    plain += [oe.ReservoirRegressor(delay(), degree=2).fit(X, y), oe.PolynomialBasis().fit(X)]
    plain += [oe.Forecaster(oe.ReservoirRegressor(delay()), trend=True, season=7).fit(dated)]
    plain += [ecg.BeatClassifier(4, random_state=0).fit([pulses()])]
    return {type(model).__name__: model for model in plain} | {
        "JointBasis": oe.PolynomialBasis("joint").fit(X),
        "Smoother": oe.Forecaster().fit(np.exp(dated[:40] / 9)),
    }


def output(model):
    if hasattr(model, "label"):
        return model.label(pulses())["p_V"].to_numpy()
    if hasattr(model, "forecast"):
        return np.array(model.forecast_interval(5))
    method = next(n for n in ("predict_proba", "predict", "run", "transform") if hasattr(model, n))
    return getattr(model, method)(X[:9])


def write(folder):
    for name, model in make_all().items():
        if not (path := Path(folder, f"{name}.npz")).exists():
            oe.save(model, path, notes={"output": output(copy.deepcopy(model))})
    if not (store := Path(folder, "sweep.sqlite")).exists():
        oe.sweep(*SWEEP, t[:, None] % 7, t % 5, store=store)


if __name__ == "__main__":
    write(sys.argv[1])
