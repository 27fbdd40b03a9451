"""The echo state network, for comparison with the delay reservoir."""

import math

import numpy as np

from orthoecho.core.arrays import Floats, Seed
from orthoecho.core.checks import check_choice, check_number
from orthoecho.core.compiled.machine import Machine, assemble
from orthoecho.core.compiled.vector import buffer
from orthoecho.core.threads import serial_blas
from orthoecho.reservoir import echo_kernel
from orthoecho.reservoir.base import MOST_NODES, Reservoir, State, rows_to_fade

_LINKS, _INPUT, _BIAS = range(3)
_MOST_LINKS = 50_000_000
# Two offsets, or one, give a matrix whose eigenvalues are too alike to search.
_FEWEST_LINKS = 3


class EchoStateReservoir(Reservoir):
    """x ← (1 − a) x + a tanh(W x + W_in u + b), for each standardised input row u.

    Parameters
    ----------
    n_nodes : int
    spectral_radius : float
        Of W.
    leak_rate : float
        a, above 0 and at most 1.
    input_scaling : float
        W_in is uniform within ± this, over the root of the number of inputs.
    bias : float
        b is uniform within ± this.
    topology : {"sparse", "ring"}
        In a sparse network each node hears the nodes at the same random offsets, with normal
        weights of its own. In a ring it hears the one before it.
    connectivity : float
        The share of the nodes that each hears, in a sparse network; but at least three.
    random_state : int, optional

    Attributes
    ----------
    recurrent_weights_ : ndarray of shape (n_nodes, n_nodes)
    input_weights_ : ndarray of shape (n_inputs, n_nodes)
    bias_ : ndarray of shape (n_nodes,)
    """

    def __init__(
        self,
        n_nodes: int = 400,
        *,
        spectral_radius: float = 0.9,
        leak_rate: float = 1.0,
        input_scaling: float = 0.2,
        bias: float = 0.3,
        topology: str = "sparse",
        connectivity: float = 0.1,
        random_state: Seed = None,
    ) -> None:
        self.n_nodes = n_nodes
        self.spectral_radius = spectral_radius
        self.leak_rate = leak_rate
        self.input_scaling = input_scaling
        self.bias = bias
        self.topology = topology
        self.connectivity = connectivity
        self.random_state = random_state

    @property
    def recurrent_weights_(self) -> Floats:
        """W."""
        return echo_kernel.dense(self.offsets_, self.link_weights_)

    def start(self, state: State | None = None, noise_stream: int = 0) -> Machine:
        n_nodes, n_inputs = self.n_states_, self.n_features_in_
        input_weights = buffer(n_inputs + 1, n_nodes)
        input_weights[:, :n_nodes] = np.vstack([self.input_weights_, self.bias_])
        network = echo_kernel.Network(
            echo_kernel.make_links(self.offsets_, self.link_weights_.reshape(-1, n_nodes)),
            float(self.settings_["leak_rate"]),
            self.standardiser(),
            input_weights,
            np.zeros(n_inputs),
            buffer(1, n_nodes),
        )
        machine = assemble(echo_kernel.advance_network, network, n_nodes)
        if state is not None:
            self.restore(machine, state)
        return machine

    def state_of(self, machine: Machine) -> State:
        return {"x": machine.parts.links.state[: self.n_states_].copy()}

    def restore(self, machine: Machine, state: State) -> None:
        machine.parts.links.state[: 2 * self.n_states_].reshape(2, -1)[:] = state["x"]

    def settling_rows(self) -> int:
        return rows_to_fade(self.spectral_radius, 1 / self.leak_rate)

    def _build(self, X: Floats) -> None:
        check_number("n_nodes", self.n_nodes, 1, MOST_NODES, whole=True)
        for name in ("spectral_radius", "input_scaling", "bias"):
            check_number(name, getattr(self, name), 0)
        for name in ("leak_rate", "connectivity"):
            check_number(name, getattr(self, name), 0, 1, above=True)
        check_choice("topology", self.topology, ("sparse", "ring"))
        n_nodes = self.n_states_ = int(self.n_nodes)
        self.offsets_, weights = np.array([n_nodes - 1]), np.ones((1, n_nodes))
        if self.topology == "sparse":
            n_links = min(n_nodes, max(_FEWEST_LINKS, round(self.connectivity * n_nodes)))
            check_number("connectivity × n_nodes²", n_links * n_nodes, 1, _MOST_LINKS)
            rng = self._rng(_LINKS)
            self.offsets_ = np.sort(rng.choice(n_nodes, n_links, replace=False))
            weights = rng.normal(0, 1 / math.sqrt(n_links), (n_links, n_nodes))
            with serial_blas():
                weights /= echo_kernel.spectral_radius(self.offsets_, weights)
        self.link_weights_ = self.spectral_radius * weights
        size = self.input_scaling / math.sqrt(max(1, int(np.count_nonzero(self.deviation_))))
        self.input_weights_ = size * self._rng(_INPUT).uniform(-1, 1, (X.shape[1], n_nodes))
        self.bias_ = self.bias * self._rng(_BIAS).uniform(-1, 1, n_nodes)
