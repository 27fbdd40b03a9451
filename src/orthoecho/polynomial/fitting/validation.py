"""The one way in which polynomials are compared: by their errors on rows left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.blocks import Block, column_scaling
from orthoecho.polynomial.fitting.inputs import Inputs
from orthoecho.polynomial.fitting.responses import Responses
from orthoecho.polynomial.fitting.selecting import Fitted
from orthoecho.polynomial.fitting.shrinking import NEEDLESS
from orthoecho.polynomial.fitting.space import Space
from orthoecho.stages.transform import Curve

# Errors below this share of the variance are all rounding, and tie.
EXACT = 1e-20
# In standard errors: a lead that counts, one that a selection must have, and one beyond doubt.
_DOUBT, _SURE, _CLEAR = 0.5, 2.0, 3.0
_PLAIN, _SEARCH = ("constant", "linear"), 8.0
_N_FOLDS, _FEWEST_HELD, _MOST_HELD = 5, 15, 300


@dataclass(frozen=True)
class Candidate:
    """A fitted polynomial, and the rows by which it is judged."""

    method: str
    inputs: Inputs
    responses: Responses
    space: Space
    fitted: Fitted  # Of the curved targets.
    rows: Block
    # Makes the most of all the rows, where this is a trial on fewer rows or terms.
    complete: Callable[[], Candidate] | None = None

    def completed(self) -> Candidate:
        """At its best."""
        return self.complete() if self.complete else self

    @property
    def is_transformed(self) -> bool:
        """Whether it has any curve."""
        return bool(self.inputs.stage) or not self.responses.is_straight

    @cached_property
    def output_curves(self) -> tuple[Curve, ...]:
        """Those whose inverses give its predictions."""
        return self.responses.unbiased(self.rows, self.fitted.left_out)

    @cached_property
    def values(self) -> Floats:
        """The polynomial at each row, when that row is left out."""
        return self.responses.curved(self.rows.targets) - self.fitted.left_out

    @cached_property
    def errors(self) -> Floats:
        """Each row's, in the targets' units. Limits would have cut the wildest short."""
        errors = self.fitted.left_out.copy()
        for output, curve in enumerate(self.output_curves):
            if not curve.is_identity:
                errors[:, output] = self.rows.targets[:, output] - curve.invert(
                    self.values[:, output]
                )
        y, reach = self.rows.targets, np.ptp(self.rows.targets, axis=0)
        return errors.clip(y - y.max(axis=0) - reach, y - y.min(axis=0) + reach)

    @cached_property
    def losses(self) -> Floats:
        """Each row's and output's weighted squared error, over the output's variance."""
        return _losses(self.errors, self.rows)

    @cached_property
    def curved_losses(self) -> Floats:
        """The same, after the targets' curves."""
        curved = self.responses.curved(self.rows.targets)
        return _losses(self.fitted.left_out, self.rows._replace(targets=curved))

    @property
    def error(self) -> float:
        """The NMSE, averaged over the outputs."""
        return float(self.losses.mean())

    @property
    def size(self) -> float:
        """Its terms, and one for any curves. Of exact fits the one with no shrinkage is plainer."""
        is_plainer = self.method == "selection" and self.error <= EXACT
        return len(self.fitted.terms) + self.is_transformed - is_plainer / 2

    @cached_property
    def score(self) -> float:
        """The logarithm of the NMSE. Each output counts alike, however well it is fitted."""
        return float(np.log(self.losses.mean(axis=0) + EXACT).mean())

    @property
    def surprise(self) -> float:
        """As ``score``, but by the likelihood of noise of one size after the targets' curves."""
        left_out, masses = self.fitted.left_out, self.rows.weights
        slopes = [
            c.slope(y) for c, y in zip(self.responses.curves, self.rows.targets.T, strict=True)
        ]
        stretch = np.average(np.log(np.abs(slopes) + 1e-300), axis=1, weights=masses)
        sizes = column_scaling(left_out, masses)[1]
        return float(2 * np.mean(np.log(sizes + 1e-300) - stretch))

    @property
    def luck(self) -> float:
        """The lead that one of many other curves, priors and terms may gain on it for nothing."""
        return NEEDLESS + _SEARCH / len(self.rows.targets)

    def lead(self, other: Candidate) -> tuple[float, float]:
        """By how much its score is the lower, and the standard error of that.

        Two fits to the same curved targets are compared on those, where no few rows hold sway.
        """
        is_alike = self.responses is other.responses and not self.responses.is_straight
        losses = [one.curved_losses if is_alike else one.losses for one in (self, other)]
        means = [own.mean(axis=0) + EXACT for own in losses]
        ours, theirs = ((own + EXACT) / mean for own, mean in zip(losses, means, strict=True))
        doubt = np.std((ours - theirs).mean(axis=1)) / np.sqrt(len(ours))
        return float(np.log(means[1] / means[0]).mean()), float(doubt)

    def beats(self, plainer: Candidate, margin: float = NEEDLESS) -> bool:
        """Whether it is ahead by more than a margin, and by more than the rows' chance."""
        lead, doubt = self.lead(plainer)
        return lead > max(margin, _DOUBT * doubt)

    def matches(self, rival: Candidate) -> bool:
        """Whether it is within 1% of the other, even if the rows' chance was on its side."""
        lead, doubt = self.lead(rival)
        return lead > _SURE * doubt - NEEDLESS

    def on(self, rows: Integers, left_out: Floats | None = None) -> Candidate:
        """As judged by some of the rows, with these residuals if they are given."""
        left_out = self.fitted.left_out[rows] if left_out is None else left_out
        return replace(
            self, fitted=self.fitted._replace(left_out=left_out), rows=self.rows.rows(rows)
        )


