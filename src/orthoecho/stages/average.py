"""The stages of a forecaster: a weighted mean of models that each run on their own output.

A row holds the variables to forecast at time t, each NaN where it is not known, and then the
outside inputs. It gives the prediction of those variables, made without them. So known rows warm a
model up, and rows of NaN run it free.
"""

from typing import Annotated

import numpy as np

from orthoecho.core.arrays import Flags, Floats, Integers
from orthoecho.core.records import Holds, Record, require
from orthoecho.stages.base import ArrayStage, Running, Stage, Stages, State
from orthoecho.stages.trend_season import TrendSeason

# Beside the layers, a forecaster's state has this key if it continues its series. A simulation
# from other rows has no floor.
HAS_FLOOR = "has_floor"
_MODELS = ("loop", "smoothing", "state_space")


class Member(Record):
    """A model of some of the variables, which sees their remainders and all the outside inputs."""

    variables: Annotated[Integers, Holds("variables", 0)]
    share: Annotated[float, Holds(low=0, high=1)]
    trend_season: TrendSeason
    model: Stage
    # Each of its columns' least and greatest value. From there on the model is held, or levels off.
    reach: Annotated[Floats, Holds("2 columns", finite=False)]

    def remainders(self, rows: Floats, first: int) -> Floats:
        """Its own columns of rows that begin at time ``first``, less its trend and seasons."""
        count, rows = len(self.variables), rows[:, self.columns(rows.shape[1])]
        rows[:, :count] = self.trend_season.remove(rows[:, :count], first)
        return rows

    def is_held(self, rows: Floats) -> Flags:
        """Which rows of its own columns, with the predictions in them, are past its reach."""
        return np.asarray(((rows <= self.reach[0]) | (rows >= self.reach[1])).any(axis=1))

    def columns(self, n_columns: int) -> Integers:
        """Those that it sees, of so many."""
        n_inputs = self.model.n_inputs - len(self.variables)
        return np.append(self.variables, np.arange(n_columns - n_inputs, n_columns))

    def check(self) -> None:
        count, weights = len(self.variables), self.trend_season.weights
        require(self.model.kind in _MODELS, f"a {self.model.kind} stage cannot forecast")
        require(self.model.n_outputs == count, "the model gives other variables")
        require(weights is None or weights.shape[1] == count, "the trend has other variables")
        require(self.reach.shape[1] == self.model.n_inputs, "the reach has other columns")


class Average(Stage):
    """ŷ = Σ share · (a member's prediction, with its trend and seasons put back).

    Each variable's shares add up to 1. The first memory is the ``Clock``.
    """

    kind = "average"
    members: tuple[Member, ...]
    n_variables: Annotated[int, Holds(low=1)]
    n_columns: int

    @property
    def n_inputs(self) -> int:
        return self.n_columns

    @property
    def n_outputs(self) -> int:
        return self.n_variables

    @property
    def inner(self) -> tuple[Stages, ...]:
        return tuple((member.model,) for member in self.members)

    @property
    def compiles(self) -> bool:
        return False

    @property
    def has_memory(self) -> bool:
        return True

    def rest_states(self) -> list[State]:
        return [Clock().read(), *(rest for m in self.members for rest in m.model.rest_states())]

    def start(self, noise_stream: int) -> Running:
        return self.joined(Clock(), [member.model.start(noise_stream) for member in self.members])

    def warmed_up(self, known: Floats, time: int, noise_stream: int) -> Running:
        """Running, having gone from rest through rows that end before ``time``."""
        runs = [member.model.start(noise_stream) for member in self.members]
        running = self.joined(Clock(time - len(known)), runs)
        running.apply(known)
        return running

    def joined(self, clock: Clock, runs: list[Running]) -> Running:
        """Running, given each member's model in motion."""
        columns = [member.columns(self.n_columns) for member in self.members]

        def average(rows: Floats) -> Floats:
            out, is_held = np.zeros((len(rows), self.n_variables)), np.zeros(len(rows), dtype=bool)
            for member, running, own_columns in zip(self.members, runs, columns, strict=True):
                own, fixed, count = rows[:, own_columns], member.trend_season, len(member.variables)
                known = 0.0 if fixed.weights is None else fixed.values(clock.time, len(rows))
                own[:, :count] = fixed.measured(own[:, :count]) - known
                is_free = np.isnan(own[:, :count]).any(axis=1)
                own[:, :count] = running.apply(own)
                is_held |= is_free & member.is_held(own)
                out[:, member.variables] += member.share * fixed.unscaled(own[:, :count] + known)
            clock.count(is_held)
            return out

        memories = (clock, *(memory for running in runs for memory in running.memories))
        return Running(average, self.n_columns, memories)

    def check(self) -> None:
        totals = np.zeros(self.n_variables)
        for member in self.members:
            require(member.variables.max(initial=0) < self.n_variables, "a variable is missing")
            fits = (
                member.model.n_inputs - len(member.variables) == self.n_columns - self.n_variables
            )
            require(fits, "a member takes other columns")
            np.add.at(totals, member.variables, member.share)
        require(np.allclose(totals, 1), "the shares do not add up to 1")


class Clock:
    """The next row's time; and how many free rows lay past a member's reach, from what time."""

    def __init__(self, time: int = 0) -> None:
        self.time, self.n_held, self.first_held = time, 0, 0

    def count(self, is_held: np.ndarray) -> None:
        """Let these rows pass."""
        if not self.n_held and is_held.any():
            self.first_held = self.time + int(is_held.argmax())
        self.time, self.n_held = self.time + len(is_held), self.n_held + int(is_held.sum())

    def read(self) -> State:
        """Copy out the state."""
        return {"time": self.time, "n_held": self.n_held, "first_held": self.first_held}

    def write(self, state: State) -> None:
        """Go to a state that ``read`` gave."""
        self.time, self.n_held, self.first_held = (int(state[name]) for name in self.read())


class Floor(ArrayStage):
    """Forecasts go no lower, once the trend and seasons are back in."""

    kind = "floor"
    floors: Annotated[Floats, Holds("variables", high=1e308, finite=False)]

    @property
    def n_inputs(self) -> int:
        return len(self.floors)

    @property
    def n_outputs(self) -> int:
        return len(self.floors)

    def apply(self, rows: Floats) -> Floats:
        return np.maximum(rows, self.floors)
