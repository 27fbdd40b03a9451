"""From rows to a polynomial: try the candidates, keep one, and say what was found."""

import math
from itertools import compress
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.blocks import Block, column_scaling
from orthoecho.core.checks import check_choice, check_number
from orthoecho.core.threads import serial_blas
from orthoecho.polynomial import families, marginals
from orthoecho.polynomial.fitting import outliers
from orthoecho.polynomial.fitting.candidates import QUIET, Methods
from orthoecho.polynomial.fitting.inputs import Inputs
from orthoecho.polynomial.fitting.limits import limits_of, output_limits_of
from orthoecho.polynomial.fitting.responses import Responses
from orthoecho.polynomial.fitting.selecting import Request, sample
from orthoecho.polynomial.fitting.transforming import Stated, best_pilot, first_pilot
from orthoecho.polynomial.fitting.uncertainty import uncertainty_of
from orthoecho.polynomial.fitting.validation import EXACT, Candidate, choose
from orthoecho.polynomial.terms import LETTERS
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
_FEWEST_ROWS, _FEWEST_TO_SPARE = 4, 15


class Options(NamedTuple):
    """An estimator's settings, beside its ``Request``."""

    family: str
    bounds: list[Floats | None] | None = None  # Each input's domain, where it is known.
    stated: list[Stated] | None = None
    transforms: bool = True
    is_robust: bool = True
    extrapolates: bool = False


class _Choice(NamedTuple):
    """The candidates for some rows, and the one that is kept."""

    kept: Candidate
    tried: list[Candidate]
    data: Block

    def completed(self) -> _Choice:
        """With the leader fitted to all the rows. So is a selection that they may yet favour."""
        is_final = [
            one is self.kept
            or (
                one.method == "selection" and one.rows is not self.data and not self.kept.beats(one)
            )
            for one in self.tried
        ]
        tried = [
            one.completed() if final else one
            for one, final in zip(self.tried, is_final, strict=True)
        ]
        return _Choice(choose([*compress(tried, is_final)]), tried, self.data)

    @property
    def trials(self) -> tuple[Trial, ...]:
        return tuple(
            Trial(c.method, c.is_transformed, len(c.fitted.terms), c.error, c is self.kept)
            for c in self.tried
        )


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
    choice, dropped = _choose(data, request, options).completed(), np.empty(0, dtype=np.int64)
    if options.is_robust and request.n_terms == "auto" and len(data.features) >= _FEWEST_TO_SPARE:
        choice, dropped = _without_outliers(choice, request, options)
    model = _stages(choice, options)
    (kept, _, data), n_rows = choice, len(choice.data.features)
    uncertainty, path = uncertainty_of(kept, n_rows)
    return model, PolynomialFindings(
        is_vector=rows.targets.ndim == 1,
        distributions=tuple(marginals.summary(one, n_rows) for one in kept.inputs.raw),
        letter=LETTERS.get(options.family, "P"),
        path=path.terms,
        error_reduction=path.reductions,
        deviation=column_scaling(kept.responses.curved(data.targets), data.weights)[1],
        validation_error=kept.error,
        trials=choice.trials,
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
    else:
        tried = [methods.as_requested(inputs)]
    return _Choice(choose(tried), tried, data)


def _candidates(methods: Methods, inputs: Inputs, options: Options) -> list[Candidate]:
    """A linear model, shrinkage after the best curves, and selection with and without them."""
    responses = Responses.of(methods.trial)
    linear = methods.linear(inputs, responses)
    tried, guides = [methods.constant(linear), linear], [linear]
    if inputs.degree != 1 and linear.error > EXACT:
        pilot = first_pilot(methods, inputs, responses)
        plain = pilot.candidate
        if options.transforms and inputs.family == "auto" and inputs.degree is None:
            pilot = best_pilot(methods, pilot, options.stated or [None] * len(inputs.raw))
        tried.append(methods.shrunk(pilot))
        guides = [tried[-1], plain] if tried[-1].is_transformed else [tried[-1]]
        if tried[-1].error < QUIET:  # An exact form would end the search.
            guides.reverse()
    for guide in guides:
        if (best := choose(tried)).error > EXACT or best.method != "selection":
            tried += filter(None, [methods.selected(guide, best)])
    return tried


def _without_outliers(
    choice: _Choice, request: Request, options: Options
) -> tuple[_Choice, Integers]:
    data, everyone = choice.data, np.arange(len(choice.data.features))
    # One wild target inflates the deviation, and would make the rest look well fitted.
    middle = np.subtract(
        *np.quantile(data.targets[:: len(everyone) // 5000 + 1], [0.95, 0.05], axis=0)
    )
    deviation = column_scaling(data.targets)[1]
    scales = np.where(
        middle > 0, np.minimum(middle, deviation), np.where(deviation, deviation, np.inf)
    )

    def refit(aside: Integers) -> _Choice:
        return _choose(_evenly_weighted(data.rows(np.delete(everyone, aside))), request, options)

    def losses(fit: _Choice, aside: Integers) -> Floats:
        errors, unknown = np.empty_like(data.targets), aside
        if fit.kept.rows is fit.data:
            errors[np.delete(everyone, aside)] = fit.kept.errors
        else:  # Among so many rows, none needs leaving out.
            unknown = everyone
        if len(unknown):
            X = data.features if unknown is everyone else data.features[unknown]
            errors[unknown] = data.targets[unknown] - _stages(fit, options).predict(X)
        return np.square((errors / scales).clip(-1e100, 1e100)).mean(axis=1)

    suspects = outliers.suspects_of(
        losses(choice, everyone[:0]), data.features, choice.kept.inputs.raw
    )
    second, aside = outliers.without_outliers(choice, suspects, refit, losses)
    return second.completed() if len(aside) else choice, aside


def _stages(choice: _Choice, options: Options) -> CurvedPolynomial:
    kept, n_rows = choice.kept, len(choice.data.features)
    terms, weights, left_out, _ = kept.fitted
    recurrences = tuple(
        map(
            Recurrence.up_to,
            kept.space.recurrences,
            terms.max(axis=0).clip(1).tolist(),
            strict=True,
        )
    )
    polynomial = Polynomial(recurrences, terms, None, weights)
    if not options.extrapolates:
        targets = kept.responses.curved(choice.data.targets)
        deviation = column_scaling(targets)[1]
        scales = np.where(deviation > 0, deviation, np.inf)
        energies, error = np.square(weights / scales), float(np.square(left_out / scales).mean())
        limits, is_free = limits_of(
            recurrences, terms, energies.mean(axis=1), error, kept.inputs.marginals, n_rows
        )
        outputs = output_limits_of(energies[~is_free].sum(axis=0), targets)
        polynomial = Polynomial(recurrences, terms, limits, weights, outputs, is_free=is_free)
    pairs = zip(kept.inputs.curves, np.any(terms, axis=0), strict=True)
    return CurvedPolynomial(
        Transform.of(curve if is_used else IDENTITY for curve, is_used in pairs),
        polynomial,
        Transform.of(kept.output_curves, is_inverse=True),
    )


def _is_small_grid(X: Floats) -> bool:
    """Whether the rows go over a few settings again and again, so that new ones will be repeats."""
    sample = X[:: len(X) // 5000 + 1]
    levels = [len(np.unique(column)) for column in sample.T]
    return max(levels) <= 10 and math.prod(levels) <= 2 * len(np.unique(sample, axis=0))
