"""Searches for a good subset of columns: forward, then pruning and swapping."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.solvers.subset import Subset

# Steps without improvement before an automatic search gives up.
_PATIENCE = 6
# A swap must remove this share of the error.
_WORTHWHILE_SWAP = 1e-9
_MOST_SWAPS_A_TERM = 4
_QUICK_SWAP, _QUICK_WEAKEST = 0.02, 16
_DOUBT, _LUCK_ROUNDS = 10.0, 8
_EPSILON = np.finfo(float).eps


def rounding_floor(subset: Subset) -> float:
    """The squared error that rounding of the targets accounts for."""
    return float(np.vdot(subset.targets, subset.targets)) * (4 * _EPSILON) ** 2 + 1e-300


@dataclass(frozen=True)
class Criterion:
    """The logarithm of an estimate of the error on new data.

    The leave-one-out error flatters columns that were picked from many for fitting these very
    rows. So each chosen column also pays a price, in units of the noise variance: what its gain
    must exceed. A price of 2 adds nothing to leave-one-out.
    """

    n_rows: float
    prices: Floats
    leaves_one_out: bool = True  # Else each row is taken to have the average leverage.
    is_bayesian: bool = False  # Plain BIC instead.
    # Holds back columns that are nearly dependent, and would need weights that cancel.
    damping_share: float = 0.0

    def __call__(self, subset: Subset) -> float:
        size, floor = len(subset.basis), rounding_floor(subset)
        if self.is_bayesian:
            return math.log(subset.error + floor) + size * math.log(self.n_rows) / self.n_rows
        if size >= self.n_rows and subset.chosen:
            return math.inf
        crowding = self._crowding(subset)
        surcharge = float(np.sum(self.prices[subset.chosen] - 2)) * crowding / max(size, 1)
        if not self.leaves_one_out:
            return math.log(subset.error + floor) + 2 * crowding + surcharge
        return math.log(press(subset.residual, subset.leverage) + floor) + surcharge

    def _crowding(self, subset: Subset) -> float:
        return -math.log(max(1 - len(subset.basis) / self.n_rows, _EPSILON))

    def luck(self, subset: Subset) -> float:
        """The error on new rows, over the leave-one-out error of columns picked on these.

        A column pays its price as far as it may be there by luck: wholly if its gain is near the
        price, and hardly if far above. Gains count in units of the error that this gives.
        """
        if not subset.chosen:
            return 1.0
        inverse, prices = subset.inverse(), self.prices[subset.chosen].clip(2)
        gains = np.square(inverse @ subset.coordinates()).sum(axis=1) / np.square(inverse).sum(
            axis=1
        )
        noise = (press(subset.residual, subset.leverage) + rounding_floor(subset)) / self.n_rows
        charges = prices * self._crowding(subset) / len(subset.basis) / len(subset.targets)
        luck = float(charges.sum())
        for _ in range(_LUCK_ROUNDS):
            doubts = _DOUBT * prices * noise * math.exp(min(luck, 99)) / gains.clip(1e-200)
            luck = float(charges @ doubts.clip(max=1))
        return math.exp(min(luck, 99))

    def damping(self, subset: Subset) -> float:
        """The ridge penalty under which candidates are compared."""
        return self.damping_share * subset.error

    def charges(self, subset: Subset) -> Floats:
        """Each column's price as a squared error, at the present noise level."""
        freedom = max(self.n_rows - len(subset.basis), 1)
        return -np.expm1(-self.prices / freedom) * (subset.error + rounding_floor(subset))


def leave_out(residual: Floats, leverage: Floats) -> Floats:
    """Each row's residual under a fit to the others."""
    return residual / np.maximum(1 - leverage, 1e-9)


def press(residual: Floats, leverage: Floats) -> float:
    """The sum of the squared leave-one-out residuals."""
    left_out = leave_out(residual, leverage)
    return float(np.vdot(left_out, left_out))


def _best(subset: Subset, scores: Floats) -> int | None:
    scores[np.isinf(subset.remaining)] = -np.inf
    best = int(scores.argmax())
    if scores[best] == -np.inf:
        return None
    # Of columns that tie but for rounding, the first: a duplicate never displaces its original.
    return int((scores >= scores[best] - 1e-9 * abs(scores[best])).argmax())


def grow(subset: Subset, is_enough: Callable[[], bool]) -> None:
    """Add the column of largest gain, again and again: the exact greedy order."""
    while not is_enough():
        gains = subset.gains()
        if (column := _best(subset, gains)) is None:
            return
        subset.add(column, gains)


def grow_while_better(subset: Subset, criterion: Criterion, most: int) -> None:
    """Grow a little past the criterion's minimum, then go back to it."""
    best, best_size = criterion(subset), len(subset.chosen)
    floor = rounding_floor(subset)
    while len(subset.chosen) < min(most, best_size + _PATIENCE) and subset.error > floor:
        scores = subset.gains(criterion.damping(subset))
        if np.ptp(criterion.prices):
            scores -= criterion.charges(subset)
        if (column := _best(subset, scores)) is None:
            break
        subset.add(column, scores)
        if (value := criterion(subset)) < best:
            best, best_size = value, len(subset.chosen)
    subset.truncate(best_size)


