"""The stage of a polynomial state-space model, with its observer."""

from typing import Annotated, NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers, Terms
from orthoecho.core.compiled.machine import assemble, run
from orthoecho.core.compiled.vector import buffer, padded
from orthoecho.core.records import Holds, require
from orthoecho.stages.base import Running, Stage, State
from orthoecho.stages.kernels.state_space import System, advance_system

_HIGHEST_DEGREE = 20


class StateSpace(Stage):
    """[ŷ; x⁺] = weights · [x; u; 1; φ(z)], z = clip(projection · [x; u; 1]), from x = 0.

    It takes the row [y, u] and gives ŷ, which does not depend on that y. Then x⁺ gains
    ``gain`` · (y − ŷ), from the outputs that are not NaN. Within, y and u are standardised.

    Term t of φ is Π zᵢ ** terms[t, i]. The clip leaves s alone up to its limit c, and past that
    gives ±c (2 − c / |s|). So φ is bounded, and the model is wherever its linear part is.

    After Paduart and others (2010), "Identification of nonlinear systems using polynomial
    nonlinear state space models", Automatica 46.
    """

    kind = "state_space"
    centre: Annotated[Floats, Holds("columns")]
    scale: Annotated[Floats, Holds("columns")]
    weights: Annotated[Floats, Holds("results features")]
    gain: Annotated[Floats, Holds("states outputs")]
    projection: Annotated[Floats, Holds("components variables")]
    limits: Annotated[Floats, Holds("components")]
    terms: Annotated[Terms, Holds("terms components", 0, _HIGHEST_DEGREE)]

    @property
    def n_inputs(self) -> int:
        return len(self.centre)

    @property
    def n_outputs(self) -> int:
        return self.gain.shape[1]

    @property
    def order(self) -> int:
        """The number of states."""
        return len(self.gain)

    @property
    def has_memory(self) -> bool:
        return True

    def rest_states(self) -> list[State]:
        return [{"x": np.zeros(self.order)}]

    def variables(self, rows: Floats) -> Floats:
        """[x; u; 1] at each row of a run from rest."""
        system, n_outputs = self.system(), self.n_outputs
        states = run(assemble(advance_system, system, n_outputs + self.order), rows)[:, n_outputs:]
        inputs = ((rows - self.centre) / self.scale)[:, n_outputs:]
        return np.column_stack([states, inputs, np.ones(len(rows))])

    def factors(self) -> Integers:
        """For each term, the components that multiply to it. One past the last stands for 1."""
        places = np.arange(self.terms.sum(axis=1).max(initial=1))
        return (self.terms.cumsum(axis=1)[:, :, None] <= places).sum(axis=1, dtype=np.int64)

    def system(self) -> System:
        """What the kernels work on, at rest."""
        n_components, n_variables = self.projection.shape
        features = np.zeros(self.weights.shape[1])
        features[n_variables - 1] = 1
        return System(
            centre=np.array(self.centre),
            scale=np.array(self.scale),
            weights=_transposed(self.weights),
            projection=_transposed(self.projection),
            limits=np.array(self.limits),
            factors=np.array(self.factors(), order="C"),
            gain=np.array(self.gain, order="C"),
            features=features,
            arguments=np.zeros(padded(n_components)),
            clipped=np.ones(n_components + 1),
            slopes=np.ones(n_components),
            results=np.zeros(padded(len(self.weights))),
            innovations=np.zeros(self.n_outputs),
        )

    def compile(self, noise_stream: int = 0) -> Running:
        system = self.system()
        memory = _Memory(system.features[: self.order])
        return Running.of(assemble(advance_system, system, self.n_outputs), (memory,))

    def check(self) -> None:
        require(self.order and 0 < self.n_outputs <= self.n_inputs, "the gain does not fit")
        n_variables = self.order + self.n_inputs - self.n_outputs + 1
        require(self.projection.shape[1] == n_variables, "the projection does not fit")
        shape = self.n_outputs + self.order, n_variables + len(self.terms)
        require(self.weights.shape == shape, "the weights do not fit")
        require((self.scale > 0).all(), "a scale is not positive")
        require((self.limits > 0).all(), "a limit is not positive")


def _transposed(matrix: Floats) -> Floats:
    values = buffer(matrix.shape[1], len(matrix))
    values[:, : len(matrix)] = matrix.T
    return values


class _Memory(NamedTuple):
    x: Floats

    def read(self) -> State:
        return {"x": self.x.copy()}

    def write(self, state: State) -> None:
        self.x[:] = state["x"]
