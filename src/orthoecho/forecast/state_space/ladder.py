"""Fit ever larger state-space models, each going on from the last.

``pieces`` are arrays of rows [y, u], each of which starts in an unknown state. Work is counted in
multiplications, so the same call always gives the same model.
A function returns None where there is no usable model.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.threads import serial_blas
from orthoecho.forecast.state_space import growth, subspace
from orthoecho.forecast.state_space.free_run import Fit, FreeRun
from orthoecho.forecast.state_space.growth import Addition
from orthoecho.forecast.state_space.sensitivities import parameters_of
from orthoecho.forecast.state_space.start import first_model
from orthoecho.forecast.state_space.stretches import Stretches, cut
from orthoecho.solvers.gauss_newton import descend
from orthoecho.stages import StateSpace


class Rung(NamedTuple):
    """What to add to a model, and how long to fit it then."""

    n_states: int = 0
    additions: tuple[Addition, ...] = ()
    share: float = 0.2  # Of the work that a whole ladder may take.
    most_steps: int = 60
    most_rows: int = 40_000


_SATURATIONS = Addition(3, (1, 1), 1.5)
# This one is exact far past the data. Fitted before the saturations, it can trap the descent.
_WIDE_CUBIC = Addition(1, (2, 3), 8.0)
_JOINT_CUBIC = Addition(3, (1, 3), 1.5, is_random=True)
# Each rung must help by itself, or a search would stop short. Terms gain little where states are
# missing, so the second adds both.
LADDER = (
    Rung(additions=(_SATURATIONS,), share=0.08, most_rows=20_000),
    Rung(n_states=2, additions=(_WIDE_CUBIC, _JOINT_CUBIC), share=0.25),
    Rung(n_states=2, share=0.35),
)
_ORDERS = (1, 2, 3, 4, 6, 8, 12, 16)
_TRIAL = Rung(share=0.01, most_steps=10, most_rows=6000)
_LINEAR = Rung(share=0.04, most_steps=30, most_rows=10_000)
_REFIT = Rung(share=0.2, most_steps=30, most_rows=100_000)
# A state must lower the log of the error by this, over the root of the rows paid for.
_PRICE, _JUDGING_ROWS = 8.0, 40_000
# A ladder's work, in multiplications, follows the number of rows, within this range.
_WORK_A_ROW, _ROWS_PAID = 1e7, (5000, 100_000)
_FEWEST_ROWS, _FEWEST_STEPS = 3000, 2
# The weights' decay is 1 at so many rows. It falls fast, since it only serves short recordings.
_DECAY_ROWS = 3000
# Every start is near a fitted model, and the first steps would be wasted under more.
_DAMPING = 1e-4
# The descent ends when so many steps together gain less than this share.
_PATIENCE, _LEAST_GAIN = 8, 2e-3


def first_rung(pieces: list[Floats], n_outputs: int) -> StateSpace | None:
    """The linear model from which ``LADDER`` goes on."""
    order = propose_order(pieces, n_outputs)
    return fit_linear(pieces, n_outputs, order) if order else None


def propose_order(pieces: list[Floats], n_outputs: int) -> int | None:
    """The order past which a briefly fitted linear model gains little."""
    price, errors = _PRICE / np.sqrt(np.clip(_count(pieces), *_ROWS_PAID)), dict[int, float]()
    # Spare states can learn a few stretches by heart, so the orders are judged on more.
    best, more = None, _stretches(pieces, n_outputs, _REFIT._replace(most_rows=_JUDGING_ROWS))
    with serial_blas():
        for fit in _linear_fits(pieces, n_outputs, _ORDERS, _TRIAL):
            judged = FreeRun(fit.model, more).at(fit.parameters) if more else None
            # Rounding is no reason for more states.
            errors[fit.model.order] = np.log(np.mean((judged or fit).residuals ** 2) + 1e-12)
            best = min(errors, key=lambda order: errors[order] + price * order)
            if fit.model.order >= 2 * best + 4:
                break
    return best


def fit_linear(pieces: list[Floats], n_outputs: int, order: int) -> StateSpace | None:
    """A linear model: the subspace estimate, fitted to its free run."""
    with serial_blas():
        fit = next(_linear_fits(pieces, n_outputs, [order], _LINEAR), None)
    return fit.model if fit else None


def grow(model: StateSpace, pieces: list[Floats], rung: Rung, seed: int = 0) -> StateSpace | None:
    """Add what the rung says to a model, and fit it all."""
    if (stretches := _stretches(pieces, model.n_outputs, rung)) is None:
        return None
    rng = np.random.default_rng([seed, model.weights.size])
    with serial_blas():
        model = growth.with_states(growth.whitened(model, stretches), rung.n_states, rng)
        for addition in rung.additions:
            model = growth.with_terms(model, stretches, addition, rng)
        fit = _refine(model, stretches, _count(pieces), rung)
        return fit.model if fit else None


def refit(model: StateSpace, pieces: list[Floats]) -> StateSpace | None:
    """Go on fitting a model, on other rows."""
    return grow(model, pieces, _REFIT)


def _linear_fits(
    pieces: list[Floats], n_outputs: int, orders: Iterable[int], rung: Rung
) -> Iterator[Fit]:
    if (stretches := _stretches(pieces, n_outputs, rung)) is None:
        return
    for estimate in subspace.estimates(pieces, n_outputs, orders):
        model = first_model(estimate, stretches)
        if model and (fit := _refine(model, stretches, _count(pieces), rung)):
            yield fit


def work_of(rung: Rung, n_rows: int) -> float:
    """The most multiplications that a rung takes on so many rows."""
    return rung.share * _WORK_A_ROW * float(np.clip(n_rows, *_ROWS_PAID))


def _stretches(pieces: list[Floats], n_outputs: int, rung: Rung) -> Stretches | None:
    n_rows = _count(pieces)
    if n_rows < 4 or not all(np.isfinite(piece).all() for piece in pieces):
        return None
    stretches = cut(pieces, n_outputs, min(max(n_rows, _FEWEST_ROWS), rung.most_rows))
    return stretches if stretches.is_scored.any() else None


def _count(pieces: list[Floats]) -> int:
    return sum(map(len, pieces))


def _refine(model: StateSpace, stretches: Stretches, n_rows: int, rung: Rung) -> Fit | None:
    model = growth.whitened(model, stretches)
    problem = FreeRun(model, stretches, (_DECAY_ROWS / n_rows) ** 2)
    if (fit := problem.at(parameters_of(model))) is None:
        return None
    # For each row: JᵀJ, the sensitivities, and what does not depend on the size.
    size, order, n_outputs = len(fit.parameters), model.order, model.n_outputs
    cost = n_outputs * size**2 + 3 * size * order * (order + n_outputs) + 12_000
    work = work_of(rung, n_rows)
    n_steps = min(max(int(work / cost / len(stretches.targets)), _FEWEST_STEPS), rung.most_steps)
    losses = [fit.loss]
    for better in islice(descend(problem, fit, _DAMPING), n_steps):
        losses.append((fit := better).loss)
        if len(losses) > _PATIENCE and fit.loss > (1 - _LEAST_GAIN) * losses[-1 - _PATIENCE]:
            break
    return fit
