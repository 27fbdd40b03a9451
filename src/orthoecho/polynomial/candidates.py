"""The methods that a default fit tries, and the order in which it tries them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Block, column_scaling
from orthoecho.polynomial import shrinking
from orthoecho.polynomial.fitting import Fitted, Request, fit_sparse
from orthoecho.polynomial.growth import is_promising
from orthoecho.polynomial.inputs import Inputs
from orthoecho.polynomial.joint_fitting import fit_joint
from orthoecho.polynomial.responses import Responses
from orthoecho.polynomial.shrinking import Belief
from orthoecho.polynomial.space import Space
from orthoecho.polynomial.validation import EXACT, Candidate, cross_validated
from orthoecho.stages.kernels.polynomial import expand

_LINEAR_ROUNDS, _GUIDING_TERMS = 8, 200
# Terms, and the most rounds on them, as the prior is learned. The last fit has the most.
_PILOT_TERMS, _SCHEDULE, _MOST_TERMS = 150, ((400, 3), (600, 10)), 2000
# The last fit's products of terms may take about this many multiplications.
_MOST_WORK = 5e11


class Pilot(NamedTuple):
    """A small fit, and what it learned."""

    candidate: Candidate
    beliefs: list[Belief]


@dataclass(frozen=True)
class Methods:
    """Each fits a candidate to ``trial``, which is all of ``data`` or a sample of it."""

    data: Block
    trial: Block
    request: Request

    def constant(self, linear: Candidate) -> Candidate:
        """The mean."""
        y, masses = self.trial.targets, self.trial.weights
        mean = column_scaling(self.data.targets, self.data.weights)[0]
        spare = 1 - (np.ones(len(y)) if masses is None else masses) / len(self.data.targets)
        fitted = Fitted(linear.fitted.terms[:1], mean[None], (y - mean) / spare[:, None])
        return replace(linear, method="constant", fitted=fitted, complete=None)

    def linear(self, inputs: Inputs, responses: Responses) -> Candidate:
        """Every input's own term, shrunk."""
        space = inputs.for_selection(degree=1)
        beliefs = [Belief.start(space, Belief.start(space).prior.narrowed(2))] * len(
            responses.groups
        )
        trial, beliefs = self.pilot(inputs, responses, beliefs, _LINEAR_ROUNDS, space)
        trial = replace(trial, method="linear")
        return trial if self.data is self.trial else self._completable(trial, beliefs)

    def pilot(
        self,
        inputs: Inputs,
        responses: Responses,
        beliefs: list[Belief],
        n_rounds: int,
        space: Space | None = None,
    ) -> Pilot:
        """Shrinkage on a few terms, which goes on from ``beliefs``, one for each group."""
        space, rows = space or inputs.for_shrinking(), _seen(self.trial, inputs, responses)
        solved = [
            shrinking.learn(space, _of(rows, group), belief, _PILOT_TERMS, n_rounds)
            for group, belief in zip(responses.groups, beliefs, strict=True)
        ]
        fitted = responses.joined([*map(shrinking.finish, solved)])
        candidate = Candidate("shrinkage", inputs, responses, space, fitted, self.trial)
        return Pilot(candidate, [one.belief for one in solved])

    def shrunk(self, pilot: Pilot) -> Candidate:
        """Many terms under a prior, which goes on from a pilot's."""
        space, responses = pilot.candidate.space, pilot.candidate.responses
        rows, beliefs, parts = _seen(self.trial, pilot.candidate.inputs, responses), [], []
        for group, start in zip(responses.groups, pilot.beliefs, strict=True):
            own, belief = _of(rows, group), start
            for count, n_rounds in _SCHEDULE:
                solved = shrinking.learn(space, own, belief, count, n_rounds)
                belief = shrinking.singling_out(space, own, solved)
            if len(belief.singled) > len(solved.belief.singled):
                solved = shrinking.learn(space, own, belief, count, n_rounds)
            belief, fitted = shrinking.restrained(solved)
            beliefs.append(belief)
            parts.append(fitted)
        return self._completable(replace(pilot.candidate, fitted=responses.joined(parts)), beliefs)

    def _completable(self, trial: Candidate, beliefs: list[Belief]) -> Candidate:
        """Let a trial of shrinkage go on to all the rows, and the most terms that they allow."""

        def complete() -> Candidate:
            whole, rows = (
                _seen(part, trial.inputs, trial.responses) for part in (self.data, self.trial)
            )
            work = _MOST_WORK / len(whole.features) / len(beliefs)
            count = int(min(_MOST_TERMS, work**0.5, (self.request.budget / 6) ** 0.5))
            parts = [
                shrinking.finish_on_all(
                    trial.space, belief, count, _of(whole, group), _of(rows, group)
                )
                for group, belief in zip(trial.responses.groups, beliefs, strict=True)
            ]
            return replace(trial, fitted=trial.responses.joined(parts))

        return replace(trial, complete=complete)

    def selected(self, guide: Candidate, rival: Candidate) -> Candidate | None:
        """A few terms, after a guide's curves; or None, if they would not catch up with a rival."""
        inputs, responses = guide.inputs, guide.responses
        rows = _seen(self.trial, inputs, responses)
        groups = responses.groups if responses.are_components else [slice(None)]
        misses = rows.targets - responses.apply(self.trial.targets - rival.errors)
        to_beat = np.average(np.square(misses), axis=0, weights=rows.weights) * (
            1 + shrinking.NEEDLESS
        )
        first, terms = _of(rows, groups[0]), guide.fitted.terms[1:_GUIDING_TERMS]
        if len(terms) and not is_promising(guide.space, terms, first, to_beat[groups[0]].mean()):
            return None
        space = inputs.for_selection()

        def select(seen: Block, judged: Block, errors: Floats = np.inf + to_beat) -> Fitted:
            parts = []
            for group in groups:
                own, to_reach = _of(seen, group), float(errors[group].mean())
                fitted = fit_sparse(space, own, self.request, to_reach)
                if judged is not seen or not len(fitted.left_out):
                    fitted = _with_residuals(fitted, space, _of(judged, group))
                parts.append(fitted)
            return responses.joined(parts)

        fitted = select(rows, rows, to_beat)
        claim = Candidate("selection", inputs, responses, space, fitted, self.trial)
        if claim.error > EXACT and claim.matches(rival):
            claim = cross_validated(
                claim, rival, lambda seen, held: select(rows.rows(seen), rows.rows(held)).left_out
            )

        def complete() -> Candidate:
            return replace(claim, fitted=select(_seen(self.data, inputs, responses), rows))

        return claim if self.data is self.trial else replace(claim, complete=complete)

    def as_requested(self, inputs: Inputs) -> Candidate:
        """Selection of a given size, or among joint polynomials, on the targets as they are."""
        space = inputs.for_selection()
        fitted = (fit_joint if inputs.family == "joint" else fit_sparse)(
            space, self.data, self.request
        )
        if self.trial is not self.data or not len(fitted.left_out):
            fitted = _with_residuals(fitted, space, self.trial)
        return Candidate("selection", inputs, Responses.none(self.trial), space, fitted, self.trial)


def _seen(rows: Block, inputs: Inputs, responses: Responses) -> Block:
    """Rows as a method sees them."""
    return Block(inputs.apply(rows.features), responses.apply(rows.targets), rows.weights)


def _of(rows: Block, group: slice) -> Block:
    return rows._replace(targets=rows.targets[:, group])


def _with_residuals(fitted: Fitted, space: Space, rows: Block) -> Fitted:
    """Give it plain residuals: of rows that it has not seen, or that are a few among many."""
    values = expand(space.recurrences, fitted.terms, rows.features) @ fitted.weights
    return fitted._replace(left_out=rows.targets - values)
