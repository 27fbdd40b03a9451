"""Problems that both the benchmarks and the tests pose."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from orthoecho import Forecaster
from orthoecho.data.public import data_folder
from orthoecho.forecast.backtests import spread_origins
from orthoecho.tables.reading import read_table


def ishigami(x1, x2, x3):
    return np.sin(x1) + 7 * np.sin(x2) ** 2 + 0.1 * x3**4 * np.sin(x1)


def borehole(rw, r, tu, hu, tl, hl, length, kw):
    spread = np.log(r / rw)
    resistance = spread * (1 + 2 * length * tu / (spread * rw**2 * kw) + tu / tl)
    return 2 * np.pi * tu * (hu - hl) / resistance


def wing_weight(area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint):
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    burden = fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49
    return 0.036 * area**0.758 * shape * burden + area * paint


def friedman(x1, x2, x3, x4, x5, *unused):
    return 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5


class Function(NamedTuple):
    formula: object
    bounds: list

    def sample(self, n_rows, seed, noise=0.0):
        rng = np.random.default_rng(seed)
        X = rng.uniform(*np.transpose(self.bounds), (n_rows, len(self.bounds)))
        y = self.formula(*X.T)
        return X, y + noise * y.std() * rng.normal(size=n_rows)

    def error(self, predict):
        """RMSE over the deviation, on fresh points."""
        X, y = self.sample(10_000, seed=123456)
        return float(np.sqrt(np.mean((np.ravel(predict(X)) - y) ** 2)) / y.std())


FUNCTIONS = {
    "Ishigami": Function(ishigami, [(-np.pi, np.pi)] * 3),
    "borehole": Function(borehole, [
        (0.05, 0.15), (100, 50000), (63070, 115600), (990, 1110),
        (63.1, 116), (700, 820), (1120, 1680), (9855, 12045),
    ]),
    "wing weight": Function(wing_weight, [
        (150, 200), (220, 300), (6, 10), (-10, 10), (16, 45),
        (0.5, 1), (0.08, 0.18), (2.5, 6), (1700, 2500), (0.025, 0.08),
    ]),
    "Friedman": Function(friedman, [(0, 1)] * 20),
}  # fmt: skip
CASES = [
    ("Ishigami", 100),
    ("borehole", 200),
    ("borehole", 1000),
    ("wing weight", 500),
    ("Friedman", 2000),
]

# Each table's file and number of inputs. The target is the next column.
TABLES = {
    "yacht": ("yacht/yacht_hydrodynamics.data", 6),
    "airfoil": ("airfoil/airfoil_self_noise.dat", 5),
    "energy (Y1)": ("energy/ENB2012_data.xlsx", 8),
    "red wine": ("wine/winequality-red.csv", 11),
}


def load_table(name):
    file, n_inputs = TABLES[name]
    values = read_table(data_folder() / file).frame.to_numpy(float)
    return values[:, :n_inputs], values[:, n_inputs]


def load_vowels(part):
    """The Japanese vowels' sequences and speakers, for the part "train" or "test"."""
    values = np.loadtxt(data_folder() / f"japanese_vowels/ae.{part}")
    ends = np.flatnonzero((values == 1).all(axis=1))
    sequences = [rows[:-1] for rows in np.split(values, ends[:-1] + 1)]
    counts = 30 if part == "train" else [31, 35, 88, 44, 29, 24, 40, 50, 29]
    return sequences, np.repeat(np.arange(9), counts)


def load_silverbox():
    """(output, input) for the training rows, the multisine test and the arrow test."""
    u, y = read_table(data_folder() / "silverbox/SNLS80mV.csv").frame.to_numpy(float).T
    return [(y[a:b], u[a:b]) for a, b in ((40_650, 105_712), (105_712, 127_400), (100, 40_575))]


def silverbox_errors(fit):
    """Free-run RMS error in mV, after 50 samples. ``fit(y, u)`` gives simulate(u, y_init)."""
    train, *tests = load_silverbox()
    simulate = fit(*train)
    return [1e3 * np.sqrt(np.mean((np.ravel(simulate(u, y[:50])) - y)[50:] ** 2)) for y, u in tests]


def melbourne_errors():
    """RMSE of 30-day forecasts over the last two years, having seen the eight before."""
    path = data_folder() / "melbourne/daily-min-temperatures.csv"
    series = pd.read_csv(path, index_col=0, parse_dates=True)["Temp"].asfreq("D").ffill()
    train, test = series[:"1988"], series["1989":]
    errors = {"ours": Forecaster(random_state=0).fit(train).backtest(test, horizon=30)}
    rows = spread_origins(0, len(test), 30)[:, None] + np.arange(30)
    for name, part in (
        ("mean of the day of the year", "day_of_year"),
        ("mean of the month", "month"),
    ):
        means = train.groupby(getattr(train.index, part)).mean()
        errors[name] = (means[getattr(test.index, part)].to_numpy() - test.to_numpy())[rows]
    return {name: float(np.sqrt(np.mean(values**2))) for name, values in errors.items()}
