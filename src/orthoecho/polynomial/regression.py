"""From rows to a polynomial: try the candidates, keep one, and say what was found."""

import math
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.blocks import Block, column_scaling
from orthoecho.core.checks import check_choice, check_number
from orthoecho.core.threads import serial_blas
from orthoecho.polynomial import families, marginals, outliers
from orthoecho.polynomial.candidates import SCHEDULE, Methods
from orthoecho.polynomial.fitting import Request, sample
from orthoecho.polynomial.inputs import Inputs
from orthoecho.polynomial.limits import limits_of
from orthoecho.polynomial.responses import Responses
from orthoecho.polynomial.terms import LETTERS
from orthoecho.polynomial.transforming import Stated, best_pilot, first_pilot
from orthoecho.polynomial.uncertainty import uncertainty_of
from orthoecho.polynomial.validation import EXACT, Candidate, plainest_of_the_best
from orthoecho.solvers.problem import first_copies, merge_repeats
from orthoecho.stages import Polynomial, Transform
from orthoecho.stages.curved import CurvedPolynomial
from orthoecho.stages.recurrence import Recurrence
from orthoecho.stages.transform import IDENTITY
from orthoecho.store.findings.models import PolynomialFindings, Trial

MOST_INPUTS = 5000
DEFAULT_MEGABYTES = 256
# The candidates are fitted and compared on so many rows, and the one that is kept on all.
_TRIAL_ROWS = 2500
_FEWEST_ROWS = 4


class Options(NamedTuple):
    """An estimator's settings, beside its ``Request``."""

    family: str
    bounds: list[Floats | None] | None = None  # Each input's domain, where it is known.
    stated: list[Stated] | None = None
    transforms: bool = True
    is_robust: bool = True
    extrapolates: bool = False


class _Choice(NamedTuple):
    """The candidate that is kept, fitted to all of ``data``, and how each did."""

    kept: Candidate
    trials: tuple[Trial, ...]
    data: Block


def checked_request(degree: int | str, n_terms: int | str, megabytes: float, most: int) -> Request:
    """An estimator's settings. An automatic choice takes ``most`` terms at most."""
    check_number("degree", degree, 0, families.MOST_DEGREE, whole=True, also=["auto"])
    check_number("n_terms", n_terms, 1, whole=True, also=["auto", "all"])
    check_number("memory_budget", megabytes, 1)
    if n_terms == "all" and isinstance(degree, str):
        raise ValueError("n_terms='all' needs a degree: set one, such as degree=3.")
    highest = None if isinstance(degree, str) else int(degree)
    return Request(highest, n_terms, int(megabytes * 1e6 / 8), most)


def fit_polynomial(
    rows: Block, request: Request, options: Options
) -> tuple[CurvedPolynomial, PolynomialFindings]:
    """Choose the curves, the terms and their weights."""
    check_choice("family", options.family, ("auto", *families.FAMILIES))
    check_number("The number of inputs", rows.features.shape[1], 1, MOST_INPUTS)
    data, places = distinct_rows(rows)
    choice, dropped = _choose(data, request, options), np.empty(0, dtype=np.int64)
    if options.is_robust and request.n_terms == "auto":
        choice, dropped = _without_outliers(choice, request, options)
    model = _stages(choice, options)
    (kept, trials, data), n_rows = choice, len(choice.data.features)
    uncertainty, path = uncertainty_of(kept, n_rows)
    return model, PolynomialFindings(
        is_vector=rows.targets.ndim == 1,
        distributions=tuple(marginals.summary(one, n_rows) for one in kept.inputs.raw),
        letter=LETTERS.get(options.family, "P"),
        path=path.terms,
        error_reduction=path.reductions,
        deviation=column_scaling(kept.responses.curved(data.targets), data.weights)[1],
        validation_error=kept.error,
        trials=trials,
        outliers=tuple(np.flatnonzero(np.isin(places, dropped)).tolist()),
        **uncertainty._asdict(),
    )


def distinct_rows(rows: Block) -> tuple[Block, Integers]:
    """The rows that count, with weights that average 1, and where each given row went, or −1."""
    X, y, weights = rows
    firsts = None if _is_small_grid(X) else first_copies(X, y)
    data = Block(X, y.reshape(len(y), -1), weights := merge_repeats(firsts, weights))
    places = np.arange(len(X)) if firsts is None else firsts
    if weights is None:
        return data, places
    counted = np.flatnonzero(weights)
    moved = np.full(len(X), -1)
    moved[counted] = np.arange(len(counted))
    return _evenly_weighted(data if weights.all() else data.rows(counted)), moved[places]


def _evenly_weighted(data: Block) -> Block:
    if data.weights is None or not np.ptp(data.weights):
        return data._replace(weights=None)
    return data._replace(weights=data.weights / data.weights.mean())


