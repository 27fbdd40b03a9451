"""The course of a training: under ever less noise, and then onto the mask's levels."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.search.training.design import Design
from orthoecho.search.training.objective import Fit, Objective
from orthoecho.search.training.steadiness import Probe
from orthoecho.solvers.gauss_newton import descend

# The noise that the readout allows for on so many nodes, and the share of the steps by which each
# turn ends. The first leave fewer poor minima, and smaller weights.
_NOISES = (3e-3, 0.15), (1e-3, 0.6), (1e-4, 0.8), (1e-5, 1.0)
# A node whose gain may rise can stand more of it.
_NOISES_WITH_BETA = (1e-2, 0.15), (3e-3, 0.5), (1e-3, 0.8), (1e-4, 0.9), (1e-5, 1.0)
_NODES = 50
# A turn ends when so many steps take less than this share off the loss.
_STALLED_STEPS, _PROGRESS = 4, 0.006
# Training ends when this share of the steps has passed with no lower held-out error.
_PATIENCE = 0.4
# Of the steps that were of use, the share that follows on all the items.
_LAST_SHARE = 0.25
# Springs pull the masks onto their levels under the noise of this turn.
_SPRUNG = -3
# The springs start at this share of the loss, and stiffen by this factor, at most so many times.
_FIRST_SPRING, _STIFFENING, _MOST_STIFFENINGS, _SPRING_STEPS = 0.03, 2.5, 14, 4
# A trained line may take this many times the rows to settle, and steps keep to a share of that.
_LEAST_SETTLING, _SLACK, _MARGIN = 60, 3, 0.7
_QUICK_STARTS, _THOROUGH_STARTS = 8, 800
# Of more parameters, each step moves a random part, so that memory stays bounded.
_MOST_FREE = 1500


class Stop(NamedTuple):
    """A step that had the least held-out error so far, and how it was reached."""

    parameters: Floats
    loss: float
    error: float
    objective: Objective
    n_steps: int


class Course:
    """``errors`` gathers each step's held-out error, and ``tell`` hears of it."""

    def __init__(
        self,
        design: Design,
        n_steps: int,
        least_noise: float,
        rng: np.random.Generator,
        tell: Callable[[float], None],
    ) -> None:
        self._design, self._n_steps, self._rng, self._tell = design, n_steps, rng, tell
        self._least_noise = least_noise
        self._noises = _NOISES_WITH_BETA if "beta" in design.settings else _NOISES
        rows = design.examples.rows
        self.settling_rows = max(design.start.settling_rows(), _LEAST_SETTLING) * _SLACK
        # Steps press against the quick probe, so a line that is kept must pass another too.
        quick = Probe.of(rows, _QUICK_STARTS, round(_MARGIN * self.settling_rows))
        self._thorough = quick.longer(rows, _THOROUGH_STARTS, rng)._replace(
            settling_rows=self.settling_rows
        )
        self._quick = quick if quick.passes(design.start) else None
        self.errors: list[float] = []

    def best(self) -> Stop | None:
        """Train, within what the hardware allows. None says that no line runs."""
        design, everything = self._design, np.arange(len(self._design.first()))
        if not design.levels:
            return self._train(design.first(), everything, self._noises)
        # The gain is last, and stands in for the masks once they are on their levels.
        if (
            stop := self._train(design.first(), everything[:-1], self._noises[: _SPRUNG + 1])
        ) is None:
            return None
        parameters, self.errors = self._onto_levels(stop, everything[:-1]), []
        rest = everything[design.n_mask_entries :]
        fits = (
            self._train(design.rounded(one), rest, self._noises[_SPRUNG:])
            for one in (parameters, design.first())
        )
        return min(filter(None, fits), key=lambda one: one.error, default=None)

    def on_all_items(self, stop: Stop) -> Floats:
        """Let the held-out items teach too, for their share of the steps that were of use."""
        examples = self._design.examples
        design = replace(self._design, examples=replace(examples, is_held=examples.weights < 0))
        objective, parameters = replace(stop.objective, design=design), stop.parameters
        for fit in self._turn(objective, parameters, round(_LAST_SHARE * stop.n_steps)):
            parameters = fit.parameters
        return parameters if self._is_steady(parameters) else stop.parameters

    def _is_steady(self, parameters: Floats) -> bool:
        """A start that is not steady itself is the user's choice."""
        return self._quick is None or self._thorough.passes(self._design.line(parameters))

    def _train(
        self, parameters: Floats, free: Integers, noises: tuple[tuple[float, float], ...]
    ) -> Stop | None:
        stops = [*self._stops(parameters, free, noises)]
        return next((one for one in reversed(stops) if self._is_steady(one.parameters)), None)

    def _stops(
        self, parameters: Floats, free: Integers, noises: tuple[tuple[float, float], ...]
    ) -> Iterator[Stop]:
        best, n_taken = None, 0
        for noise, share in noises:
            objective = self._objective(free, noise)
            turn = self._turn(objective, parameters, round(share * self._n_steps) - n_taken)
            for count, fit in enumerate(turn):
                parameters, error, n_taken = (
                    fit.parameters,
                    fit.held_out_error,
                    n_taken + (count > 0),
                )
                self.errors.append(error)
                if best is None or error < best.error:
                    yield (best := Stop(parameters, fit.loss, error, objective, n_taken))
                if n_taken - best.n_steps > _PATIENCE * self._n_steps:
                    return

    def _onto_levels(self, stop: Stop, free: Integers) -> Floats:
        """Pull the masks toward their levels ever harder, while all else makes up for it."""
        parameters = stop.parameters
        stretch = np.square(self._design.rounded(parameters) - parameters).sum()
        for count in range(_MOST_STIFFENINGS if stretch else 0):
            stiffness = _FIRST_SPRING * _STIFFENING**count * stop.loss / stretch
            objective = replace(
                self._objective(free, self._noises[_SPRUNG][0]), stiffness=stiffness
            )
            for later in self._turn(objective, parameters, _SPRING_STEPS):
                parameters = later.parameters
        return parameters

    def _turn(self, objective: Objective, parameters: Floats, n_steps: int) -> Iterator[Fit]:
        """The fit at these parameters, and then each step's, until they stall."""
        if (first := objective.at(parameters)) is None:
            return
        yield first
        losses = [first.loss]
        for fit in islice(descend(objective, first), max(n_steps, 0)):
            self._tell(fit.held_out_error)
            yield fit
            losses.append(fit.loss)
            if (
                len(losses) > _STALLED_STEPS
                and fit.loss > (1 - _PROGRESS) * losses[-1 - _STALLED_STEPS]
            ):
                return

    def _objective(self, free: Integers, noise: float) -> Objective:
        def some() -> Integers:
            if len(free) <= _MOST_FREE:
                return free
            return np.sort(self._rng.choice(free, _MOST_FREE, replace=False))

        # More nodes average more of it away.
        noise *= max(self._design.start.n_outputs / _NODES, 1) ** 0.5
        noise = max(noise, self._least_noise)
        return Objective(self._design, some, noise, probe=self._quick)
