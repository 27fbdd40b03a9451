"""A forecaster of each kind, fitted to a stable system."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import orthoecho as oe
from orthoecho.forecast.one_step import component_stages
from orthoecho.forecast.seasons import fit_trend_season
from orthoecho.forecast.smoother import fit_smoothing
from orthoecho.stages import Average, Member, StateSpace, TrendSeason

rng = np.random.default_rng(0)
U, NEW = rng.uniform(-1, 1, (500, 2)), rng.uniform(-0.8, 0.8, (3000, 2))
LINEAR = lfilter([0, 1, 0.5], [1, -1.5, 0.7], U[:, 0]) + lfilter([0.3], [1, -1.5, 0.7], U[:, 1])
CURVED = np.zeros(len(U))
for t in range(1, len(U)):
    CURVED[t] = 0.5 * CURVED[t - 1] - 0.1 * CURVED[t - 1] ** 2 + U[t, 0] + 0.3 * U[t - 1, 1] ** 2
NOISY = CURVED + rng.normal(0, 0.02, len(U))
SALES = np.exp(0.002 * np.arange(200) + 0.2 * np.sin(np.arange(200) * 2 * np.pi / 7))
SALES *= np.exp(np.cumsum(rng.normal(0, 0.02, 200)))


def fitted(model, y, X=U, **settings):
    settings = {"lags": 2, "input_lags": 2, "trend": False, "season": None} | settings
    return oe.Forecaster(model, random_state=0, **settings).fit(y, X)


def with_members(model, *members):
    """A copy of a forecaster that runs these instead."""
    saved, other = model.saved(), oe.Forecaster()
    average, floor = saved.stages
    stages = Average(members, average.n_variables, average.n_columns), floor
    other.restore(stages, replace(saved.findings, model=None), [])
    return other


def member_of(kind):
    return forecaster(kind).stages_[-2].members[0]


def components():
    member = member_of("linear")
    rows = member.model.lags.rows(np.c_[NOISY, U])
    loop = replace(member.model, stages=component_stages(rows, NOISY[2:, None], 4, 2))
    return with_members(forecaster("polynomial"), replace(member, model=loop))


def smoothing():
    fixed, stage = fit_smoothing(TrendSeason(False, (7.0,), True), SALES[:, None])
    member = Member(np.arange(1), 1.0, fixed, stage, np.array([[-np.inf], [np.inf]]))
    return with_members(fitted(oe.RidgeReadout(1.0), SALES, None), member)


def state_space():
    stage = StateSpace(
        centre=np.array([0.1, 0.0, 0.2]),
        scale=np.array([2.0, 0.6, 0.5]),
        weights=np.array([
            [1.0, 0.3, 0.1, 0.0, 0.0, 0.02, 0.0],
            [0.6, -0.4, 0.5, 0.0, 0.1, 0.0, -0.02],
            [0.4, 0.6, 0.0, 0.3, 0.0, 0.03, 0.0],
        ]),
        gain=np.array([[0.4], [0.2]]),
        projection=np.eye(2, 5),
        limits=np.full(2, 4.0),
        terms=np.array([[1, 1], [3, 0]], dtype=np.int16),
    )  # fmt: skip
    return with_members(forecaster("polynomial"), replace(member_of("linear"), model=stage))


def average():
    shares = {"polynomial": 0.5, "reservoir": 0.25, "components": 0.125, "state space": 0.125}
    members = (replace(member_of(kind), share=share) for kind, share in shares.items())
    return with_members(forecaster("polynomial"), *members)


def apart():
    fixed = fit_trend_season(TrendSeason(True, (11.0,)), LINEAR[:, None])
    second = replace(member_of("linear"), variables=np.array([1]), trend_season=fixed)
    both = fitted(oe.RidgeReadout(1.0), np.c_[CURVED, LINEAR])
    return with_members(both, second, member_of("polynomial"))


def reservoir(expansion):
    model = oe.ReservoirRegressor(expansion, oe.RidgeReadout(1e-2), random_state=0)
    return fitted(model, NOISY, lags=1, input_lags=0)


KINDS = {
    "linear": lambda: fitted(oe.RidgeReadout(0.0), LINEAR),
    "polynomial": lambda: fitted(oe.PolynomialRegressor(degree=2), CURVED, lags=1, input_lags=1),
    "components": components,
    "reservoir": lambda: reservoir(oe.DelayReservoir(20)),
    "echo": lambda: reservoir(oe.EchoStateReservoir(15)),
    "smoothing": smoothing,
    "seasonal": lambda: fitted(oe.RidgeReadout(1e-3), SALES, None, trend=True, season=7),
    "state space": state_space,
    "average": average,
    "apart": apart,
    "together": lambda: fitted(oe.RidgeReadout(1.0), np.c_[CURVED, LINEAR]),
    "no feedback": lambda: fitted(oe.RidgeReadout(1.0), CURVED, lags=0, input_lags=0),
}


@cache
def forecaster(kind):
    return KINDS[kind]()


def example(kind, n_rows):
    """The model, new inputs or their number, and measured outputs for so many rows."""
    model = forecaster(kind)
    average = model.stages_[-2]
    is_driven = average.n_columns > average.n_variables
    y = np.resize(NOISY if is_driven else SALES, n_rows)
    y = np.c_[y, -y] if average.n_variables > 1 else y
    return model, NEW[:n_rows] if is_driven else None, y


def with_categories():
    frame = pd.DataFrame({"u": U[:, 0], "valve": np.where(U[:, 1] > 0, "open", "shut")})
    y = pd.Series(lfilter([1], [1, -0.5], U[:, 0] + (U[:, 1] > 0)), name="flow")
    return fitted(oe.RidgeReadout(1e-6), y, frame, lags=1, input_lags=1), frame
