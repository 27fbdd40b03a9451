"""The linear system that small deviations of a forecaster's free run obey.

Each member is a map (x, u) → (x⁺, y), where x holds the real numbers of its state. Its derivatives
are the matrices [[A, B], [C, D]], and the members stand in parallel.
"""

import warnings
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.linalg import block_diag, lstsq

from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.machine import DivergenceError
from orthoecho.forecast.backtests import warmup_rows
from orthoecho.forecast.free_run import slopes
from orthoecho.forecast.runs import Ending, LimitWarning
from orthoecho.stages import DelayLine, Loop, Member, State
from orthoecho.stages.base import PREDICTION_NOISE, has_memory, layers_of, walk

if TYPE_CHECKING:
    from scipy.signal import StateSpace

MOST_STATES = 5000
# These are in the deviations of each state and input over the last training rows.
_STEP, _SETTLED, _FARTHEST = 1e-6, 1e-7, 1e6
# With a pole this near 1, the equilibrium is a matter of rounding.
_INTEGRATOR = 1e-7
_N_SNAPSHOTS, _N_NEWTON_STEPS = 30, 12


class OperatingPoint(NamedTuple):
    """The values from which a linearised system's inputs and outputs deviate."""

    inputs: Floats
    outputs: Floats


def linearised(
    ending: Ending, means: Floats, inputs: Floats | None, outputs: Floats | None, dt: float
) -> StateSpace:
    """Any trend and seasons stay as they are at the end of the series."""
    from scipy.signal import StateSpace

    count, blocks, is_found, is_held = ending.average.n_variables, [], True, False
    inputs, reached = means[count:] if inputs is None else inputs, np.zeros(count)
    for member in ending.average.members:
        fixed, own = member.trend_season, member.variables
        recent = member.remainders(ending.recent, ending.time - len(ending.recent))
        known = 0.0 if fixed.weights is None else fixed.values(ending.time, 1)[0]
        level = means[own] if fixed.weights is None else recent[:, : len(own)].mean(axis=0)
        level = level if outputs is None else fixed.scaled(outputs[own]) - known
        system = _Map(member, recent, level, inputs)
        x = system.start
        if outputs is None and (found := system.equilibrium()) is not None:
            x, level = found, system.step(found, inputs)[len(x) :]
        elif outputs is None:
            is_found = False
        is_held |= bool(member.is_held(np.append(level, inputs)[None])[0])
        y = fixed.unscaled(level + known)
        reached[own] += member.share * y
        weights = (
            np.eye(count)[:, own]
            * member.share
            * (y + fixed.shift if fixed.is_logarithmic else 1.0)
        )
        A, B, C, D = _observed(system.derivatives(x), len(x))
        blocks.append((A, B, weights @ C, weights @ D))
    if not is_found:
        warnings.warn(
            "The model has no single equilibrium under these inputs, as an integrator has none, so "
            "it is linearised at the mean of its outputs. To choose the point, give outputs=.",
            stacklevel=3,
        )
    if is_held:
        warnings.warn(
            "The operating point lies far outside what the model was fitted to. There a limit "
            "holds the model, so do not trust it.",
            LimitWarning,
            stacklevel=3,
        )
    As, Bs, Cs, Ds = zip(*blocks, strict=True)
    whole = StateSpace(block_diag(*As), np.vstack(Bs), np.hstack(Cs), np.sum(Ds, axis=0), dt=dt)
    whole.operating_point = OperatingPoint(inputs.copy(), reached)
    return whole


