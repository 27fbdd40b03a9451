"""Recursive least squares with forgetting, for learning online."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from orthoecho.core.arrays import Data, Floats
from orthoecho.core.blocks import Source
from orthoecho.core.checks import check_number
from orthoecho.core.compiled.jit import inline, kernel
from orthoecho.core.compiled.machine import dot
from orthoecho.core.compiled.vector import LANES, load, padded, store
from orthoecho.core.threads import serial_blas
from orthoecho.estimator.base import all_or_nothing
from orthoecho.readout.base import LinearReadout
from orthoecho.solvers.ridge import solve_ridge
from orthoecho.solvers.summaries import add_to_triangle
from orthoecho.stages import Stages
from orthoecho.store.findings.readouts import RecursiveFindings

_ROWS_A_CALL = 2048
_SAME_WEIGHTS = 0.01


@inline
def _rotate_in(triangle: Floats, row: Floats, first: int, fade: float) -> None:
    """Fade R and add a row to it, by Givens rotations. The row is zero before ``first``."""
    width = triangle.shape[1]
    for i in range(first, len(triangle)):
        pivot = fade * triangle[i, i]
        radius = np.sqrt(pivot * pivot + row[i] * row[i])
        cosine, sine = (pivot / radius, row[i] / radius) if radius > 0 else (1.0, 0.0)
        for j in range(i - i % LANES, width, LANES):
            upper, lower = fade * load(triangle, i * width + j), load(row, j)
            store(triangle, i * width + j, cosine * upper + sine * lower)
            store(row, j, cosine * lower - sine * upper)
        row[i] = 0.0


@kernel
def _learn(
    triangle: Floats,
    weights: Floats,
    rows: Floats,
    roots: Floats,
    fade: float,
    upkeep: float,
    clock: int,
    predictions: Floats,
) -> None:
    size, width = triangle.shape
    for t in range(len(rows)):
        row = rows[t]
        for output in range(len(weights)):
            predictions[t, output] = dot(weights, output * size, row, 0, size)
        for j in range(width):
            row[j] *= roots[t]
        _rotate_in(triangle, row, 0, fade)
        if upkeep > 0:  # Renew one weight's penalty, or forgetting would wear them all away.
            row[:] = 0.0
            feature = 1 + (clock + t) % (size - 1)
            row[feature] = upkeep
            _rotate_in(triangle, row, feature, 1.0)
        for output in range(len(weights)):
            for i in range(size - 1, -1, -1):
                known = dot(
                    triangle, i * width + i + 1, weights, output * size + i + 1, size - i - 1
                )
                pivot = triangle[i, i]
                weights[output, i] = (triangle[i, size + output] - known) / pivot if pivot else 0.0


class RecursiveReadout(LinearReadout[RecursiveFindings]):
    """Minimise Σₜ λ^(T − t) ‖yₜ − W xₜ − b‖² + α ‖W‖², updating the answer with every row.

    Choose it to go on learning from a stream, above all one that drifts. It rotates each row into
    a triangular factor, which stays accurate where the textbook recursion does not.

    Parameters
    ----------
    alpha : float or "auto"
        α, above 0. "auto" takes ``RidgeReadout``'s choice on the first rows given.
    forgetting : float
        λ. The memory is about 1 / (1 − λ) rows. With 1, the answer equals the batch fit.

    Attributes
    ----------
    validation_error_ : float or None
        ``RidgeReadout``'s held-out NMSE, for as long as the two are one model: with "auto", no
        forgetting and no later rows. From then on, ``learn`` gives predictions to score.

    References
    ----------
    Gentleman (1973), "Least squares computations by Givens transformations without square roots",
    Journal of the Institute of Mathematics and its Applications 12, 329.

    Examples
    --------
    >>> readout = RecursiveReadout(1e-9, forgetting=0.5).fit([[0], [1]], [0, 1])
    >>> readout.partial_fit([[0], [1]] * 20, [0, 3] * 20).coef_.round(3)
    array([3.])
    """

    schema = RecursiveFindings

    def __init__(self, alpha: float | str = "auto", forgetting: float = 1.0) -> None:
        self.alpha = alpha
        self.forgetting = forgetting

    def fit_blocks(self, source: Source) -> Self:
        check_number("alpha", self.alpha, 0, above=True, also=["auto"])
        check_number("forgetting", self.forgetting, 0, 1, above=True)
        search = solve_ridge(source, None) if isinstance(self.alpha, str) else None
        self.alpha_ = search.alpha if search else float(self.alpha)
        self._forgetting, self.n_rows_seen_ = float(self.forgetting), source.n_rows
        targets, weights = source.targets_and_weights()
        weights = weights * self._forgetting ** np.arange(len(weights))[::-1]
        size = 1 + source.n_features
        with serial_blas():
            summary = add_to_triangle({}, source.relabelled(targets, weights))
            penalty = np.sqrt(self.alpha_) * np.eye(size, len(summary["triangle"]))[1:]
            self._triangle = np.linalg.qr(np.vstack([summary["triangle"], penalty])).R[:size]
            self._shift = summary["shift"]
            self._publish(
                np.linalg.solve(*np.hsplit(self._triangle, [size])).T, source.output_shape
            )
        if search and self._forgetting == 1:
            # The search standardises columns in very different units, which this fit does not.
            gap = np.linalg.norm(np.atleast_2d(self.coef_).T - search.weights)
            if gap <= _SAME_WEIGHTS * np.linalg.norm(search.weights):
                self._validation_error = search.validation_error
        return self

    @all_or_nothing
    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Learn from rows that follow those seen so far.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        self
        """
        if not self.__sklearn_is_fitted__():
            X = self._learn_inputs(X, more_rows_follow=True)
            return self.fit_blocks(self._source(X, y, sample_weight))._note_spread(X)
        for block in self._source(self.encode(X), y, sample_weight):
            self.learn(*block)
        return self

    def learn(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Floats:
        """Learn from checked rows, one at a time.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_features)
        y : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : ndarray of shape (n_rows,), optional

        Returns
        -------
        ndarray shaped as y
            What was predicted for each row just before it was learned.
        """
        (size, length), shape = self._triangle.shape, self.coef_.shape[:-1]
        if y.size != len(X) * (length - size):
            raise ValueError(f"y must have {length - size} column(s), as it had before.")
        triangle, rows = np.zeros((size, padded(length))), np.zeros((len(X), padded(length)))
        triangle[:, :length], rows[:, 0] = self._triangle, 1.0
        rows[:, 1:length] = np.column_stack([X, y]) - self._shift
        weights = self._centred_weights.reshape(length - size, size).copy()
        roots = np.ones(len(X)) if sample_weight is None else np.sqrt(sample_weight)
        upkeep = np.sqrt(self.alpha_ * (size - 1) * (1 - self._forgetting))
        predictions, fade = np.empty((len(X), length - size)), np.sqrt(self._forgetting)
        for start in range(0, len(X), _ROWS_A_CALL):
            part, clock = slice(start, start + _ROWS_A_CALL), self.n_rows_seen_ + start
            _learn(
                triangle, weights, rows[part], roots[part], fade, upkeep, clock, predictions[part]
            )
        if not np.isfinite(weights).all():
            raise ValueError("The values are too large to square: rescale them to below 1e150.")
        self._triangle, self.n_rows_seen_ = triangle[:, :length], self.n_rows_seen_ + len(X)
        self._publish(weights, shape)
        return (predictions + self._shift[size - 1 :]).reshape(len(X), *shape)

    def _findings(self) -> RecursiveFindings:
        return RecursiveFindings(
            spread=self._spread,
            is_vector=self.coef_.ndim == 1,
            alpha=self.alpha_,
            forgetting=self._forgetting,
            n_rows_seen=self.n_rows_seen_,
            shift=self._shift,
            triangle=self._triangle,
            centred_weights=self._centred_weights,
            validation_error=self._validation_error,
        )

    def _adopt(self, stages: Stages, findings: RecursiveFindings, parts: Sequence[object]) -> None:
        super()._adopt(stages, findings, parts)
        self.alpha_, self._forgetting = findings.alpha, findings.forgetting
        self.n_rows_seen_, self._shift = findings.n_rows_seen, findings.shift
        self._triangle, self._centred_weights = findings.triangle, findings.centred_weights
        self._validation_error = findings.validation_error

    def _publish(self, weights: Floats, output_shape: tuple[int, ...]) -> None:
        self._centred_weights, slopes = weights, weights[:, 1:].T
        self._validation_error = None
        shifts = np.split(self._shift, [len(slopes)])
        self._keep(slopes, weights[:, 0] + shifts[1] - shifts[0] @ slopes, output_shape)
