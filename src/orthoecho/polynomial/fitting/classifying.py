"""From labelled rows to terms, each scaled by the prior deviation of its weight.

A ridge penalty of 1 on such terms is that prior, so any readout can apply it, to all the rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from orthoecho.core.arrays import Floats, Integers, Terms
from orthoecho.core.blocks import Block
from orthoecho.core.threads import serial_blas
from orthoecho.polynomial.fitting.curves import Choices
from orthoecho.polynomial.fitting.inputs import Inputs
from orthoecho.polynomial.fitting.limits import limits_of
from orthoecho.polynomial.fitting.prior import DECAY, SMOOTHNESS, Prior, coefficients
from orthoecho.polynomial.fitting.selecting import sample
from orthoecho.polynomial.fitting.shrinking import NEEDLESS, Belief, Solved, singling_out
from orthoecho.polynomial.fitting.space import Space
from orthoecho.solvers.evidence import Regression
from orthoecho.solvers.laplace import Laplace, LeftOut
from orthoecho.stages import PolynomialTerms, Stages
from orthoecho.stages.recurrence import Recurrence

# Terms for choosing the curves, for learning the prior, and for the last fit.
_PILOT_TERMS, _LEARNING_TERMS, _MOST_TERMS = 100, 400, 1000
_PILOT_ROUNDS, _ROUNDS = 2, 4
# The prior is learned on as many rows as make this many values of terms.
_TRIAL_VALUES, _SCREENED_ROWS = 8_000_000, 2500
# The classes' Hessians may hold this many values, and take this many multiplications.
_HESSIAN_VALUES, _MOST_WORK = 16_000_000, 5e10
# Where the prior starts. Borders between classes are sharper than most numeric targets.
_SCORE_VARIANCE, _CENTRES = 10.0, {SMOOTHNESS: 1.0, DECAY: 0.2}
# What each number of the prior that the rows fix takes off their leave-one-out log loss.
_LUCK = 0.5
# Terms are dropped until they are worth this share of that loss.
_NEEDLESS_LOSS = 0.005
# Where classes barely overlap, Laplace's approximation makes the prior too narrow, and the rows
# left out ask for sharper scores. Scores grow as about this root of the prior's variance.
_WIDENING = 3
_LOGISTIC_VARIANCE = np.pi**2 / 3


@dataclass(frozen=True)
class _Fit:
    """Terms, their posterior on the trial's rows, and the belief that it leads to."""

    rows: Block
    inputs: Inputs
    space: Space
    terms: Terms
    posterior: Laplace
    belief: Belief

    @classmethod
    def of(
        cls, rows: Block, inputs: Inputs, belief: Belief, count: int, start: Floats | None = None
    ) -> Self:
        """The likeliest terms, before any round. ``start`` has an earlier fit's predictors."""
        space = inputs.for_shrinking()
        terms = belief.terms(space, count)
        expanded = space.expanded(terms, rows._replace(features=inputs.apply(rows.features)))
        return cls(rows, inputs, space, terms, Laplace(expanded, start), belief)

    def afresh(self, count: int, inputs: Inputs | None = None) -> _Fit:
        """Go on from here with other terms, and perhaps other curves."""
        return _Fit.of(
            self.rows, inputs or self.inputs, self.belief, count, self.posterior.predictors
        )

    def learned(self, n_rounds: int) -> Self:
        """Take turns at the weights and at the prior, which the classes share."""
        belief, posterior, of = self.belief, self.posterior, coefficients(self.terms)
        for _ in range(n_rounds):
            posterior.refit(belief.variances(of))
            squares = np.square(posterior.slopes).sum(axis=0)
            belief = belief.updated(of, squares, posterior.determined().sum(axis=0))
        return replace(self, belief=belief)

    def singling_out(self) -> Self:
        """Look for terms that the prior misses, as of inputs that do nothing alone."""
        X = self.inputs.apply(self.rows.features)
        rows = sample(Block(X, *self.posterior.working_responses()), _SCREENED_ROWS)
        regression = Regression.of(self.space.expanded(self.terms, rows))
        solved = Solved.of(self.belief, self.terms, regression)
        return replace(self, belief=singling_out(self.space, rows, solved))

    @cached_property
    def left_out(self) -> LeftOut:
        return self.posterior.left_out()

    @property
    def loss(self) -> float:
        """The log loss of the rows left out, summed."""
        return self.left_out.loss + _LUCK * self.belief.prior.freedom


