"""Find a sparse polynomial by growing candidates around the terms chosen so far.

The search starts broad, since an input may matter only in a product. Each round then selects among
the chosen terms and their neighbours. A term whose lower neighbours are all in the model is
probable, and pays a lower price in the criterion than one picked from the crowd. So does one
of low degree.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers, Terms
from orthoecho.core.blocks import Block
from orthoecho.polynomial import terms as sets
from orthoecho.polynomial.fitting.space import MOST_PAIRS, Space
from orthoecho.solvers import selection
from orthoecho.solvers.problem import Problem
from orthoecho.solvers.subset import Subset
from orthoecho.stages.kernels.polynomial import expand

_START_TERMS, _START_SOLO_DEGREE, _START_DEGREE = 400, 4, 16
_MOST_IMPROBABLE = 300
_MOST_ROUNDS = 40
# Degrees in the array of neighbours.
_MOST_ENTRIES = 25_000_000
_HANDFUL = 40
# Candidates are compared as if their weights were at most about a tenth of the target's deviation.
_DAMPING = 100.0
# Growth ends after this many rounds that each lower the criterion by less than this.
_STALLS, _PROGRESS = 2, 0.05
# Against a rival, a round's progress counts this much, and that of a probe's last steps less.
_HOPE = 0.8
_PROBE_STEPS, _PROBE_PRICE, _PROBE_HOPE, _PROBE_SLACK = 24, 5.0, 0.14, 1.02
# A smaller share of the variance is not worth a term.
_NEGLIGIBLE = 1e-24
# A model with more terms than this share of the rows cannot be judged by them.
_MOST_SHARE = 0.75


class Scope(NamedTuple):
    """The limits of a search."""

    most_terms: int
    most_candidates: int
    rival: float = math.inf  # Another method's share of the variance, unexplained.


class Found(NamedTuple):
    """The chosen terms, without the constant, and the other candidates, the best first."""

    chosen: Terms
    runners_up: Terms
    luck: float = 1.0  # The error on new rows, over the leave-one-out error.


def negligible(subset: Subset) -> float:
    """The squared error below which terms would fit little but rounding."""
    return max(_NEGLIGIBLE, 100 * selection.rounding_floor(subset))


def broad_start(space: Space, most: int) -> Terms:
    """Every term of the given degree if they fit; else each input alone, and the low degrees."""
    caps, top = space.caps, space.degree or _START_DEGREE
    with suppress(sets.TooManyTermsError):
        if space.degree is not None:
            return sets.term_set(caps, space.degree, most=most)[1:]
    terms = sets.term_set(caps, 1)
    with suppress(sets.TooManyTermsError):
        terms = sets.term_set(caps, min(top, _START_SOLO_DEGREE), interactions=1, most=most)
        for degree in range(2, top + 1):
            limit = most - len(terms) if degree == 2 else min(most - len(terms), _START_TERMS)
            terms = sets.distinct(terms, sets.term_set(caps, degree, most=limit))
    return sets.graded(terms)[1:]


def neighbours(terms: Terms, caps: Integers) -> Terms:
    """Terms one step from these in any input, or two in an input that they hold.

    Those of the first terms come first. Among thousands of inputs, only they gain new ones.
    """
    is_open = np.arange(len(terms)) < _MOST_ENTRIES // len(caps) ** 2
    everywhere = np.nonzero((terms < caps) & (is_open[:, None] | (terms > 0)))
    moves = [(everywhere, 1)]
    moves += [(np.nonzero((terms > 0) & (terms + 2 <= caps)), 2)]
    moves += [(np.nonzero(terms >= -step), step) for step in (-1, -2)]
    moved = np.concatenate([sets.stepped(terms, rows, at, step) for (rows, at), step in moves])
    origins = np.concatenate([where[0] for where, _ in moves])
    moved = moved[np.argsort(origins, kind="stable")]
    return moved[moved.any(axis=1)]


def _tiers(candidates: Terms, chosen: Terms) -> Integers:
    """0 where a term has a chosen parent in each of its inputs; 1 where in some; else 2.

    A parent is one degree lower in that input, or two, as in an odd or an even function.
    """
    known = np.concatenate([np.zeros((1, candidates.shape[1]), dtype=np.int16), chosen])
    rows, columns = np.nonzero(candidates)
    has_parent = sets.among(sets.stepped(candidates, rows, columns, -1), known)
    has_parent |= sets.among(sets.stepped(candidates, rows, columns, -2), known)
    n_missing = np.bincount(rows, ~has_parent, len(candidates))
    n_present = np.bincount(rows, has_parent, len(candidates))
    return np.where(n_missing == 0, 0, np.where(n_present > 0, 1, 2))


def prices(candidates: Terms, chosen: Terms, n_rows: float, n_screened: int = 0) -> Floats:
    """What each candidate's gain must exceed, in units of the noise variance.

    The products that are not probable may be the best of ``n_screened``.
    """
    tiers = _tiers(candidates, chosen)
    is_chosen = sets.among(candidates, chosen)
    sizes, hits = np.bincount(tiers, minlength=3), np.bincount(tiers, is_chosen, 3)
    odds = np.maximum.accumulate((sizes - hits + 1) / (hits + 1))
    # On a handful of rows, some curved term always fits by luck.
    curvature = 1 + (_HANDFUL / n_rows) ** 2
    is_screened = (tiers > 0) & (np.count_nonzero(candidates, axis=1) > 1)
    return (
        1
        + 2 * np.log1p(np.maximum(odds[tiers], is_screened * n_screened))
        + curvature * np.log(candidates.sum(axis=1))
    )


def _next_pool(chosen: Terms, sizes: Floats, start: Terms, space: Space, most: int) -> Terms:
    """The chosen terms, all their probable neighbours, some others, and the start."""
    grown = sets.distinct(neighbours(chosen[np.argsort(-sizes)], space.caps))
    grown = grown[~sets.among(grown, chosen) & (grown.sum(axis=1) <= (space.degree or np.inf))]
    is_probable = _tiers(grown, chosen) == 0
    others = grown[~is_probable][: max(_MOST_IMPROBABLE, 5 * len(space.caps))]
    pool = sets.distinct(chosen, grown[is_probable], others, start)
    return space.allowed(pool[: max(most, len(start))])


def _may_reach(rival: float, value: float, progress: float) -> bool:
    """Whether the logarithm of an error would fall to a rival's, at this rate.

    The closer the fit, the more terms a search can tell from luck, and the longer it goes on.
    """
    goal = math.log(rival + 1e-300)
    return value - max(progress, 0) * max(-goal, 1) <= goal


def is_promising(space: Space, terms: Terms, data: Block, rival: float) -> bool:
    """Whether a few greedy steps among another method's terms are on course to match its error."""
    problem = Problem.of(*space.expanded(terms, data), True)
    subset, criterion = problem.subset(), problem.criterion(np.full(len(terms), _PROBE_PRICE))
    values = [criterion(subset)]

    def is_enough() -> bool:
        values.append(criterion(subset))
        return len(subset.chosen) >= _PROBE_STEPS

    selection.grow(subset, is_enough)
    # The second half of the steps doubled the terms. So would each later round.
    best, progress = min(values), min(values[: len(values) // 2 + 1]) - min(values)
    return _may_reach(
        _PROBE_SLACK * rival, best - math.log(len(subset.targets)), _PROBE_HOPE * progress
    )


def search(space: Space, data: Block, scope: Scope) -> Found:
    """Select the terms that explain these rows. Give up if the rival seems out of reach."""
    X, y, weights = data
    start = broad_start(space, scope.most_candidates)
    lacks_pairs = np.count_nonzero(start, axis=1).max(initial=0) == 1 < len(space.caps)
    start, n_pairs = space.allowed(start), lacks_pairs * math.comb(len(space.caps), 2)
    # Low degrees go first: where inputs have long tails, a high one can mimic them on the rows.
    pool = start[start.sum(axis=1) <= 2]
    chosen = start[:0]
    best, found, n_stalls = math.inf, Found(chosen, chosen), 0
    # Only the part that is written takes memory.
    room = np.empty(len(X) * max(scope.most_candidates, len(start) + MOST_PAIRS * lacks_pairs))
    for round_number in range(_MOST_ROUNDS if len(start) else 0):
        problem = Problem.of(expand(space.recurrences, pool, X, room=room), y, weights, True)
        subset = problem.subset(range(len(chosen)))
        damping_share = _DAMPING * float(np.median(subset.norms)) / problem.n_rows
        criterion = problem.criterion(
            prices(pool, chosen, problem.n_rows, n_pairs), damping_share=damping_share
        )
        most = min(scope.most_terms, int(_MOST_SHARE * problem.n_rows))
        selection.grow_while_better(subset, criterion, most)
        selection.refine(subset, criterion, most, is_quick=True)
        previous, chosen = chosen, pool[subset.chosen]
        settled = problem.criterion(prices(pool, chosen, problem.n_rows, n_pairs))
        progress = best - (value := settled(subset))
        n_stalls = 0 if progress > _PROGRESS else n_stalls + 1
        if progress > 0:
            order = np.argsort(criterion.charges(subset) - subset.gains(), kind="stable")
            others = pool[order[np.isfinite(subset.remaining[order])]]
            best, found = value, Found(chosen, others, settled.luck(subset))
        is_settled = round_number > 0 and set(sets.keys(previous)) == set(sets.keys(chosen))
        is_exact = subset.error <= 10 * negligible(subset)
        error = selection.press(subset.residual, subset.leverage) * found.luck / y.shape[1]
        is_hopeless = scope.rival < math.inf and not _may_reach(
            scope.rival, math.log(error + 1e-300), _HOPE * progress
        )
        if is_settled or is_exact or is_hopeless or n_stalls >= _STALLS:
            break
        sizes = np.square(subset.inverse() @ subset.coordinates()).sum(axis=1)
        pairs = space.promising_pairs(X, subset.residual) if lacks_pairs else start[:0]
        pool = _next_pool(chosen, sizes, np.vstack([pairs, start]), space, scope.most_candidates)
    return found
