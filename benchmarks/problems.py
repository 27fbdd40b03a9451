"""Problems that both the benchmarks and the tests pose."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from orthoecho import Forecaster, nrmse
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


def truss(e1, e2, a1, a2, *loads):
    """The deflection at mid-span of a 23-bar truss under six loads."""
    chords = np.dot([36, 100, 140, 140, 100, 36], loads) / (e1 * a1)
    return chords + np.sqrt(2) * np.dot([2, 6, 10, 10, 6, 2], loads) / (e2 * a2)


def oscillator(mass, mass2, spring, spring2, damping, damping2, noise, capacity):
    """The margin of force in the secondary spring of two oscillators under white noise."""
    first, second = np.sqrt(spring / mass), np.sqrt(spring2 / mass2)
    frequency, mean_damping = (first + second) / 2, (damping + damping2) / 2
    detuning = (first - second) / frequency
    width = damping * damping2 * (4 * mean_damping**2 + detuning**2)
    width += mass2 / mass * mean_damping**2
    drive = (damping * first**3 + damping2 * second**3) * first / frequency**4
    return capacity - 3 * spring2 * np.sqrt(np.pi * noise * drive / (16 * second**3 * width))


def g_function(*x):
    pairs = zip(x, (1, 2, 5, 10, 20, 50, 100, 500), strict=True)
    return math.prod((np.abs(4 * own - 2) + calm) / (1 + calm) for own, calm in pairs)


def morris(*x):
    w = {i: 2 * (1.1 * v / (v + 0.1) if i in (3, 5, 7) else v) - 1 for i, v in enumerate(x, 1)}
    y = sum((20 if i <= 10 else (-1) ** i) * w[i] for i in w)
    y += sum((-15 if j <= 6 else (-1) ** (i + j)) * w[i] * w[j] for i, j in combinations(w, 2))
    y -= sum(10 * w[i] * w[j] * w[k] for i, j, k in combinations(range(1, 6), 3))
    return y + 5 * w[1] * w[2] * w[3] * w[4]


def hundred(*inputs):
    x = dict(enumerate(inputs, 1))
    y = 3 + sum(i * (v**3 - 5 * v + np.log(v**2 + v**4) / 3) for i, v in x.items()) / 100
    return y + x[1] * x[2] ** 2 + x[2] * x[4] - x[3] * x[5] + x[51] + x[50] * x[54] ** 2


def _uniform(low, high):
    return stats.uniform(low, high - low)


def _lognormal(mean, variation):
    spread = 1 + variation**2
    return stats.lognorm(np.sqrt(np.log(spread)), scale=mean / np.sqrt(spread))


def _gumbel(mean, deviation):
    scale = deviation / stats.gumbel_r.std()
    return stats.gumbel_r(mean - scale * stats.gumbel_r.mean(), scale)


class Surrogate(NamedTuple):
    """A costly model's stand-in: a function, its inputs' distributions, and the runs allowed."""

    formula: object
    distributions: list
    n_runs: int

    def at(self, shares):
        columns = [own.ppf(u) for own, u in zip(self.distributions, shares.T, strict=True)]
        return np.column_stack(columns), self.formula(*columns)

    def sample(self, seed, n_runs=None):
        """A Latin hypercube: each input has one run in each of its equally likely strata."""
        rng, n_runs = np.random.default_rng(seed), n_runs or self.n_runs
        strata = np.column_stack([rng.permutation(n_runs) for _ in self.distributions])
        return self.at((strata + rng.random(strata.shape)) / n_runs)

    def error(self, predict):
        """RMSE over the deviation, on fresh points."""
        X, y = self.at(np.random.default_rng(123456).random((10_000, len(self.distributions))))
        return nrmse(y, predict(X))


SURROGATES = {
    "truss": Surrogate(truss, [
        *(_lognormal(mean, 0.1) for mean in (2.1e11, 2.1e11, 2e-3, 1e-3)),
        *[_gumbel(5e4, 7.5e3)] * 6,
    ], 100),
    "borehole": Surrogate(borehole, [
        stats.norm(0.1, 0.0161812), stats.lognorm(1.0056, scale=np.exp(7.71)),
        *(_uniform(*pair) for pair in FUNCTIONS["borehole"].bounds[2:]),
    ], 200),
    "oscillator": Surrogate(oscillator, [
        _lognormal(1.5, 0.1), _lognormal(0.01, 0.1), _lognormal(1, 0.2), _lognormal(0.01, 0.2),
        _lognormal(0.05, 0.4), _lognormal(0.02, 0.5), _lognormal(100, 0.1), _lognormal(15, 0.1),
    ], 400),
    "g-function": Surrogate(g_function, [_uniform(0, 1)] * 8, 400),
    "Morris": Surrogate(morris, [_uniform(0, 1)] * 20, 400),
    "hundred": Surrogate(hundred, [_uniform(1, 3 if i == 20 else 2) for i in range(1, 101)], 400),
}  # fmt: skip

REGRESSION_TABLES = """
    abalone airfoil california concrete cpu_small energy kin8nm machine_cpu pendulum protein servo
    tecator triazines wine_red yacht
""".split()  # noqa: SIM905
LABEL_TABLES = ["credit_g", "glass", "ionosphere", "segment", "spambase"]


def load_frame(name):
    """One of those tables: a DataFrame, with text as categories, and its last column."""
    frame = pd.read_csv(
        data_folder() / ("labels" if name in LABEL_TABLES else "tables") / f"{name}.csv"
    )
    X = frame.iloc[:, :-1]
    texts = X.select_dtypes(exclude="number")
    return X.astype(dict.fromkeys(texts, "category")), frame.iloc[:, -1].to_numpy()


def worst_coverage(y, predicted, lower, upper):
    """The least share of the targets within their intervals, over the predictions' fifths."""
    is_covered = ((lower <= y) & (y <= upper))[np.argsort(predicted, kind="stable")]
    return min(fifth.mean() for fifth in np.array_split(is_covered, 5))