def _choose(data: Block, request: Request, options: Options) -> _Choice:
    trial = sample(data, min(_TRIAL_ROWS, max(request.budget // 4000, 250)))
    methods = Methods(data, trial, request)
    inputs = Inputs.of(data, options.family, request.degree, options.bounds)
    varies = any(len(one.points) > 1 for one in inputs.raw) and np.ptp(trial.targets, axis=0).any()
    is_open = request.n_terms == "auto" and request.degree != 0 and options.family != "joint"
    if is_open and varies and len(data.features) >= _FEWEST_ROWS:
        with serial_blas():
            tried = _candidates(methods, inputs, options)
        best = plainest_of_the_best(tried)
    else:
        tried = [best := methods.as_requested(inputs)]
    kept = best.complete() if best.complete else best
    trials = (
        Trial(one.method, one.is_transformed, len(one.fitted.terms), one.error, one is kept)
        for one in (kept if one is best else one for one in tried)
    )
    return _Choice(kept, tuple(trials), data)


def _candidates(methods: Methods, inputs: Inputs, options: Options) -> list[Candidate]:
    """A linear model, shrinkage after the best curves, and selection with and without them."""
    responses = Responses.of(methods.trial)
    tried = [methods.linear(inputs, responses)]
    if inputs.degree != 1 and tried[0].error > EXACT:
        pilot = first_pilot(methods, inputs, responses)
        if options.transforms and inputs.family == "auto" and inputs.degree is None:
            pilot = best_pilot(methods, pilot, options.stated or [None] * len(inputs.raw))
        curved, bent, space = (
            pilot.candidate.inputs,
            pilot.candidate.responses,
            pilot.candidate.space,
        )
        tried.append(methods.shrunk(curved, bent, pilot.beliefs, SCHEDULE, space)[0])
    views = [(inputs, responses)] + [(c.inputs, c.responses) for c in tried if c.is_transformed]
    for view in views:
        if (best := min(tried, key=lambda one: one.score)).error > EXACT or best.method == "linear":
            tried.append(methods.selected(*view, best))
    return tried


def _without_outliers(
    choice: _Choice, request: Request, options: Options
) -> tuple[_Choice, Integers]:
    """Fit again without the suspect rows, and keep that if the others gain enough by it."""
    data, losses = choice.data, _losses(choice, options)
    suspects = outliers.suspects(losses)
    if len(suspects) and losses.mean() > EXACT:
        others = np.delete(np.arange(len(losses)), suspects)
        second = _choose(_evenly_weighted(data.rows(others)), request, options)
        scale = np.square(
            np.std(second.data.targets, axis=0) / np.std(data.targets, axis=0).clip(1e-300)
        )
        if outliers.RELIEF * _losses(second, options).mean() * scale.mean() < losses[others].mean():
            return second, suspects
    return choice, suspects[:0]


def _losses(choice: _Choice, options: Options) -> Floats:
    """Each row's squared error over the variance. Among very many, none needs leaving out."""
    kept, (X, y, _) = choice.kept, choice.data
    if kept.rows is choice.data:
        return kept.losses.mean(axis=1)
    deviation = column_scaling(y)[1]
    errors = (y - _stages(choice, options).predict(X)) / np.where(deviation > 0, deviation, np.inf)
    return np.square(errors).mean(axis=1)


def _stages(choice: _Choice, options: Options) -> CurvedPolynomial:
    kept, n_rows = choice.kept, len(choice.data.features)
    terms, weights, left_out, _ = kept.fitted
    recurrences = tuple(
        map(Recurrence.up_to, kept.space.recurrences, terms.max(axis=0).clip(1).tolist())
    )
    limits = free = None
    if not options.extrapolates:
        deviation = column_scaling(kept.values + left_out)[1]
        scales = np.where(deviation > 0, deviation, np.inf)
        energies, error = (
            np.square(weights / scales).mean(axis=1),
            np.square(left_out / scales).mean(),
        )
        limits, free = limits_of(recurrences, terms, energies, error, kept.inputs.marginals, n_rows)
    pairs = zip(kept.inputs.curves, terms.any(axis=0), strict=True)
    return CurvedPolynomial(
        Transform.of(curve if is_used else IDENTITY for curve, is_used in pairs),
        Polynomial(recurrences, terms, limits, weights, free_degrees=free),
        Transform.of(kept.output_curves, is_inverse=True),
    )


def _is_small_grid(X: Floats) -> bool:
    """Whether the rows go over a few settings again and again, so that new ones will be repeats."""
    sample = X[:: len(X) // 5000 + 1]
    levels = [len(np.unique(column)) for column in sample.T]
    return max(levels) <= 10 and math.prod(levels) <= 2 * len(np.unique(sample, axis=0))
