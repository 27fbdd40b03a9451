"""The methods that a default fit tries, and the order in which it tries them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Block, column_scaling
from orthoecho.polynomial.fitting import shrinking
from orthoecho.polynomial.fitting.growth import is_promising
from orthoecho.polynomial.fitting.inputs import Inputs
from orthoecho.polynomial.fitting.joint_selecting import fit_joint
from orthoecho.polynomial.fitting.responses import Responses
from orthoecho.polynomial.fitting.selecting import Fitted, Request, fit_sparse
from orthoecho.polynomial.fitting.shrinking import Belief, Shrunk
from orthoecho.polynomial.fitting.space import Space
from orthoecho.polynomial.fitting.validation import EXACT, Candidate, cross_validated
from orthoecho.stages.kernels.polynomial import expand

_LINEAR_ROUNDS, _GUIDING_TERMS = 8, 200
_PILOT_TERMS, _MOST_TERMS = 150, 2000
# Rows that fit to this NMSE, or that suit a selection after curves, may be an exact polynomial.
QUIET = 0.02
# The last fit holds about this many square arrays.
_COPIES = 6
# The last fit's products of terms may take about this many multiplications.
_MOST_WORK = 5e11


class Pilot(NamedTuple):
    """A small fit, and what it learned."""

    candidate: Candidate
    parts: list[Shrunk]  # One for each group of the responses.

    @property
    def is_short_of_terms(self) -> bool:
        """Whether it needs most of those that it was given."""
        return len(self.parts[0].fitted.terms) > shrinking.FULL * _PILOT_TERMS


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
        belief = Belief.start(space, Belief.start(space).prior.narrowed(2))
        beliefs = [belief] * len(responses.groups)
        trial, parts = self.pilot(inputs, responses, beliefs, _LINEAR_ROUNDS, space)
        trial = replace(trial, method="linear")
        if self.data is self.trial:
            return trial
        return replace(trial, complete=partial(self._on_all_rows, trial, parts))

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
        parts = [Shrunk(one.belief, shrinking.finish(one)) for one in solved]
        fitted = responses.joined([part.fitted for part in parts])
        candidate = Candidate("shrinkage", inputs, responses, space, fitted, self.trial)
        return Pilot(candidate, parts)

    def shrunk(self, pilot: Pilot) -> Candidate:
        """Many terms under a prior, which goes on from a pilot's."""
        space, responses = pilot.candidate.space, pilot.candidate.responses
        rows = _seen(self.trial, pilot.candidate.inputs, responses)
        found = [
            shrinking.grow(space, _of(rows, group), part)
            for group, part in zip(responses.groups, pilot.parts, strict=True)
        ]
        trial = replace(pilot.candidate, fitted=responses.joined([one.fitted for one in found]))
        return replace(trial, complete=partial(self._on_all_rows, trial, found))

    def _on_all_rows(self, trial: Candidate, found: list[Shrunk]) -> Candidate:
        """A trial of shrinkage, with as many terms as it can use and the rows allow."""
        whole, rows = (
            _seen(part, trial.inputs, trial.responses) for part in (self.data, self.trial)
        )
        work = _MOST_WORK / len(whole.features) / len(found)
        most = int(min(_MOST_TERMS, work**0.5, (self.request.budget / _COPIES) ** 0.5))
        parts = [
            shrinking.on_all_rows(trial.space, one, most, _of(whole, group), _of(rows, group))
            for group, one in zip(trial.responses.groups, found, strict=True)
        ]
        return replace(trial, fitted=trial.responses.joined(parts))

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
        goal = to_beat[groups[0]].mean()
        may_be_exact = rival.error < QUIET or rival.method == "selection"
        is_probed = len(terms) > 0 and (guide.is_transformed or not may_be_exact)
        if is_probed and not is_promising(guide.space, terms, first, goal):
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
