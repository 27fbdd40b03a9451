"""The methods that a default fit tries, and the order in which it tries them."""

from dataclasses import dataclass, replace

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Block
from orthoecho.polynomial import shrinking
from orthoecho.polynomial.fitting import Fitted, Request, fit_sparse
from orthoecho.polynomial.inputs import Inputs
from orthoecho.polynomial.joint_fitting import fit_joint
from orthoecho.polynomial.responses import Responses
from orthoecho.polynomial.shrinking import Belief, Schedule
from orthoecho.polynomial.space import Space
from orthoecho.polynomial.validation import EXACT, Candidate, cross_validated
from orthoecho.stages.kernels.polynomial import expand

_LINEAR_ROUNDS = 8
# Selection is worth checking if it seems to have less than this many times a rival's error.
_SLACK = 1.03
SCHEDULE: Schedule = (400, 3), (700, 2)
MOST_TERMS = 2000
# The last fit's products of terms may take about this many multiplications.
_MOST_WORK = 5e11


@dataclass(frozen=True)
class Methods:
    """Each fits a candidate to ``trial``, which is all of ``data`` or a sample of it."""

    data: Block
    trial: Block
    request: Request

    def linear(self, inputs: Inputs, responses: Responses) -> Candidate:
        """Every input's own term, shrunk."""
        space = inputs.for_selection(degree=1)
        beliefs = [Belief.start(space, is_linear=True)] * len(responses.groups)
        schedule = [(len(space.caps), _LINEAR_ROUNDS)]
        return self.shrunk(inputs, responses, beliefs, schedule, space, "linear")[0]

    def shrunk(
        self,
        inputs: Inputs,
        responses: Responses,
        beliefs: list[Belief],
        schedule: Schedule,
        space: Space,
        method: str = "shrinkage",
    ) -> tuple[Candidate, list[Belief]]:
        """Many terms under a prior, which is learned from ``beliefs`` on, one for each group."""
        rows, parts, learned = _seen(self.trial, inputs, responses), [], []
        for group, belief in zip(responses.groups, beliefs, strict=True):
            after, terms, regression = shrinking.learn(space, _of(rows, group), belief, schedule)
            learned.append(after)
            parts.append(shrinking.solve(after, terms, regression))
        trial = Candidate(method, inputs, responses, space, responses.joined(parts), self.trial)

        def complete() -> Candidate:
            whole = rows if self.data is self.trial else _seen(self.data, inputs, responses)
            work = _MOST_WORK / len(whole.features) / len(learned)
            count = int(min(MOST_TERMS, work**0.5, (self.request.budget / 6) ** 0.5))
            parts = [
                shrinking.solve_on_all(space, belief, count, _of(whole, group), _of(rows, group))
                for group, belief in zip(responses.groups, learned, strict=True)
            ]
            return replace(trial, fitted=responses.joined(parts))

        is_complete = method == "linear" and self.data is self.trial
        return replace(trial, complete=None if is_complete else complete), learned

    def selected(self, inputs: Inputs, responses: Responses, rival: Candidate) -> Candidate:
        """A few terms, unless the search sees that it will not catch up with a rival."""
        space, rows = inputs.for_selection(), _seen(self.trial, inputs, responses)
        groups = responses.groups if responses.are_components else [slice(None)]
        misses = rows.targets - responses.apply(self.trial.targets - rival.errors)
        to_beat = np.average(np.square(misses), axis=0, weights=rows.weights) * _SLACK

        def select(seen: Block, judged: Block, errors: Floats = np.inf + to_beat) -> Fitted:
            parts = []
            for group in groups:
                own, to_reach = _of(seen, group), float(errors[group].mean())
                fitted = fit_sparse(space, own, self.request, to_reach)
                if judged is not seen or fitted.left_out is None:
                    fitted = _with_residuals(fitted, space, _of(judged, group))
                parts.append(fitted)
            return responses.joined(parts)

        fitted = select(rows, rows, to_beat)
        claim = Candidate("selection", inputs, responses, space, fitted, self.trial)
        if claim.error > EXACT and claim.score < rival.score + np.log(_SLACK):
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
        if self.trial is not self.data or fitted.left_out is None:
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
