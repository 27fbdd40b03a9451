"""The stage of an echo state network."""

from typing import Annotated, NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.machine import assemble
from orthoecho.core.compiled.vector import buffer
from orthoecho.core.records import Holds, require
from orthoecho.stages.base import Running, State
from orthoecho.stages.kernels.echo import Network, advance_network, make_links
from orthoecho.stages.reservoir import ReservoirStage


class EchoState(ReservoirStage):
    """x ← (1 − a) x + a tanh(W x + u · input_weights + bias), from x = 0.

    Node i hears node ``(i + offsets[k]) % N`` with the weight ``link_weights[k, i]``.
    """

    kind = "echo_state"
    input_weights: Annotated[Floats, Holds("inputs nodes")]
    offsets: Annotated[Integers, Holds("links", low=0)]
    link_weights: Annotated[Floats, Holds("links nodes")]
    leak_rate: Annotated[float, Holds(low=0, high=1)]

    def rest_states(self) -> list[State]:
        return [{"x": np.zeros(self.n_outputs)}]

    def compile(self, noise_stream: int) -> Running:
        n_nodes, links = self.n_outputs, make_links(self.offsets, self.link_weights)
        input_weights = buffer(self.n_inputs + 1, n_nodes)
        input_weights[:, :n_nodes] = np.vstack([self.input_weights, self.bias])
        network = Network(
            links=links,
            leak_rate=float(self.leak_rate),
            scaling=self.scaling(),
            input_weights=input_weights,
            standard=np.zeros(self.n_inputs),
            following=buffer(1, n_nodes),
        )
        memory = _Nodes(links.state[: 2 * n_nodes].reshape(2, n_nodes))
        return Running.of(assemble(advance_network, network, n_nodes), (memory,))

    def check(self) -> None:
        require(0 <= self.offsets.max(initial=-1) < self.n_outputs, "the offsets miss the nodes")


class _Nodes(NamedTuple):
    twice: Floats  # The kernel keeps the state twice over.

    def read(self) -> State:
        return {"x": self.twice[0].copy()}

    def write(self, state: State) -> None:
        self.twice[:] = state["x"]
