"""Choose curves for the inputs and the targets, by small fits to each choice."""

from collections.abc import Sequence

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import column_scaling
from orthoecho.polynomial.families import distinct_points
from orthoecho.polynomial.fitting.candidates import Methods, Pilot
from orthoecho.polynomial.fitting.curves import Choices
from orthoecho.polynomial.fitting.inputs import Inputs
from orthoecho.polynomial.fitting.responses import FEW_OUTPUTS, Responses
from orthoecho.polynomial.fitting.shrinking import Belief
from orthoecho.polynomial.fitting.validation import Candidate
from orthoecho.polynomial.marginals import Marginal
from orthoecho.stages.kernels.polynomial import expand
from orthoecho.stages.transform import Curve

_FIRST_ROUNDS, _LATER_ROUNDS = 4, 2
# What other curves must take off a pilot's score; and off that of evened inputs.
_MARGIN, _HEAD_START = 0.1, 0.05
# A target's curve is also kept if its noise is this much likelier, and its score this near.
_LIKELIER, _LEVEL = 0.5, 0.02
# A stated distribution counts without this much of each tail.
_TAIL = 1e-4

# An input's distribution as the user stated it: points and their masses.
Stated = tuple[Floats, Floats] | None


def first_pilot(methods: Methods, inputs: Inputs, responses: Responses) -> Pilot:
    """With no curves."""
    space = inputs.for_shrinking()
    (X, y, weights), prior = methods.trial, Belief.start(space).prior
    mean, deviation = column_scaling(X, weights)
    standard = (X - mean) / np.where(deviation > 0, deviation, np.inf)
    first = responses.apply(y)[:, 0]
    first = (first - first.mean()) * (1 if weights is None else weights)
    belief = Belief.start(space, prior.leaning(np.abs(first @ standard) / len(X)))
    return methods.pilot(inputs, responses, [belief] * len(responses.groups), _FIRST_ROUNDS, space)


def best_pilot(methods: Methods, first: Pilot, stated: Sequence[Stated]) -> Pilot:
    """Try curves that even out the inputs, that make them normal, and that straighten them."""
    inputs, straight = first.candidate.inputs, first.candidate.responses
    choices, tried = list(map(_choices, inputs.raw, stated, strict=True)), dict[object, Pilot]()
    beliefs = [part.belief for part in first.parts]

    def pilot(curves: Sequence[Curve], responses: Responses) -> Pilot:
        if (key := _key(curves, responses)) not in tried:
            curved = inputs.with_curves(tuple(curves))
            tried[key] = methods.pilot(curved, responses, beliefs, _LATER_ROUNDS)
        return tried[key]

    def better(holder: Pilot, *others: Pilot, margin: float = _MARGIN) -> Pilot:
        other = min(others, key=_score)
        # If the holder is short of terms, more of them would do some of the curves' work.
        margin = margin if holder.is_short_of_terms else min(holder.candidate.luck, margin)
        return other if other.candidate.beats(holder.candidate, margin) else holder

    even = [one.evening() for one in choices]
    normal = [one.normalising(len(methods.trial.features)) for one in choices]
    # Even inputs suit many terms better than a pilot's few can show, so the others must beat them.
    others = pilot(inputs.curves, straight), pilot(normal, straight)
    best = better(pilot(even, straight), *others, margin=_HEAD_START)
    if len(straight.curves) <= FEW_OUTPUTS:
        curves = tuple(_target_curve(y, methods.data.weights) for y in methods.data.targets.T)
        bent = Responses.of(methods.trial, curves)
        other = min(pilot(best.candidate.inputs.curves, bent), pilot(normal, bent), key=_score)
        # Noise in proportion to the target leaves the errors level, but small values are lost.
        is_likelier = other.candidate.surprise < best.candidate.surprise - _LIKELIER
        is_level = _score(other) < _score(best) + _LEVEL
        best = other if is_likelier and is_level else better(best, other)
    return better(best, pilot(_straightening(best.candidate, choices), best.candidate.responses))


def _score(pilot: Pilot) -> float:
    return pilot.candidate.score


def _key(curves: Sequence[Curve], responses: Responses) -> tuple[object, ...]:
    return tuple((one.function, one.shift, one.scale) for one in (*curves, *responses.curves))


def _choices(marginal: Marginal, stated: Stated) -> Choices:
    points, masses = marginal.points, marginal.masses
    # A uniform input's domain is a guess, which may pass zero where no value does.
    low, high = (points[0], points[-1]) if marginal.is_uniform else marginal.span
    if stated is not None:
        points, masses = (part[np.argsort(stated[0])] for part in stated)
        shares = np.cumsum(masses) / masses.sum()
        is_likely = (shares > _TAIL) & (shares - masses / masses.sum() < 1 - _TAIL)
        points, masses = points[is_likely], masses[is_likely]
        low, high = min(low, points[0]), max(high, points[-1])
    return Choices.of(points, masses, low, high)


def _target_curve(y: Floats, weights: Floats | None) -> Curve:
    points, masses = distinct_points(y, weights)
    choices = Choices.of(points, masses, points[0], points[-1])
    return choices.normalising(len(y), may_be_straight=False)


def _straightening(pilot: Candidate, choices: list[Choices]) -> list[Curve]:
    """For each input, the curve that best straightens its own effect on the first response."""
    X, (terms, weights, left_out, _) = pilot.rows.features, pilot.fitted
    weights, left_out = (part @ pilot.responses.unmixing[:, 0] for part in (weights, left_out))
    is_alone = np.count_nonzero(terms, axis=1) == 1
    values = expand(pilot.space.recurrences, terms[is_alone], pilot.inputs.apply(X))
    effects = left_out + (values @ ((terms[is_alone] > 0) * weights[is_alone, None])).T
    noise = float(np.average(np.square(left_out), weights=pilot.rows.weights))
    return [
        one.straightening(x, effect, pilot.rows.weights, noise, curve)
        for one, x, effect, curve in zip(choices, X.T, effects, pilot.inputs.curves, strict=True)
    ]
