"""What a stage is, and how a list of them runs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import spans
from orthoecho.core.compiled.machine import DivergenceError, Machine, chain, run
from orthoecho.core.records import Record, require

# What stages remember, as plain arrays and numbers that do not depend on a kernel's layout. The
# state of several is {"layers": [each one's]}.
type State = dict[str, Any]
# Beside the layers, a state has this key until the onset is over: the rows since rest. So the
# state of a settled model is the same with and without that stage.
ONSET_ROW = "onset_row"

# Simulated noise comes from numbered streams. Training takes the even ones.
PREDICTION_NOISE = 1


class Memory(Protocol):
    """The part of a running stage that carries over from row to row."""

    def read(self) -> State:
        """Copy out the state."""

    def write(self, state: State) -> None:
        """Go to a state that ``read`` gave."""


class Running(NamedTuple):
    """Stages in motion. ``apply`` turns rows into rows, and goes on where it last ended."""

    apply: Callable[[Floats], Floats]
    width: int  # The most values that a row becomes on the way.
    memories: tuple[Memory, ...] = ()
    machine: Machine | None = None  # The same as ``apply``, for kernels to call.
    onset: Memory | None = None  # Counts the rows since rest.

    @classmethod
    def of(cls, machine: Machine, memories: tuple[Memory, ...] = ()) -> Running:
        """Run a machine."""
        return cls(partial(run, machine), machine.n_outputs, memories, machine)

    @property
    def state(self) -> State:
        """A copy of the present state."""
        state = _together([memory.read() for memory in self.memories])
        return state | self.onset.read() if self.onset else state

    def restore(self, state: State) -> None:
        """Go to a state that ``state`` gave."""
        for memory, own in zip(self.memories, layers_of(state), strict=True):
            memory.write(own)
        if self.onset:
            self.onset.write(state)

    @contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        """Go back to the present state if the work within fails."""
        before = self.state
        try:
            yield
        except BaseException:
            self.restore(before)
            raise

    def blocks(self, rows: Floats, first: int = 0) -> Iterator[tuple[slice, Floats]]:
        """Apply to the rows from ``first``, a few megabytes at a time."""
        for span in spans(first, len(rows), self.width):
            try:
                yield span, self.apply(rows[span])
            except DivergenceError as error:
                raise DivergenceError.at(span.start + error.row) from None


class Stage(Record):
    """One step from a row of ``n_inputs`` numbers to a row of ``n_outputs``.

    A stage writes ``compile``, or ``apply``, or both where each is faster somewhere.
    """

    @property
    def n_inputs(self) -> int:
        """The width of the rows that it takes."""
        raise NotImplementedError

    @property
    def n_outputs(self) -> int:
        """The width of the rows that it gives."""
        raise NotImplementedError

    @property
    def title(self) -> str:
        """What to call it in an error."""
        return f"{self.kind.replace('_', ' ')} stage"

    @property
    def inner(self) -> tuple[Stages, ...]:
        """The lists of stages within it."""
        return ()

    @property
    def compiles(self) -> bool:
        """Whether it has a machine."""
        return True

    @property
    def has_memory(self) -> bool:
        """Whether a row's output depends on the rows before it."""
        return False

    def rest_states(self) -> list[State]:
        """The state in which each of its memories starts."""
        return []

    def compile(self, noise_stream: int) -> Running:
        """Build its machine, at rest."""
        raise NotImplementedError

    def start(self, noise_stream: int) -> Running:
        """Set it running by itself, at rest."""
        return self.compile(noise_stream)


class ArrayStage(Stage):
    """A stage with no memory, which NumPy applies to whole blocks."""

    @property
    def compiles(self) -> bool:
        return False

    def apply(self, rows: Floats) -> Floats:
        """Turn shape (n_rows, n_inputs) into (n_rows, n_outputs)."""
        raise NotImplementedError

    def start(self, noise_stream: int) -> Running:
        return Running(self.apply, self.n_outputs)


type Stages = tuple[Stage, ...]


def start(stages: Stages, noise_stream: int = 0, *, wants_machine: bool = False) -> Running:
    """Set a list running at rest: as one machine if all its stages compile, and else by blocks.

    A stage that stands alone takes its own fastest form, unless a machine is wanted.
    """
    if (wants_machine or len(stages) > 1) and all(stage.compiles for stage in stages):
        return in_series([stage.compile(noise_stream) for stage in stages])
    return in_series([stage.start(noise_stream) for stage in stages])


def in_series(runs: Sequence[Running]) -> Running:
    """Hand each one's output to the next."""
    if len(runs) == 1:
        return runs[0]
    memories = tuple(memory for one in runs for memory in one.memories)
    if len(machines := [one.machine for one in runs if one.machine]) == len(runs):
        return Running.of(chain(*machines), memories)._replace(onset=runs[-1].onset)

    def through(rows: Floats) -> Floats:
        for one in runs:
            rows = one.apply(rows)
        return rows

    whole = Running(through, max(one.width for one in runs), memories, onset=runs[-1].onset)
    return whole._replace(apply=lambda rows: np.concatenate([out for _, out in whole.blocks(rows)]))


def walk(stages: Stages) -> Iterator[Stage]:
    """Each stage, followed by those within it."""
    for stage in stages:
        yield stage
        for inner in stage.inner:
            yield from walk(inner)


def has_memory(stages: Stages) -> bool:
    """Whether a row's output depends on the rows before it."""
    return any(stage.has_memory for stage in stages)


def rest_states(stages: Stages) -> list[State]:
    """The state at rest of each memory, in order."""
    return [rest for stage in stages for rest in stage.rest_states()]


def layers_of(state: State) -> list[State]:
    """Each memory's part of a state."""
    return state.get("layers", [state])


def _together(states: list[State]) -> State:
    return states[0] if len(states) == 1 else {"layers": states}


def check_widths(stages: Stages) -> None:
    """Require that each stage take what the one before gives."""
    for stage in stages:
        require(min(stage.n_inputs, stage.n_outputs) > 0, f"the {stage.kind} stage is empty")
    for before, stage in pairwise(stages):
        fault = (
            f"the {stage.kind} stage takes {stage.n_inputs} numbers, and gets {before.n_outputs}"
        )
        require(before.n_outputs == stage.n_inputs, fault)


def check_state(stages: Stages, state: State) -> None:
    """Require a state that these stages could have reached."""
    rests, given = rest_states(stages), layers_of(state)
    last = np.asarray(state.get("last", np.zeros(stages[0].n_inputs)))
    require(
        last.shape == (stages[0].n_inputs,) and last.dtype == float, "the last row does not fit"
    )
    row = state.get(ONSET_ROW, 0)
    require(type(row) is int and row >= 0, f"the state's {ONSET_ROW} does not fit")
    require(isinstance(given, list) and len(given) == len(rests), "the state is another model's")
    for rest, own in zip(rests, given, strict=True):
        require(isinstance(own, dict), "the state is another model's")
        for name, value in rest.items():
            found, wanted = np.asarray(own.get(name)), np.asarray(value)
            is_alike = found.shape == wanted.shape and found.dtype.kind == wanted.dtype.kind
            require(is_alike and np.isfinite(found).all(), f"the state's {name} does not fit")
