"""A small model of each kind, and all that it should answer.

``python -m tests.store.kinds FOLDER`` writes any that the folder lacks. The files under released/
must never be written again: they are what earlier releases saved.
"""

import copy
import math
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import orthoecho as oe
from orthoecho import ecg
from orthoecho.cli import main

t = np.arange(120.0)
X = np.c_[np.sin(0.7 * t) + np.cos(t**1.3), np.sin(t**1.1)]
y = X[:, 0] * X[:, 1] + np.roll(X[:, 0], 1)
LABELS = np.array(["low", "middle", "high"])[np.digitize(X[:, 0], [-0.5, 0.5])]
FRAME = pd.DataFrame(X, columns=["speed", "air flow"])
SEQUENCES = np.split(X, 20)
DATED = pd.Series(y + t / 9, pd.date_range("2020-01-01", periods=120), name="level")
SWEEP = oe.ReservoirRegressor(oe.DelayReservoir(5)), {"beta": [0.5, 0.7]}

# What `orthoecho fit` is given, for each file that it writes.
TABLE = FRAME.assign(
    ID=range(120),
    speed=np.where(t % 17 == 3, -200, FRAME.speed.where(t % 23 != 5)),
    kind=np.array(["old", "new"])[(t % 3 == 0) * 1],
    site=np.array(["north", "south", "west", None])[(t % 4).astype(int)],
    zone=(7 + 5 * (t % 5)).astype(int),
    run=(t // 40).astype(int),
    y=y + (t % 3 == 0) + t % 4 * X[:, 1] + (t % 5 == 1),
    grade=LABELS,
)
_SMALL = "--model reservoir --set n_nodes=6"
COMMANDS = {
    "polynomial": "--target y --ignore grade,run --categorical zone",
    "classifier": "--target grade --ignore y,run,zone --set n_terms=6",
    "reservoir": f"--target y --ignore grade,run {_SMALL} --tune --trials 3",
    "grouped": f"--target y --target zone --ignore grade --group run {_SMALL}",
}


def saturating(z):
    return math.atan(z)


def pulses():
    beats, is_wide = 200 + 290 * np.arange(40), np.arange(40) % 5 == 4
    signal = np.exp(-(((np.arange(12_000)[:, None] - beats) / (5 + 12 * is_wide)) ** 2)).sum(axis=1)
    signal += 0.01 * np.sin(np.arange(12_000) ** 1.2)
    return ecg.Record(signal, 360, beats=beats, labels=np.where(is_wide, "V", "N"))


def delay(**settings):
    return oe.DelayReservoir(6, random_state=0, **settings)


def echo(**settings):
    return oe.EchoStateReservoir(6, random_state=0, **settings)


def stack(*layers, **settings):
    return oe.ReservoirStack(list(layers), random_state=0, **settings)


def learning_stream():
    reservoir = delay(input_noise=0.1, input_delays=[2])
    stream = oe.ReservoirRegressor(reservoir, oe.RecursiveReadout(1e-3, 0.99)).fit(X, y).stream()
    stream.learn(X[:7], y[:7])
    return stream


def forecaster(model, series=DATED, inputs=None, **settings):
    return oe.Forecaster(model, random_state=0, **settings).fit(series, inputs)


def regressor(*parts, targets=y, inputs=X, **settings):
    return oe.ReservoirRegressor(*parts, **settings).fit(inputs, targets)


HARDWARE = {
    "node": "mackey_glass", "exponent": 2.5, "integrator": "rk4", "oversampling": 2,
    "delay_offset": -1.5, "input_bits": 7, "output_bits": 9, "state_noise": 0.01,
    "mask": X[:6].T, "bias": y[:6],
}  # fmt: skip
MONTHS = pd.period_range("2001-01", periods=120, freq="M")
KINDS = {
    "DelayReservoir": lambda: delay(output_bits=8).fit(X),
    "EchoStateReservoir": lambda: echo().fit(X),
    "ReservoirStack": lambda: stack(delay(), delay()).fit(X),
    "PolynomialBasis": lambda: oe.PolynomialBasis().fit(X),
    "JointBasis": lambda: oe.PolynomialBasis("joint").fit(X),
    "ChebyshevBasis": lambda: oe.PolynomialBasis("chebyshev", 2, norm=np.inf).fit(FRAME),
    "RidgeReadout": lambda: oe.RidgeReadout().fit(X, y),
    "RidgeByQR": lambda: oe.RidgeReadout(0).fit(FRAME, np.c_[y, t]),
    "OrthogonalLeastSquares": lambda: oe.OrthogonalLeastSquares(1).fit(X, y),
    "GLMReadout": lambda: oe.GLMReadout().fit(X, y),
    "PoissonReadout": lambda: oe.GLMReadout("poisson").fit(X, np.c_[t % 4, t % 3]),
    "RecursiveReadout": lambda: oe.RecursiveReadout().fit(X, y),
    "ClassifierReadout": lambda: oe.ClassifierReadout().fit(X, LABELS),
    "Hierarchy": lambda: oe.ClassifierReadout("hierarchical", "probit").fit(X, t % 4),
    "Threshold": lambda: oe.ClassifierReadout(threshold="auto", class_weight={True: 2}).fit(
        X, y > 0.8
    ),
    "PolynomialRegressor": lambda: oe.PolynomialRegressor().fit(X, y),
    "JointPolynomial": lambda: oe.PolynomialRegressor("joint", 3, extrapolate=True).fit(
        FRAME, np.c_[y, np.exp(X[:, 0])]
    ),
    "ConstantPolynomial": lambda: oe.PolynomialRegressor(bounds=(-3, 3)).fit(X, 0 * y + 2),
    "PolynomialClassifier": lambda: oe.PolynomialClassifier().fit(X, LABELS),
    "ReservoirClassifier": lambda: oe.ReservoirClassifier(delay()).fit(X, LABELS),
    "EchoClassifier": lambda: oe.ReservoirClassifier(echo(), oe.ClassifierReadout("ava")).fit(
        FRAME, LABELS.astype(object)
    ),
    "SequenceClassifier": lambda: oe.ReservoirClassifier(delay(input_noise=0.1)).fit(
        SEQUENCES, LABELS[:20]
    ),
    "ReservoirRegressor": lambda: regressor(delay(), degree=2),
    "Hardware": lambda: regressor(delay(**HARDWARE), oe.GLMReadout("gamma"), targets=y + 9),
    "Separated": lambda: regressor(
        delay(mode="separated", integrator="heun"), oe.OrthogonalLeastSquares(3), inputs=FRAME
    ),
    "OwnNode": lambda: regressor(delay(node=saturating), targets=np.c_[y, -y]),
    "NestedStack": lambda: regressor(
        stack(echo(topology="ring"), stack(delay(), echo(), arrangement="parallel"), delay())
    ),
    "PolynomialReadout": lambda: regressor(delay(), oe.PolynomialRegressor(degree=2)),
    "Tuned": lambda: oe.tune(oe.ReservoirRegressor(stack(delay())), X, y, trials=4, random_state=0),
    "Stream": learning_stream,
    "Forecaster": lambda: forecaster(oe.ReservoirRegressor(delay()), trend=True, season=7),
    "Smoother": lambda: forecaster(None, np.exp(DATED[:40] / 9)),
    "Equation": lambda: forecaster(oe.PolynomialRegressor(), y, X, lags=2, input_lags=[0, 1]),
    "LinearForecaster": lambda: forecaster(
        oe.RidgeReadout(1.0), FRAME.set_axis(MONTHS), trend=False, season=None
    ),
    "BeatClassifier": lambda: ecg.BeatClassifier(4, random_state=0).fit([pulses()]),
    "ClassicBeatClassifier": lambda: ecg.ClassicBeatClassifier(random_state=0).fit([pulses()]),
    "Unfitted": lambda: oe.ReservoirRegressor(delay(mask=X[:6].T, input_delays=(1, 2)), degree=2),
}
ATTRIBUTES = """
    alpha_ backtest_errors_ backtest_score_ bias_ coef_ degree_ degrees_ delayed_masks_ deviance_
    deviation_ error_reduction_ gamma_ input_weights_ intercept_ mask_ mean_ n_features_in_ n_iter_
    n_terms_ noise_ order_ phi_ recurrent_weights_ rest_ selected_ terms_ threshold_
    validation_error_ washout_ classes_ feature_names_in_ link_
""".split()  # noqa: SIM905


def inputs_for(model):
    names = getattr(model, "feature_names_in_", None)
    if names is not None:
        return pd.DataFrame(np.resize(X, (9, len(names))), columns=names)
    return SEQUENCES[:4] if getattr(model, "takes_sequences_", False) else X[:9]


def output(model):
    if hasattr(model, "label"):
        return model.label(pulses())["p_V"].to_numpy()
    if hasattr(model, "forecast"):
        return np.array(model.forecast_interval(5, X[:5] if model.input_lags != "auto" else None))
    if hasattr(model, "fit") and not hasattr(model, "n_features_in_"):
        model = copy.deepcopy(model).fit(X, y)
    method = next(n for n in ("predict_proba", "predict", "run", "transform") if hasattr(model, n))
    return getattr(model, method)(inputs_for(model))


def attributes(model, prefix=""):
    found = {prefix + name: getattr(model, name) for name in ATTRIBUTES if hasattr(model, name)}
    parts = {name: getattr(model, name, None) for name in ("reservoir_", "readout_", "model_")}
    for name, part in (parts | dict(enumerate(getattr(model, "layers_", [])))).items():
        found |= attributes(part, f"{prefix}{name}.") if hasattr(part, "get_params") else {}
    return found


def forecasts(model):
    inputs = X[:30] if model.input_lags != "auto" else None
    future = model.forecast(30, inputs)
    truth = np.asarray(future) + 0.1
    found = {"forecast": np.asarray(future), "index": [*map(str, getattr(future, "index", []))]}
    found |= {f"backtest {steps}": model.backtest(truth, inputs, steps) for steps in (1, 4)}
    found["simulate"] = np.asarray(model.simulate(30 if inputs is None else inputs, truth[:6]))
    return found | ({} if inputs is None else {"equation": model.equation()})


def answers(model):
    """All that the manual says a model can do. It works on a copy."""
    model = copy.deepcopy(model)
    found, rows = attributes(model) | {"output": output(copy.deepcopy(model))}, inputs_for(model)
    if hasattr(model, "forecast"):
        return found | forecasts(model)
    if hasattr(model, "learn") and hasattr(model, "step"):
        return found | {"learn": model.learn(X[:9], y[:9]), "step": model.step(X[9])}
    if hasattr(model, "with_each_readout"):
        found |= {name: output(one) for name, one in model.with_each_readout().items()}
    if not hasattr(model, "n_features_in_"):
        return found
    if hasattr(model, "tuning_"):
        found |= {"errors": model.tuning_["errors"], "tuned": sorted(model.tuning_["settings"])}
    if hasattr(model, "predict_proba"):
        found["labels"] = model.predict(rows)
    if hasattr(model, "stream"):
        found["from rest"] = model.predict(rows, warmup=[])
    if hasattr(model, "get_feature_names_out"):
        found |= {"names": model.get_feature_names_out(), "transform": model.transform(rows)}
    if hasattr(model, "sobol"):
        found |= {
            "interval": model.predict_interval(rows),
            "gradient": model.gradient(rows),
            "formula": model.formula(4),
            "sobol": [model.sobol(given).total for given in ("auto", "uniform", "data")],
            "path": model.selection_path()["term"].tolist(),
        }
    if hasattr(model, "partial_fit"):
        found["partial fit"] = model.partial_fit(rows, 2 * model.predict(rows)).coef_
    return found


def write(folder):
    for name, make in KINDS.items():
        if not (path := Path(folder, f"{name}.npz")).exists():
            model = make()
            oe.save(model, path, notes=answers(model))
    if not (store := Path(folder, "sweep.sqlite")).exists():
        oe.sweep(*SWEEP, t[:, None] % 7, t % 5, store=store)


def write_by_command(folder):
    """Each model beside what ``predict`` writes for its table."""
    (folder := Path(folder, "command")).mkdir(exist_ok=True)
    TABLE.to_csv(table := folder / "table.csv", index=False)
    for name, options in COMMANDS.items():
        if not (path := folder / f"{name}.npz").exists():
            main(["fit", str(table), *options.split(), "--missing", "-200", "-o", str(path)])
            main(["predict", str(path), str(table), "-o", str(path.with_suffix(".csv"))])


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    write(sys.argv[1])
    write_by_command(sys.argv[1])
