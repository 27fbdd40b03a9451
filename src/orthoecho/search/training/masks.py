"""Train the mask of a model's delay reservoir."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.base import clone

from orthoecho.core.arrays import Data, Floats, Seed
from orthoecho.core.checks import check_choice, check_number, draw_seed
from orthoecho.core.progress import progress_bar
from orthoecho.core.threads import serial_blas
from orthoecho.estimator.parts import seeded
from orthoecho.models.reservoir_classifier import ReservoirClassifier
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.readout.ridge import RidgeReadout
from orthoecho.reservoir.delay import DelayReservoir
from orthoecho.search.grid import Settings
from orthoecho.search.training.course import Course
from orthoecho.search.training.design import Design
from orthoecho.search.training.examples import Examples
from orthoecho.search.training.lessons import Labelled, Model, Series, lesson_for
from orthoecho.search.validation import is_better
from orthoecho.stages.integrators import MOST_AUTOMATIC_STEPS

SETTINGS = ("beta", "phi", "theta")
MOST_FEATURES = 5000
_FEWEST_HELD = 4
# In standard errors. The best of many steps has had luck.
_SURE = 2.0
# Levels take about this many times the steps.
_LEVEL_STEPS = 1.8


def train_mask[Trained: Model](
    model: Trained,
    X: Data,
    y: Data,
    also: Sequence[str] | str = (),
    levels: int | None = None,
    random_state: Seed = None,
    *,
    sample_weight: Data = None,
    drive_limit: float | None = None,
    steps: int = 100,
    progress: bool = True,
) -> Trained:
    """Train a delay reservoir's masks and bias by their gradient, and return that model, refitted.

    A linear readout is solved out at every step, under the reservoir's noise and converters. The
    last fifth of a series, or a fifth of each class, is held out, and chooses the step that is
    kept. If that does no better there than the model as given, the latter is kept, with a warning.
    If it does, a quarter as many steps follow on all the rows.

    Parameters
    ----------
    model : ReservoirRegressor or ReservoirClassifier
        Its reservoir must be a ``DelayReservoir``. It is copied, not changed.
    X, y : as for the model's ``fit``
    also : any of "beta", "phi" and "theta"
        Settings to train too. θ may grow to about twice its value.
    levels : int, optional
        Give the masks only so many even levels, which lie alike on both sides of zero.
    random_state : int, optional
        Seeds the training, and the model if it has no seed.
    sample_weight : as for the model's ``fit``, optional
    drive_limit : float, optional
        γJ + bias stays within ± this, on the given rows. By default it is π, or what the model as
        given reaches, if that is more.
    steps : int
        The most Gauss-Newton steps before those. Levels add up to as many again.
    progress : bool
        Whether to show a bar, on a terminal.

    Returns
    -------
    estimator
        A fitted copy, whose reservoir has the trained values as its parameters. Its ``tuning_``
        holds those ``settings``, and the held-out ``error`` before the last steps. ``errors`` has
        the linear readout's at each step, and ``trained`` names what was trained.

    References
    ----------
    Hermans, Antonik, Haelterman and Massar (2016), "Embodiment of learning in electro-optical
    signal processors", Physical Review Letters 117, 128301.

    Golub and Pereyra (1973), "The differentiation of pseudo-inverses and nonlinear least squares
    problems whose variables separate", SIAM Journal on Numerical Analysis 10, 413.

    Examples
    --------
    >>> from orthoecho import DelayReservoir, ReservoirRegressor, narma10, nmse
    >>> X, y = narma10(3000, random_state=0)
    >>> drawn = ReservoirRegressor(DelayReservoir(30), random_state=0)
    >>> trained = train_mask(drawn, X[:2000], y[:2000])
    >>> nmse(y[2000:], trained.predict(X[2000:])) < 0.1
    True
    """
    also = _checked_settings(model, also)
    check_number("levels", levels, 2, 2**20, whole=True, also=[None])
    check_number("drive_limit", drive_limit, 0, above=True, also=[None])
    check_number("steps", steps, 1, 100_000, whole=True)
    rng = np.random.default_rng(seed := draw_seed(random_state))
    given = seeded(model, seed).fit(X, y, sample_weight)
    lesson = lesson_for(given, X, y, sample_weight, rng)
    design = _design(given, lesson.examples, also, levels, drive_limit)
    with serial_blas(), progress_bar(progress) as bar:
        task = bar.add_task("Training the mask", total=steps * (_LEVEL_STEPS if levels else 1))

        def tell(error: float) -> None:
            text = None if math.isnan(error) else f"Training the mask, error {error:.3g}"
            bar.update(task, advance=1, description=text)

        course = Course(design, steps, _least_noise(given, lesson.examples), rng, tell)
        settings, error, has_gained = _trained_settings(given, lesson, design, course)
    with warnings.catch_warnings(action="ignore"):  # The first fit has said it all.
        trained = _with(given, settings).fit(X, y, sample_weight)
    if not has_gained:
        note = "Training did no better on held-out rows, so the mask is not trained."
        warnings.warn(note, stacklevel=2)
    trained.tuning_ = {"settings": settings, "error": error, "errors": np.array(course.errors)}
    trained.tuning_["trained"] = ["mask", "bias", *also] if has_gained else []
    return trained


def _trained_settings(
    given: Model, lesson: Series | Labelled, design: Design, course: Course
) -> tuple[Settings, float, bool]:
    """The settings to keep, their held-out error, and whether they are the trained ones."""
    # What the hardware allows of the given model is what training has to beat.
    first = design.allowed(design.rounded(design.first()))
    settings_at = partial(_settings, given, design, settling_rows=course.settling_rows)
    start = {} if np.allclose(first, design.first(), 1e-12, 0) else settings_at(first)
    weights, stop = lesson.examples.weights[lesson.examples.is_held], course.best()
    best = settings_at(stop.parameters) if stop else start
    with warnings.catch_warnings(action="ignore"):
        before, after = (lesson.held_out_losses(_with(given, one)) for one in (start, best))
    # Squared errors may rest on one row, so it is their roots that must leave no doubt.
    is_lower = weights @ after < weights @ before
    if not (stop and is_lower and is_better(np.sqrt(after), np.sqrt(before), _SURE, weights)):
        return start, float(np.average(before, weights=weights)), False
    return settings_at(course.on_all_items(stop)), float(np.average(after, weights=weights)), True


def _checked_settings(model: object, also: Sequence[str] | str) -> tuple[str, ...]:
    if not isinstance(model, ReservoirRegressor | ReservoirClassifier):
        raise ValueError(
            f"A {type(model).__name__} cannot have its mask trained: give a ReservoirRegressor "
            "or a ReservoirClassifier, such as ReservoirRegressor(DelayReservoir(50))."
        )
    if not isinstance(reservoir := model.part("reservoir"), DelayReservoir):
        raise ValueError(
            f"A {type(reservoir).__name__} has no mask to train: use a DelayReservoir."
        )
    names = [also] if isinstance(also, str) else list(also or ())
    for name in names:
        check_choice("Each of also", name, SETTINGS)
    return tuple(name for name in SETTINGS if name in names)


def _design(
    given: Model, examples: Examples, also: tuple[str, ...], levels: int | None, limit: float | None
) -> Design:
    reservoir, n_held = given.reservoir_, np.count_nonzero(examples.is_held)
    assert isinstance(reservoir, DelayReservoir)
    line = reservoir.line_
    n_features = line.n_outputs * (examples.n_stretches or 1)
    check_number("The number of states that a trained readout sees", n_features, 1, MOST_FEATURES)
    if n_held < _FEWEST_HELD:
        raise ValueError(
            f"Only {n_held} row(s) or sequence(s) could be held out to judge the training, and it "
            f"needs {_FEWEST_HELD}: give more data."
        )
    has_room = line.scheme.ahead and 2 * line.oversampling <= MOST_AUTOMATIC_STEPS
    if "theta" in also and reservoir.oversampling == "auto" and has_room:
        line = replace(line, oversampling=2 * line.oversampling, delay_steps=2 * line.delay_steps)
    masks = line.taps()[1]
    peak = 1.0 if isinstance(reservoir.mask, str) else float(np.abs(masks).max()) or 1.0
    design = Design(line, examples, also + ("gain",) * bool(levels), levels=levels, mask_peak=peak)
    if limit is None:
        limit = max(math.pi, np.abs(design.swings(line.gamma * masks) + line.bias).max())
    return replace(design, drive_limit=float(limit))


def _least_noise(given: Model, examples: Examples) -> float:
    """The noise for which a given penalty stands."""
    readout = given.part("readout")
    is_given = isinstance(readout, RidgeReadout) and not readout.chooses_regularisation()
    return math.sqrt(readout.alpha / examples.weights.sum()) if is_given else 0.0


def _settings(given: Model, design: Design, parameters: Floats, settling_rows: int) -> Settings:
    """The model's parameters that make this line."""
    line = design.line(parameters)
    masks = np.array([line.mask, *line.delayed_masks])
    own = {"mask": masks if len(masks) > 1 else line.mask, "bias": line.bias, "gamma": line.gamma}
    if {"beta", "phi"} & {*design.settings}:  # An automatic φ would follow β.
        own |= {"beta": line.beta, "phi": line.phi}
    if "theta" in design.settings:
        own |= {"theta": line.theta, "oversampling": line.oversampling}
    settings: Settings = {f"reservoir__{name}": value for name, value in own.items()}
    # The rest's slope may now say little of how soon the line settles.
    if isinstance(given, ReservoirRegressor) and "beta" in own and given.washout == "auto":
        lengths = np.diff(design.examples.edges).tolist()
        settings["washout"] = given.washout_for(settling_rows, lengths)
    return settings


def _with[Trained: Model](given: Trained, settings: Settings) -> Trained:
    return clone(given).set_params(**settings)
