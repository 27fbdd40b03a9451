"""A least-squares fit on some of a matrix's columns, and what adding any other would gain.

With Q an orthonormal basis of the chosen columns and r the residual, a candidate p would remove
(pᵀr)² / (‖p‖² − ‖Qᵀp‖²) of the squared error. Both parts can be updated from qᵀP for each new q, so
the matrix P is never copied or changed. qᵀP follows from the chosen column's products with P, and
those are fetched for many likely candidates in one pass.
"""

from collections.abc import Iterable

import numpy as np

from orthoecho.core.arrays import Flags, Floats, Integers

_LOOKAHEAD = 24
# A matrix this small stays in the cache, where a pass for each step is quickest.
_SMALL_MATRIX = 150_000
# An updated quantity that has shrunk by this factor has lost too many digits, and is recomputed.
_STALE = 1e-7
# A column is dependent if the chosen ones leave less of its squared norm than this.
_DEPENDENT = 1e-26
# Up to this share, what seems left of it may be the basis's own drift.
_DOUBTFUL = 1e-18
_CACHED_VALUES = 2**15
_RECOMPUTED_VALUES = 2**20


def _subtract_product(rows: Floats, left: Floats, right: Floats) -> None:
    """rows −= left · right, a few rows at a time so that the product stays in the cache."""
    step = max(len(right), _CACHED_VALUES // rows.shape[1], 1)
    for start in range(0, len(rows), step):
        rows[start : start + step] -= np.dot(left[start : start + step], right)


class Subset:
    """The state of a search among the columns of a matrix.

    Attributes
    ----------
    chosen : list of int
    error : float
        The squared norm of the residual, summed over outputs.
    remaining : ndarray of shape (n_columns,)
        Each column's squared norm outside the chosen ones; infinite if it cannot be added.
    """

    def __init__(
        self,
        matrix: Floats,
        targets: Floats,
        roots: Floats | None,
        constant: Floats | None,
        chosen: Iterable[int] = (),
    ) -> None:
        """Rows are multiplied by ``roots``. A ``constant`` column is always part of the fit."""
        n_rows, n_columns = matrix.shape
        self.matrix, self.roots = matrix, roots
        self.chosen: list[int] = []
        self.n_fixed = int(constant is not None)
        self.norms = (
            np.einsum("ij,ij->j", matrix, matrix)
            if roots is None
            else np.einsum("i,ij,ij->j", np.square(roots), matrix, matrix)
        )
        if not np.isfinite(self.norms).all():
            raise OverflowError
        self.targets = self._weighted(targets.T)
        self.is_orthogonal = False
        self._basis, self._loadings = np.empty((16, n_rows)), np.empty((16, n_columns))
        self._fetched: dict[int, Floats] = {}
        self._constant = None if constant is None else self._weighted(constant)
        self.restart(list(chosen))

    @property
    def basis(self) -> Floats:
        """Qᵀ, of shape (n_fixed + n_chosen, n_rows)."""
        return self._basis[: self.n_fixed + len(self.chosen)]

    @property
    def loadings(self) -> Floats:
        """QᵀP."""
        return self._loadings[: self.n_fixed + len(self.chosen)]

    def restart(self, chosen: list[int]) -> None:
        """Choose these independent columns, and no others."""
        self.chosen = list(chosen)
        self._inverse: Floats | None = None
        self._reserve(self.n_fixed + len(chosen))
        fixed = [] if self._constant is None else [self._constant]
        self.basis[:] = np.linalg.qr(np.vstack([*fixed, self.columns(chosen)]).T).Q.T
        self.residual = self._outside(self.targets)
        products = self._times_matrix(np.vstack([self.basis, self.residual]))
        self.loadings[:], self.correlations = np.split(products, [len(self.basis)])
        self.leverage = np.einsum("ij,ij->j", self.basis, self.basis)
        self.error = self._refreshed_error = float(np.vdot(self.residual, self.residual))
        self.remaining = self.norms - np.einsum("ij,ij->j", self.loadings, self.loadings)
        self._trusted = _STALE * self.norms
        self.remaining[chosen] = np.inf
        self._recompute_stale()

    def columns(self, which: Integers | list[int]) -> Floats:
        """Weighted columns, as rows."""
        return self._weighted(self.matrix.T[which])

    def gains(self, damping: float = 0.0) -> Floats:
        """The squared error that adding each column would remove, under a ridge penalty."""
        return np.einsum("ij,ij->j", self.correlations, self.correlations) / (
            self.remaining + damping
        )

    def _direction(self, column: int) -> Floats:
        """The unit vector that a column would add to the basis."""
        outside = self._outside(self.columns([column]))[0]
        return outside / np.sqrt(outside @ outside)

    def add(self, column: int, promise: Floats) -> None:
        """Choose a column. ``promise`` ranks the others by how soon they may be wanted."""
        direction = self._direction(column)
        loading = self._loading(column, direction, promise)
        self._reserve(len(self.basis) + 1)
        if (inverse := self._inverse) is not None:
            self._inverse = np.zeros((len(inverse) + 1,) * 2)
            self._inverse[:-1, :-1] = inverse
            border = np.append(-inverse @ self.loadings[self.n_fixed :, column], 1.0)
            self._inverse[:, -1] = border / loading[column]
        self.chosen.append(column)
        self.basis[-1], self.loadings[-1] = direction, loading
        self._shift(direction, loading, self.residual @ direction, -1.0)
        self.remaining[column] = np.inf
        if self.error < _STALE * self._refreshed_error:
            self.residual = self._outside(self.residual)
            self.correlations, self._refreshed_error = self._times_matrix(self.residual), self.error
        self._recompute_stale()

    def inverse(self) -> Floats:
        """The inverse of the chosen columns' loadings. Row i is what i alone spans."""
        if self._inverse is None:
            sizes = np.sqrt(self.norms[self.chosen])
            self._inverse = np.linalg.inv(self.loadings[self.n_fixed :, self.chosen] / sizes)
            self._inverse /= sizes[:, None]
        return self._inverse

    def coordinates(self) -> Floats:
        """The targets in the basis of the chosen columns, of shape (n_chosen, n_outputs)."""
        return self.basis[self.n_fixed :] @ self.targets.T

    def drop(self, positions: list[int]) -> None:
        """Give up some of ``chosen``: reflect their own directions to the end, and cut."""
        inverse, n_kept = self.inverse(), len(self.chosen) - len(positions)
        # Householder QR gathers the span of its columns in the first rows, so work upside down.
        packed, tau = np.linalg.qr(inverse[positions].T[::-1], mode="raw")
        normals = (np.triu(packed, 1) + np.eye(*packed.shape))[:, ::-1].copy()
        coupling = np.triu(normals @ normals.T, 1) * tau + np.eye(len(tau))
        scaled = np.linalg.solve(coupling.T, tau[:, None] * normals)
        for rows in self.basis[self.n_fixed :], self.loadings[self.n_fixed :]:
            _subtract_product(rows, normals.T, scaled @ rows)
        kept = np.delete(np.arange(len(self.chosen)), positions)
        inverse = inverse[kept]
        inverse = (inverse - (inverse @ scaled.T) @ normals)[:, :n_kept]
        self.chosen = [self.chosen[position] for position in (*kept, *positions)]
        self.truncate(n_kept)
        self._inverse = inverse

    def truncate(self, size: int) -> None:
        """Undo the latest additions, keeping ``size`` columns."""
        if size == len(self.chosen):
            return
        self._inverse = None
        was_closed = np.isinf(self.remaining)
        self.remaining[was_closed], self._trusted[was_closed] = 0.0, _STALE * self.norms[was_closed]
        while len(self.chosen) > size:
            self._shift(self.basis[-1], self.loadings[-1], self.targets @ self.basis[-1], 1.0)
            self.chosen.pop()
        self.remaining[self.chosen] = np.inf
        self._refreshed_error = max(self._refreshed_error, self.error)
        self._recompute_stale()

    def _shift(self, direction: Floats, loading: Floats, shares: Floats, sign: float) -> None:
        self.residual += sign * shares[:, None] * direction
        self.correlations += sign * shares[:, None] * loading
        self.remaining += sign * np.square(loading)
        self.leverage -= sign * np.square(direction)
        self.error = float(np.vdot(self.residual, self.residual))

    def _loading(self, column: int, direction: Floats, promise: Floats) -> Floats:
        """directionᵀP, without a pass over P where that is accurate."""
        size = np.sqrt(self.remaining[column])
        if self.is_orthogonal:
            return np.where(np.arange(len(self.norms)) == column, size, 0.0)
        inside = self.loadings[self.n_fixed :, column]
        if self.matrix.size < _SMALL_MATRIX or size**2 < 1e-4 * (inside @ inside):
            return self._times_matrix(direction)
        if column not in self._fetched:
            self._fetch(column, promise)
        return (self._fetched[column] - inside @ self.loadings[self.n_fixed :]) / size

    def _fetch(self, column: int, promise: Floats) -> None:
        promise = np.where(np.isinf(self.remaining), -np.inf, promise)
        promise[[column, *self._fetched]] = -np.inf
        count = min(_LOOKAHEAD, len(promise)) - 1
        wanted = [column, *np.argpartition(-promise, count)[:count].tolist()]
        centred = self._outside(self.columns(wanted), self.basis[: self.n_fixed])
        self._fetched.update(zip(wanted, self._times_matrix(centred), strict=True))

    def _recompute_stale(self) -> None:
        stale = np.flatnonzero(self.remaining <= self._trusted)
        width = max(1, _RECOMPUTED_VALUES // len(self.matrix))
        for start in range(0, len(stale), width):
            which = stale[start : start + width]
            outside = self._outside(self.columns(which))
            exact = np.einsum("ij,ij->i", outside, outside)
            self._trusted[which] = _STALE * exact
            self.remaining[which] = np.where(self._is_new(which, exact), exact, np.inf)

    def _is_new(self, which: Integers, remaining: Floats) -> Flags:
        """Whether these columns, with so much outside the basis, are no sums of the chosen ones."""
        norms = self.norms[which]
        is_new = remaining > _DEPENDENT * norms
        is_doubtful = is_new & (remaining < _DOUBTFUL * norms)
        if self.chosen and is_doubtful.any():
            # Dropping columns lets the basis drift from those it spans, so ask them instead.
            which = which[is_doubtful]
            weights = self.inverse() @ self.loadings[self.n_fixed :, which]
            left = self._outside(self.columns(which) - weights.T @ self.columns(self.chosen))
            is_new[is_doubtful] = np.square(left).sum(axis=1) > _DEPENDENT * norms[is_doubtful]
        return is_new

    def _outside(self, vectors: Floats, basis: Floats | None = None) -> Floats:
        """Remove the part within the basis: twice, unless little cancelled the first time."""
        basis = self.basis if basis is None else basis
        for _ in range(2):
            inside = vectors @ basis.T
            vectors = vectors - inside @ basis
            if len(vectors) == 1 and np.vdot(inside, inside) < 10 * np.vdot(vectors, vectors):
                break
        return vectors

    def _weighted(self, vectors: Floats) -> Floats:
        return vectors if self.roots is None else vectors * self.roots

    def _times_matrix(self, vectors: Floats) -> Floats:
        return self._weighted(vectors) @ self.matrix

    def _reserve(self, n_rows: int) -> None:
        if n_rows > len(self._basis):
            self._basis, self._loadings = (
                np.concatenate([rows, np.empty((n_rows, rows.shape[1]))])
                for rows in (self._basis, self._loadings)
            )

    def detect_orthogonality(self) -> None:
        """Before any choice, note whether the columns are orthogonal: then no step reads P."""
        usable = np.flatnonzero(np.isfinite(self.remaining))
        if not 2 <= len(usable) <= len(self.matrix):
            return
        sizes = np.sqrt(self.remaining[usable])
        first, last = self._outside(self.columns(usable[[0, -1]]))
        if abs(first @ last) > 1e-10 * sizes[0] * sizes[-1]:
            return
        # PᵀP is diagonal if it acts as its diagonal on a random vector.
        signs, probe = np.random.default_rng(0).normal(size=len(usable)), np.zeros(len(self.norms))
        probe[usable] = signs / sizes
        image = self._times_matrix(self._outside(self._weighted(self.matrix @ probe)))
        self.is_orthogonal = bool(np.abs(image[usable] / sizes - signs).max() < 1e-10)
