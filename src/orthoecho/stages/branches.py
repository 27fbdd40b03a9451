"""Stages that hold other stages."""

from functools import lru_cache, reduce
from typing import Annotated

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.machine import beside, identity
from orthoecho.core.records import Holds, require
from orthoecho.stages import base
from orthoecho.stages.base import Running, Stage, Stages, State

MOST_STRETCHES = 100


class Branches(Stage):
    """Gives each branch the same row, and joins their outputs. An empty one hands the row on."""

    kind = "branches"
    branches: tuple[tuple[Stage, ...], ...]

    @property
    def n_inputs(self) -> int:
        return next(branch[0].n_inputs for branch in self.branches if branch)

    @property
    def n_outputs(self) -> int:
        return sum(branch[-1].n_outputs if branch else self.n_inputs for branch in self.branches)

    @property
    def inner(self) -> tuple[Stages, ...]:
        return self.branches

    @property
    def compiles(self) -> bool:
        return all(stage.compiles for branch in self.branches for stage in branch)

    @property
    def has_memory(self) -> bool:
        return any(map(base.has_memory, self.branches))

    def rest_states(self) -> list[State]:
        return [rest for branch in self.branches for rest in base.rest_states(branch)]

    def compile(self, noise_stream: int) -> Running:
        return self.start(noise_stream)

    def start(self, noise_stream: int) -> Running:
        runs = [
            base.start(branch, noise_stream, wants_machine=self.compiles)
            if branch
            else Running.of(identity(self.n_inputs))
            for branch in self.branches
        ]
        memories = tuple(memory for one in runs for memory in one.memories)
        if self.compiles:
            machines = [one.machine for one in reversed(runs) if one.machine]
            return Running.of(reduce(lambda later, own: beside(own, later), machines), memories)
        width = max(self.n_outputs, *(one.width for one in runs))
        return Running(lambda rows: np.hstack([one.apply(rows) for one in runs]), width, memories)

    def check(self) -> None:
        widths = {branch[0].n_inputs for branch in self.branches if branch}
        require(len(widths) == 1, "the branches take rows of different widths")
        for branch in self.branches:
            base.check_widths(branch)


class Pool(Stage):
    """Runs its stages from rest over each sequence, and sums their outputs up in one row.

    That row holds the mean over each of some equal stretches or, with none, the last output.
    Unless it ``takes_sequences``, each row is a sequence of its own.
    """

    kind = "pool"
    stages: tuple[Stage, ...]
    n_stretches: Annotated[int, Holds(low=0, high=MOST_STRETCHES)]
    takes_sequences: bool

    @property
    def n_inputs(self) -> int:
        return self.stages[0].n_inputs

    @property
    def n_outputs(self) -> int:
        return self.stages[-1].n_outputs * max(self.n_stretches, 1)

    @property
    def inner(self) -> tuple[Stages, ...]:
        return (self.stages,)

    @property
    def compiles(self) -> bool:
        return False

    def start(self, noise_stream: int) -> Running:
        """Its rows are sequences, if it takes those, as ``as_sequences`` holds them."""
        running, n_seen = base.start(self.stages, noise_stream), 0
        rests = base.layers_of(running.state)

        def pool(sequences: np.ndarray) -> Floats:
            nonlocal n_seen
            pooled = np.empty((len(sequences), self.n_outputs))
            for out, sequence in zip(pooled, sequences, strict=True):
                # The clock runs on, so that each sequence meets fresh noise.
                for memory, rest in zip(running.memories, rests, strict=True):
                    memory.write(rest | {"clock": n_seen})
                rows = np.atleast_2d(sequence)
                shares, n_seen = stretch_shares(len(rows), self.n_stretches), n_seen + len(rows)
                out[:] = np.ravel(
                    sum(shares[:, span] @ part for span, part in running.blocks(rows))
                )
            return pooled

        return Running(pool, self.n_outputs)

    def check(self) -> None:
        require(self.stages, "there is nothing to pool")
        base.check_widths(self.stages)


def as_sequences(tables: list[Floats]) -> np.ndarray:
    """Tables of any lengths as one array, which can be cut into blocks."""
    return np.fromiter(tables, dtype=object, count=len(tables))


@lru_cache(maxsize=64)
def stretch_shares(n_rows: int, n_stretches: int) -> Floats:
    """Each row's share in each stretch's mean. A row on a border is split."""
    if n_stretches == 0:
        return np.eye(1, n_rows, n_rows - 1)
    edges = np.arange(n_rows + 1) * n_stretches / n_rows - np.arange(n_stretches)[:, None]
    return np.diff(edges.clip(0, 1))
