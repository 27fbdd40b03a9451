"""Ways to tell classes apart with linear scores."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from orthoecho.core.arrays import Flags, Floats, Integers
from orthoecho.core.blocks import Source
from orthoecho.core.threads import serial_blas
from orthoecho.solvers import newton
from orthoecho.solvers.likelihoods import Exponential, Multinomial
from orthoecho.solvers.penalty_search import solve_with_best_penalty
from orthoecho.solvers.ridge import solve_ridge
from orthoecho.solvers.summaries import add_to_folds

# With more classes, the hierarchy is ordered once instead of at every step.
_MOST_CLASSES_REORDERED = 10
# Past both, steps from each class's own Hessian are so much cheaper that more of them pay.
_MOST_COUPLED_CLASSES, _MOST_COUPLED_WEIGHTS = 4, 600
_EDGE = 1e-15


class Scores(NamedTuple):
    """scores = features · slopes + intercepts."""

    slopes: Floats
    intercepts: Floats
    order: list[int]  # Of the classes, in a hierarchy.


class Task(NamedTuple):
    """Labelled rows, and how to fit scores to them."""

    source: Source
    codes: Integers
    weights: Floats
    n_classes: int
    link: str
    alpha: float | None
    relabel: bool

    def split(self, ones: Sequence[Sequence[int]], among: Sequence[int]) -> list[newton.Fit]:
        """For each set of classes, a score that tells it from the rest of ``among``."""
        weights = self.weights * self._is_among(among)
        targets = np.column_stack([*map(self._is_among, ones)]).astype(float)
        if self.link == "identity":
            return self._least_squares(targets, weights)
        likelihood = Multinomial(2) if self.link == "logit" else Exponential("binomial", self.link)
        fits = []
        for y in targets.T:
            fit = newton.solve(self.source.relabelled(y, weights), likelihood, self.alpha)
            share = np.average(y, weights=weights)
            uncertainty = 2 * weights.sum() * special.entr([share, 1 - share]).sum()
            fits.append(fit._replace(deviance=fit.deviance / max(uncertainty, _EDGE)))
        return fits

    def _is_among(self, classes: Sequence[int]) -> Flags:
        return (np.bincount(classes, minlength=self.n_classes) > 0)[self.codes]

    def _least_squares(self, targets: Floats, weights: Floats) -> list[newton.Fit]:
        """Fit ±1, or −n/n₀ and +n/n₁, and scale the training scores into [−1, 1]."""
        shares = np.average(targets, axis=0, weights=weights).clip(_EDGE, 1 - _EDGE)
        targets = (targets - shares) / (shares * (1 - shares)) if self.relabel else 2 * targets - 1
        source = self.source.relabelled(targets, weights).without_weightless_rows()
        if self.alpha is None:
            # Rows may be sorted by class, so stretches of them make no folds: judge all at once.
            with serial_blas():
                summary = add_to_folds({}, source, most_folds=1)
                summary["n_rows"] = int(np.count_nonzero(weights))
                slopes, mean, alpha, _ = solve_with_best_penalty(summary, source.n_features)
            mean = mean + summary["shift"]
            intercepts = mean[len(slopes) :] - mean[: len(slopes)] @ slopes
        else:
            slopes, intercepts, alpha, *_ = solve_ridge(source, self.alpha)
        scores = np.vstack([block.features @ slopes + intercepts for block in source])
        targets, peak = targets[weights > 0], max(np.abs(scores).max(), _EDGE)
        errors = np.square(scores - targets).mean(axis=0) / targets.var(axis=0).clip(_EDGE)
        return [
            newton.Fit(slopes[:, [i]] / peak, intercepts[[i]] / peak, alpha, error, 1)
            for i, error in enumerate(errors)
        ]


def fit_scores(task: Task, strategy: str, order: list[int] | None) -> Scores:
    """Fit a strategy's scores. Two classes need one score, whatever the strategy."""
    classes = list(range(task.n_classes))
    if task.n_classes == 2:
        fits = task.split([[1]], classes)
    elif strategy == "multinomial" and task.link == "logit":
        n_weights = (task.n_classes - 1) * task.source.n_features
        is_large = task.n_classes > _MOST_COUPLED_CLASSES and n_weights > _MOST_COUPLED_WEIGHTS
        likelihood = Multinomial(task.n_classes, is_blockwise=is_large)
        fit = newton.solve(task.source.relabelled(task.codes, task.weights), likelihood, task.alpha)
        return Scores(fit.slopes @ likelihood.basis.T, likelihood.basis @ fit.intercepts, classes)
    elif strategy == "ava":
        fits = [task.split([[a]], [a, b])[0] for a, b in combinations(classes, 2)]
    elif strategy == "hierarchical":
        fits, classes = _hierarchy(task, order)
    else:
        fits = task.split([[code] for code in classes], classes)
    slopes = np.hstack([fit.slopes for fit in fits])
    return Scores(slopes, np.hstack([fit.intercepts for fit in fits]), classes)


def _hierarchy(task: Task, given: list[int] | None) -> tuple[list[newton.Fit], list[int]]:
    """Peel the classes off in the given order or, without one, the most distinct first."""
    left, fits = list(given or range(task.n_classes)), []
    order: list[int] = []
    while len(left) > 1:
        is_open = given is None and (not order or len(left) <= _MOST_CLASSES_REORDERED)
        options = task.split([[code] for code in (left if is_open else left[:1])], left)
        ranks = np.argsort([fit.deviance for fit in options], kind="stable").tolist()
        left[: len(ranks)] = [left[rank] for rank in ranks]
        fits.append(options[ranks[0]])
        order.append(left.pop(0))
    return fits, order + left