class _Map:
    """A member's model. Its ``start`` is the state after many rows of ``level`` and ``inputs``."""

    def __init__(self, member: Member, recent: Floats, level: Floats, inputs: Floats) -> None:
        self._model, self._recent, self._inputs = member.model, recent, inputs
        for stage in walk((member.model,)):
            if isinstance(stage, DelayLine) and (stage.input_converter or stage.output_converter):
                raise ValueError(
                    "A reservoir with converters moves in steps, so it has no slopes: fit it "
                    "without input_bits and output_bits."
                )
        self._running = running = member.model.start(PREDICTION_NOISE)
        self._unknown, self._n_rows = np.full(len(level), np.nan), warmup_rows([member])
        snapshots = []
        for rows in np.array_split(recent, min(_N_SNAPSHOTS, len(recent))):
            running.apply(rows)
            snapshots.append(_numbers(running.state))
        deviations = np.append(np.std(snapshots, axis=0), recent[:, len(level) :].std(axis=0))
        sizes = np.abs(np.append(snapshots[-1], inputs))
        self._units = np.where(deviations > _STEP * sizes, deviations, np.maximum(sizes, 1.0))
        running.apply(np.tile(np.append(level, inputs), (self._n_rows, 1)))
        self._state, self.start = running.state, _numbers(running.state)
        if len(self.start) > MOST_STATES:
            raise ValueError(
                f"The model has {len(self.start):,} states, and at most {MOST_STATES:,} can be "
                "linearised: fit it with fewer nodes or lags."
            )

    def step(self, x: Floats, u: Floats, n_rows: int = 1) -> Floats:
        """The state after so many free rows, and then the last one's outputs."""
        self._running.restore(_with_numbers(self._state, x))
        y = self._running.apply(np.tile(np.append(self._unknown, u), (n_rows, 1)))
        return np.append(_numbers(self._running.state), y[-1])

    def derivatives(self, x: Floats) -> Floats:
        """[[A, B], [C, D]]."""
        if isinstance(self._model, Loop) and not has_memory(self._model.stages):
            return _of_lags(self._model, np.append(x, self._unknown), self._inputs, self._recent)
        point, columns = np.append(x, self._inputs), []
        for index, step in enumerate(_STEP * self._units):
            up, down = point.copy(), point.copy()
            up[index], down[index] = up[index] + step, down[index] - step
            above, below = (self.step(one[: len(x)], one[len(x) :]) for one in (up, down))
            columns.append((above - below) / (up[index] - down[index]))
        return np.transpose(columns)

    def equilibrium(self) -> Floats | None:
        """Where a free run settles; or else, as an unstable one, the nearest to the start."""
        n, units = len(self.start), self._units[: len(self.start)]
        for n_rows in self._n_rows, 1:
            try:
                with np.errstate(all="ignore"):
                    x = self.step(self.start, self._inputs, n_rows)[:n]
                    has_settled = np.all(np.abs(self._change(x)) < _SETTLED**0.5)
                    if (has_settled or n_rows == 1) and (
                        found := self._newton(x, units)
                    ) is not None:
                        return found
            except DivergenceError:
                continue
        return None

    def _change(self, x: Floats) -> Floats:
        return (self.step(x, self._inputs)[: len(x)] - x) / self._units[: len(x)]

    def _newton(self, x: Floats, units: Floats) -> Floats | None:
        for _ in range(_N_NEWTON_STEPS if len(x) else 0):
            A = self.derivatives(x)[: len(x), : len(x)] * units / units[:, None]
            if not np.isfinite(A).all() or np.abs(np.linalg.eigvals(A) - 1).min() < _INTEGRATOR:
                return None
            move = lstsq(np.eye(len(x)) - A, self._change(x), cond=1e-15)[0]
            x = x + units * move
            if np.abs(move).max() < _SETTLED:
                return x
            if not np.abs(move).max() < _FARTHEST:
                return None
        return None if len(x) else x


def _of_lags(loop: Loop, earlier: Floats, inputs: Floats, recent: Floats) -> Floats:
    """The state is the earlier rows, the oldest first, and a step shifts them by one."""
    values, width, count = np.append(earlier, inputs), loop.n_columns, loop.n_outputs
    n = len(values) - width
    places = n - loop.lags.lags * width + loop.lags.columns
    # The other rows only give the size of a small step.
    rows = np.vstack([values[places], loop.lags.rows(recent)[:: len(recent) // _N_SNAPSHOTS + 1]])
    gains = np.zeros((count, len(values)))
    gains[:, places] = slopes(loop.stages, rows, np.arange(len(places)))[0]
    after = np.eye(len(values))
    after[n : n + count] = gains
    return np.delete(np.vstack([after[width:], gains]), np.arange(n, n + count), axis=1)


def _observed(matrix: Floats, n: int) -> tuple[Floats, Floats, Floats, Floats]:
    """A, B, C and D, without the states that no output ever depends on."""
    is_used = newest = matrix[n:, :n].any(axis=0)
    while newest.any():
        newest = matrix[:n, :n][newest].any(axis=0) & ~is_used
        is_used = is_used | newest
    used = np.flatnonzero(is_used)
    return matrix[np.ix_(used, used)], matrix[used, n:], matrix[n:, used], matrix[n:, n:]


def _real_parts(state: State) -> list[tuple[State, str]]:
    layers = ((layer, name) for layer in layers_of(state) for name in layer)
    return [(layer, name) for layer, name in layers if np.asarray(layer[name]).dtype.kind == "f"]


def _numbers(state: State) -> Floats:
    return np.concatenate([np.ravel(layer[name]) for layer, name in _real_parts(state)])


def _with_numbers(state: State, x: Floats) -> State:
    state, first = {"layers": [*map(dict, layers_of(state))]}, 0
    for layer, name in _real_parts(state):
        own = x[first : (first := first + np.size(layer[name]))]
        layer[name] = own.reshape(np.shape(layer[name]))[()]
    return state