def shrunk_terms(data: Block, family: str, degree: int | None, *, transforms: bool) -> Stages:
    """Any curves, and then the scaled terms; or no stage, if the rows leave nothing to learn.

    The targets are class numbers. The rows are as ``distinct_rows`` gives them.
    """
    data = data._replace(targets=np.unique(data.targets, return_inverse=True)[1].astype(float))
    inputs = Inputs.of(data, family, degree, None)
    n_rows, n_classes = len(data.targets), int(data.targets.max()) + 1
    n_varying = sum(len(one.points) > 1 for one in inputs.raw)
    if n_varying == 0 or n_classes == 1:
        return ()
    trial = _even_sample(data, _TRIAL_VALUES // max(_MOST_TERMS, 3 * n_varying))
    choices = [inputs]
    if transforms and family == "auto" and degree is None:
        choices = _with_curves(inputs, len(trial.targets))
    with serial_blas():
        best = _best_fit(trial, choices)
        fit = best.afresh(min(_MOST_TERMS, int((_HESSIAN_VALUES / n_classes) ** 0.5)))
        widening = best.left_out.sharpness**_WIDENING
        fit.posterior.refit(variances := widening * fit.belief.variances(coefficients(fit.terms)))
    worths = _worths(fit, variances, n_rows / len(trial.targets))
    order = np.argsort(worths, kind="stable")
    needed = order[np.cumsum(worths[order]) > _NEEDLESS_LOSS * best.loss][::-1]
    most = max(int((_MOST_WORK / n_rows / (n_classes - 1)) ** 0.5), _PILOT_TERMS + n_varying)
    return _stages(fit, needed[:most], variances, n_rows)


def _best_fit(rows: Block, choices: list[Inputs]) -> _Fit:
    """Choose the curves by small fits, learn the prior, and see whether lines would do."""
    belief = _first_belief(choices[-1].for_shrinking())
    fit = _Fit.of(rows, choices[-1], belief, _PILOT_TERMS).learned(_ROUNDS).singling_out()
    if len(choices) > 1:
        pilots = (fit.afresh(_PILOT_TERMS, one).learned(_PILOT_ROUNDS) for one in choices)
        fit = min(pilots, key=lambda one: one.loss * (1 + NEEDLESS * bool(one.inputs.stage)))
    fit = fit.afresh(_LEARNING_TERMS).learned(_ROUNDS)
    lines = replace(fit, belief=belief._replace(prior=fit.belief.prior))
    lines = lines.afresh(1, replace(fit.inputs, degree=1)).learned(_ROUNDS)
    return min(lines, fit, key=lambda one: one.loss)


def _even_sample(data: Block, n_rows: int) -> Block:
    """As many rows of one class as of another, as far as they go. That moves only intercepts."""
    if n_rows >= len(data.targets):
        return data
    order = np.random.default_rng(0).permutation(len(data.targets))
    order = order[np.argsort(data.targets[order], kind="stable")]
    codes = data.targets[order]
    ranks = np.arange(len(order)) - codes.searchsorted(codes)
    return data.rows(np.sort(order[np.argsort(ranks, kind="stable")[:n_rows]]))


def _with_curves(inputs: Inputs, n_rows: int) -> list[Inputs]:
    """The inputs as they are, made normal, and evened out, where these differ."""
    choices = [Choices.of(m.points, m.masses, m.points[0], m.points[-1]) for m in inputs.raw]
    normal = tuple(one.normalising(n_rows) for one in choices)
    different = {
        tuple((one.function, one.shift, one.scale) for one in curves): inputs.with_curves(curves)
        for curves in (inputs.curves, normal, tuple(one.evening() for one in choices))
    }
    return list(different.values())


def _first_belief(space: Space) -> Belief:
    prior = Prior.start(len(space.caps), int(np.count_nonzero(space.caps)), _SCORE_VARIANCE)
    centres = prior.centres.copy()
    centres[list(_CENTRES)] = list(_CENTRES.values())
    return Belief.start(space, replace(prior, numbers=centres, centres=centres))._replace(noise=1.0)


def _worths(fit: _Fit, variances: Floats, growth: float) -> Floats:
    """Each term's part in the trial's penalised log loss. A linear term is always worth keeping.

    All the rows are ``growth`` times as many, and will settle some weights that these leave open.
    """
    norms, doubts = fit.posterior.norms(), variances * (1 - fit.posterior.determined())
    news = (growth - 1) * norms * doubts
    squares = np.square(fit.posterior.slopes) + doubts * news / (1 + news)
    # The prior's part counts where the classes are apart, and the rows have little curvature.
    worths = (squares * (norms + 1 / (growth * variances))).sum(axis=0) / 2
    return np.where(fit.terms.sum(axis=1) == 1, np.inf, worths)


def _stages(fit: _Fit, kept: Integers, variances: Floats, n_rows: int) -> Stages:
    terms, slopes, inputs = fit.terms[kept], fit.posterior.slopes[:, kept], fit.inputs
    degrees = terms.max(axis=0).clip(1).tolist()
    recurrences = tuple(map(Recurrence.up_to, fit.space.recurrences, degrees, strict=True))
    # A label is the side on which its score falls, once logistic noise is added.
    total = fit.posterior.predictors.var(axis=1).sum() / len(slopes) + _LOGISTIC_VARIANCE
    energies, error = np.square(slopes).mean(axis=0) / total, _LOGISTIC_VARIANCE / total
    limits, is_free = limits_of(recurrences, terms, energies, error, inputs.marginals, n_rows)
    scales = np.sqrt(variances[kept])
    stage = PolynomialTerms(recurrences, terms, limits, is_free=is_free, scales=scales)
    return (inputs.stage, stage) if inputs.stage else (stage,)