def prune(subset: Subset, allowances: Floats, budget: float = math.inf) -> bool:
    """Drop, one by one, the columns that cost less than their allowances, within a total budget."""
    if not subset.chosen:
        return False
    directions, coordinates = subset.inverse().copy(), subset.coordinates()
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    shares, sizes = directions @ coordinates, np.ones(len(directions))
    dropped: list[int] = []
    removed = np.empty((0, len(directions)))
    while len(dropped) < len(directions):
        losses = np.square(shares).sum(axis=1) / sizes.clip(_EPSILON)
        margins = np.minimum(allowances, budget) - losses
        margins[dropped] = -np.inf
        weakest = int(margins.argmax())
        # The others' own directions lose their part along this one, until too little is left.
        if margins[weakest] <= 0 or sizes[weakest] < 1e-8:
            break
        size = math.sqrt(sizes[weakest])
        overlaps = (directions @ directions[weakest] - removed[:, weakest] @ removed) / size
        shares = shares - np.outer(overlaps, shares[weakest] / size)
        sizes, removed = sizes - np.square(overlaps), np.vstack([removed, overlaps])
        budget -= losses[weakest]
        dropped.append(weakest)
    if dropped:
        subset.drop(dropped)
    return bool(dropped)


def swap(
    subset: Subset,
    criterion: Criterion | None = None,
    least: float = _WORTHWHILE_SWAP,
    n_weakest: int | None = None,
) -> bool:
    """Exchange a chosen column for another, the best pair first, while that lowers the error.

    A swap must remove the share ``least`` of the error. Only the ``n_weakest`` columns may go.
    """
    floor, n_swaps = rounding_floor(subset), 0
    while n_swaps < _MOST_SWAPS_A_TERM * len(subset.chosen) and subset.error > floor:
        inverse = subset.inverse()
        sizes = np.sqrt(np.einsum("ij,ij->i", inverse, inverse))[:, None]
        shares = inverse @ subset.coordinates() / sizes
        charges = np.zeros_like(subset.norms) if criterion is None else criterion.charges(subset)
        # The difference of two large numbers is trusted only beyond their rounding.
        losses = (1 + 1e-9) * np.square(shares).sum(axis=1) - charges[subset.chosen]
        damping = 0.0 if criterion is None else criterion.damping(subset)
        tried = np.argsort(losses)[:n_weakest]
        overlaps = inverse[tried] / sizes[tried] @ subset.loadings[subset.n_fixed :]
        # Without column i, candidate j has overlaps[i, j] more norm, and more residual to meet.
        gains = np.zeros_like(overlaps)
        for share, correlation in zip(shares[tried].T, subset.correlations, strict=True):
            gains += np.square(overlaps * share[:, None] + correlation)
        gains /= np.square(overlaps) + (subset.remaining + damping)
        gains -= losses[tried, None]
        promise = gains.max(axis=0) - charges
        column = _best(subset, promise)
        if column is None or promise[column] <= least * subset.error:
            break
        subset.drop([tried[gains[:, column].argmax()]])
        if np.isinf(subset.remaining[column]):
            break
        subset.add(column, promise)
        n_swaps += 1
    return n_swaps > 0


def refine(subset: Subset, criterion: Criterion, most: int, *, is_quick: bool = False) -> None:
    """Prune, swap and grow again while the criterion falls; if quick, once and for large gains."""
    least = max(_QUICK_SWAP if is_quick else 0, 1 / criterion.n_rows)
    moves: list[Callable[[], object]] = [
        lambda: prune(subset, criterion.charges(subset)[subset.chosen]),
        lambda: swap(subset, criterion, least, _QUICK_WEAKEST if is_quick else None),
        lambda: grow_while_better(subset, criterion, most),
    ]
    best, best_chosen = criterion(subset), list(subset.chosen)
    while True:
        before = best
        for move in moves:
            move()
            if (value := criterion(subset)) < best - 1e-9:
                best, best_chosen = value, list(subset.chosen)
        if is_quick or best == before:
            break
    if set(subset.chosen) != set(best_chosen):
        subset.restart(best_chosen)


def rank_chosen(subset: Subset) -> tuple[list[int], Floats]:
    """The chosen columns in greedy order among themselves, with the error that each removes."""
    if not subset.chosen:
        return [], np.empty(0)
    by_index = sorted(subset.chosen)
    small = Subset(subset.loadings[subset.n_fixed :, by_index], subset.coordinates(), None, None)
    grow(small, lambda: False)
    return [by_index[i] for i in small.chosen], np.square(small.coordinates()).sum(axis=1)
