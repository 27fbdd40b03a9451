"""The penalty on a generalised linear model's weights, and the steps towards its minimum."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from orthoecho.core.arrays import Floats
from orthoecho.core.threads import in_threads
from orthoecho.solvers.deviance import Point
from orthoecho.solvers.likelihoods import Likelihood
from orthoecho.solvers.penalty_search import column_scale
from orthoecho.solvers.summaries import centred

_DAMPINGS = np.geomspace(1e-14, 1e4, 10)
_WORST_CONDITION = 1e10
_MOST_MOVES = 30
_LEAST_AUTOMATIC_PENALTY = 1e-11


class Step(NamedTuple):
    """A change of the weights, and the fall in the objective that it promises."""

    change: Floats
    decrement: float


class _Factor:
    """A matrix plus a diagonal, factorised with a unit diagonal."""

    def __init__(self, matrix: Floats, added: Floats) -> None:
        diagonal = matrix.diagonal() + added
        self._scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
        for damping in _DAMPINGS:
            system = matrix * self._scale[:, None]
            system *= self._scale
            np.fill_diagonal(system, 1 + damping)
            self._lower, failed = lapack.dpotrf(system.T, lower=True, overwrite_a=True)
            if not failed:
                break

    def solve(self, right: Floats) -> Floats:
        return self._scale * lapack.dpotrs(self._lower, self._scale * right, lower=True)[0]

    def is_ill_conditioned(self) -> bool:
        return bool(lapack.dpocon(self._lower, 1.0, uplo="L")[0] < 1 / _WORST_CONDITION)

    def inverse_diagonal(self) -> Floats:
        inverse = lapack.dtrtri(self._lower, lower=True)[0]
        return np.einsum("ij,ij->j", inverse, inverse) * np.square(self._scale)


class Stepper:
    """Newton's steps from the latest Hessian, with the BFGS correction for the moves since."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._to_blocks = likelihood.contrasts if likelihood.is_blockwise else None
        self._moves: deque[tuple[Floats, Floats]] = deque(maxlen=_MOST_MOVES)

    def renew(self, hessian: Floats, penalties: Floats) -> None:
        """Take a new Hessian. Moves stay useful beside one that leaves the couplings out."""
        self._hessian = hessian
        self.penalise(penalties)
        if self._to_blocks is None:
            self._moves.clear()

    def penalise(self, penalties: Floats) -> None:
        """Take a new penalty for each weight."""
        self._penalties, own = penalties, penalties[: self._hessian.shape[1]]
        self._factors = list(self._each(lambda block: _Factor(block, own), self._hessian))

    def step(self, point: Point) -> Step:
        """The step from a point, by the two loops of limited-memory BFGS."""
        gradient = point.gradient.ravel() + self._penalties * point.weights.ravel()
        moves = [(move, response + self._penalties * move) for move, response in self._moves]
        change, shares = -gradient, []
        for move, response in reversed(moves):
            shares.append(move @ change / (move @ response))
            change = change - shares[-1] * response
        change = self._solve(change)
        for move, response in moves:
            change += move * (shares.pop() - response @ change / (move @ response))
        return Step(change.reshape(point.weights.shape), float(-gradient @ change))

    def learn(self, before: Point, after: Point, *, was_cut: bool) -> None:
        """Note how the gradient answered a move. One that was cut discredits those noted."""
        move = (after.weights - before.weights).ravel()
        response = (after.gradient - before.gradient).ravel()
        if was_cut:
            self._moves.clear()
        elif move @ response > 0:
            self._moves.append((move, response))

    def is_ill_conditioned(self) -> bool:
        """Whether rounding hides some of the Hessian's directions."""
        return any(factor.is_ill_conditioned() for factor in self._factors)

    def count_determined(self) -> float:
        """How many of the penalised weights the rows settle, rather than the penalty."""
        own = self._penalties[: self._hessian.shape[1]]
        variances = np.mean(list(self._each(_Factor.inverse_diagonal, self._factors)), axis=0)
        return float((own > 0) @ (1 - own * variances)) * len(self._penalties) / len(own)

    def _each(self, function: Callable[[Any], Any], blocks: Any) -> Iterable[Any]:
        if len(blocks) == 1:
            return [function(blocks[0])]
        return in_threads(function, blocks, self._hessian.size * self._hessian.shape[1])

    def _solve(self, right: Floats) -> Floats:
        if self._to_blocks is None:
            return self._factors[0].solve(right)
        parts = self._to_blocks @ right.reshape(self._to_blocks.shape[1], -1)
        return (
            self._to_blocks.T @ [*map(_Factor.solve, self._factors, parts, strict=True)]
        ).ravel()


class Penalty:
    """α, given or tuned, and its shape: none on intercepts and, if tuned, even across units."""

    def __init__(
        self, given: float | None, start: Point, shift: Floats, guess: float | None
    ) -> None:
        shape, self.alpha, self.is_tuning = np.ones_like(start.weights), given or 0.0, given is None
        if self.is_tuning:
            assert start.hessian is not None
            # One block's curvature falls with the number of classes, and the best α does not.
            first = start.hessian[:, : 1 + len(shift), : 1 + len(shift)].sum(axis=0)
            spread = centred(first)[1]
            scale = column_scale(spread, shift, first[0, 0], len(shift))
            shape[:, 1:] = 1 / np.square(np.where(scale > 0, scale, 1.0))
            self._unit = max(float(spread.diagonal() @ np.square(scale)), 1e-100)
            self.alpha = guess or 1e-4 * self._unit
        shape[:, 0] = 0.0
        self._shape, self._n_updates = shape.ravel(), 0

    @property
    def diagonal(self) -> Floats:
        """Each weight's penalty."""
        return self.alpha * self._shape

    def objective(self, point: Point) -> float:
        """The deviance and the penalty."""
        return float(point.deviance + self.diagonal @ np.square(point.weights.ravel()))

    def update(self, point: Point, step: Step, determined: float, n_rows: float | None) -> None:
        """MacKay's rule: the number of well-determined weights over their squared norm.

        ``n_rows`` is given where the deviance has a dispersion, which is estimated too.
        """
        determined = max(determined, 1e-3)
        dispersion = 1.0 if n_rows is None else point.deviance / max(n_rows - determined - 1, 1)
        norm = float(self._shape @ np.square(point.weights + step.change).ravel()) + 1e-200
        wanted = np.clip(dispersion * determined / norm, self.alpha / 30, self.alpha * 30)
        wanted = float(np.clip(wanted, _LEAST_AUTOMATIC_PENALTY * self._unit, 100 * self._unit))
        self._n_updates += 1
        self.is_tuning = abs(np.log(wanted / self.alpha)) > 0.2 and self._n_updates < 30
        self.alpha = wanted if self.is_tuning else self.alpha
