"""Fit ever larger state-space models, each going on from the last.

``pieces`` are arrays of rows [y, u], each of which starts in an unknown state. Work is counted in
multiplications, so the same call always gives the same model. ``tell`` is called after each step.
A function returns None where there is no usable model.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.threads import serial_blas
from orthoecho.forecast.state_space import growth, subspace
from orthoecho.forecast.state_space.free_run import Fit, FreeRun, with_best_drive
from orthoecho.forecast.state_space.sensitivities import parameters_of
from orthoecho.forecast.state_space.stability import stabilised
from orthoecho.forecast.state_space.stretches import Stretches, cut
from orthoecho.solvers.gauss_newton import descend
from orthoecho.stages import StateSpace

type Tell = Callable[[], object] | None


class Rung(NamedTuple):
    """What to add to a model, and how long to fit it then."""

    n_states: int = 0
    n_components: int = 0  # Of a new polynomial.
    degree: int = 3
    share: float = 0.2  # Of the work that a whole ladder may take.
    most_steps: int = 60
    most_rows: int = 20_000
    length: int = 1000  # Of a stretch.
    damping: float = 1e-2


LADDER = (
    Rung(n_components=3, share=0.1, most_rows=10_000),
    Rung(n_states=2, share=0.15),
    Rung(n_states=2, share=0.2),
    Rung(n_components=3, share=0.25),
)
_ORDERS = (1, 2, 3, 4, 6, 8, 12, 16)
_TRIAL = Rung(share=0.01, most_steps=10, most_rows=6000)
_LINEAR = Rung(share=0.04, most_steps=30, most_rows=10_000)
_REFIT = Rung(share=0.2, most_steps=30, most_rows=100_000, damping=1e-5)
# A state must lower the log of the error by this much, for the smaller and the larger proposal.
_PRICES = 0.1, 0.02
# A ladder's work follows the number of rows, within this range.
_WORK_A_ROW, _ROWS_PAID = 1e7, (6000, 100_000)
_FEWEST_ROWS, _FEWEST_STEPS = 3000, 2
# The descent ends when so many steps together gain less than this share.
_PATIENCE, _LEAST_GAIN = 8, 2e-3


def climb(
    pieces: list[Floats], n_outputs: int, seed: int = 0, tell: Tell = None
) -> Iterator[StateSpace]:
    """A linear model, and then each rung of ``LADDER``. The caller stops when it has enough."""
    orders = propose_orders(pieces, n_outputs, tell)
    model = fit_linear(pieces, n_outputs, orders[ORD], tell) if orders else None
    rungs = iter(LADDER)
    while model:
        yield model
        rung = next(rungs, None)
        model = grow(model, pieces, rung, seed, tell) if rung else None


ORD = 0


def propose_orders(pieces: list[Floats], n_outputs: int, tell: Tell = None) -> list[int]:
    """Up to two orders, the smaller first, past which a briefly fitted linear model gains little."""
    with serial_blas():
        fits = _linear_fits(pieces, n_outputs, _ORDERS, _TRIAL, tell)
    if not fits:
        return []
    orders = np.array([fit.model.order for fit in fits])
    # Rounding is no reason for more states.
    errors = np.log([np.mean(fit.residuals**2) + 1e-12 for fit in fits])
    return sorted({int(orders[np.argmin(errors + price * orders)]) for price in _PRICES})


def fit_linear(
    pieces: list[Floats], n_outputs: int, order: int, tell: Tell = None
) -> StateSpace | None:
    """A linear model: the subspace estimate, fitted to its free run."""
    with serial_blas():
        fits = _linear_fits(pieces, n_outputs, [order], _LINEAR, tell)
    return fits[0].model if fits else None


def grow(
    model: StateSpace, pieces: list[Floats], rung: Rung, seed: int = 0, tell: Tell = None
) -> StateSpace | None:
    """Add what the rung says to a model, and fit it all."""
    if (stretches := _stretches(pieces, model.n_outputs, rung)) is None:
        return None
    rng = np.random.default_rng([seed, model.weights.size])
    with serial_blas():
        model = growth.with_states(growth.whitened(model, stretches), rung.n_states, rng)
        if rung.n_components:
            model = growth.with_terms(model, stretches, rung.n_components, rung.degree, rng)
        fit = _refine(model, stretches, _work(pieces, rung), rung, tell)
        return growth.with_range(fit.model, stretches) if fit else None


def refit(model: StateSpace, pieces: list[Floats], tell: Tell = None) -> StateSpace | None:
    """Go on fitting a model, on other rows."""
    return grow(model, pieces, _REFIT, tell=tell)


def _linear_fits(
    pieces: list[Floats], n_outputs: int, orders: Iterable[int], rung: Rung, tell: Tell
) -> list[Fit]:
    if (stretches := _stretches(pieces, n_outputs, rung)) is None:
        return []
    fits = (
        _refine(
            with_best_drive(stabilised(model), stretches),
            stretches,
            _work(pieces, rung),
            rung,
            tell,
        )
        for model in subspace.estimates(pieces, n_outputs, orders)
    )
    return [fit for fit in fits if fit]


def _stretches(pieces: list[Floats], n_outputs: int, rung: Rung) -> Stretches | None:
    n_rows = sum(map(len, pieces))
    if n_rows < 4 or not all(np.isfinite(piece).all() for piece in pieces):
        return None
    stretches = cut(pieces, n_outputs, min(max(n_rows, _FEWEST_ROWS), rung.most_rows), rung.length)
    return stretches if stretches.is_scored.any() else None


def _work(pieces: list[Floats], rung: Rung) -> float:
    return rung.share * _WORK_A_ROW * float(np.clip(sum(map(len, pieces)), *_ROWS_PAID))


def _refine(
    model: StateSpace, stretches: Stretches, work: float, rung: Rung, tell: Tell
) -> Fit | None:
    model = growth.whitened(model, stretches)
    problem = FreeRun(model, stretches)
    if (fit := problem.at(parameters_of(model))) is None:
        return None
    # For each row: JᵀJ, the sensitivities, and what does not depend on the size.
    size, order, n_outputs = len(fit.parameters), model.order, model.n_outputs
    cost = n_outputs * size**2 + 3 * size * order * (order + n_outputs) + 12_000
    n_steps = min(max(int(work / cost / len(stretches.targets)), _FEWEST_STEPS), rung.most_steps)
    losses = [fit.loss]
    for fit in islice(descend(problem, fit, rung.damping), n_steps):
        losses.append(fit.loss)
        if tell:
            tell()
        if len(losses) > _PATIENCE and fit.loss > (1 - _LEAST_GAIN) * losses[-1 - _PATIENCE]:
            break
    return fit