def _losses(errors: Floats, rows: Block) -> Floats:
    deviation = column_scaling(rows.targets, rows.weights)[1]
    weights = 1.0 if rows.weights is None else rows.weights / rows.weights.mean()
    with np.errstate(over="ignore"):
        relative = errors / np.where(deviation > 0, deviation, np.inf)
    return (np.square(relative.clip(-1e100, 1e100)).T * weights).T


def cross_validated(
    claim: Candidate, rival: Candidate, residuals: Callable[[Integers, Integers], Floats]
) -> Candidate:
    """Run a whole search again without each fifth of the rows, until it is clear who leads.

    Terms picked from a crowd flatter even the rows that are left out of their weights.
    ``residuals(seen, held)`` gives those of the held rows. The other rows' grow as theirs did.
    """
    X, y, _ = claim.rows
    folds = (np.lexsort([*X.T, *y.T]).argsort() + 3) % _N_FOLDS  # Whatever the rows' order.
    claimed, is_held = claim.fitted.left_out, np.zeros(len(y), dtype=bool)
    left_out = claimed.copy()
    # A target's curve can pass one wild row off as signal. So the greatest gain is tested first.
    boldest = folds[(rival.losses - claim.losses).sum(axis=1).argmax()]
    first = 0 if claim.responses.is_straight else boldest
    for fold in sorted(np.unique(folds), key=lambda fold: fold != first):
        is_held |= (is_new := folds == fold)
        left_out[is_new] = residuals(np.flatnonzero(~is_new), np.flatnonzero(is_new))
        if len(held := np.flatnonzero(is_held)) >= _FEWEST_HELD:
            lead, doubt = claim.on(held, left_out[held]).lead(rival.on(held))
            if lead < -NEEDLESS or lead > _CLEAR * doubt or len(held) >= _MOST_HELD:
                break
    found, expected = (np.hypot.reduce(errors[is_held], axis=0) for errors in (left_out, claimed))
    left_out[~is_held] *= np.maximum(found / np.where(expected > 0, expected, np.inf), 1)
    return replace(claim, fitted=claim.fitted._replace(left_out=left_out))


def choose(candidates: Sequence[Candidate]) -> Candidate:
    """Go through them from the plainest. Each gives way to one that beats it.

    It also gives way to a smaller selection that matches it.
    """
    best = candidates[0]
    for other in candidates[1:]:
        is_first_search = best.method in _PLAIN and other.method not in _PLAIN
        margin = best.luck if is_first_search else NEEDLESS
        if other.method != "selection":
            best = other if other.beats(best, margin) else best
        elif other.matches(best) and (other.size < best.size or other.beats(best, margin)):
            best = other
    return best
