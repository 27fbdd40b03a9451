"""The echo state network, for comparison with the delay reservoir."""

import math
from collections.abc import Sequence

import numpy as np

from orthoecho.core.arrays import Floats, Seed
from orthoecho.core.blocks import column_scaling
from orthoecho.core.checks import check_choice, check_number
from orthoecho.core.threads import serial_blas
from orthoecho.estimator.base import StageField
from orthoecho.reservoir.base import Reservoir, random_stream
from orthoecho.stages import EchoState, Stages
from orthoecho.stages.kernels import echo
from orthoecho.stages.reservoir import MOST_NODES, rows_to_fade
from orthoecho.store.findings.expansions import EchoStateFindings

_LINKS, _INPUT, _BIAS = range(3)
_MOST_LINKS = 50_000_000
# Two offsets, or one, give a matrix whose eigenvalues are too alike to search.
_FEWEST_LINKS = 3


class EchoStateReservoir(Reservoir[EchoStateFindings]):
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

    References
    ----------
    Jaeger (2001), "The 'echo state' approach to analysing and training recurrent neural networks",
    GMD Report 148.
    """

    schema = EchoStateFindings
    input_weights_, bias_ = StageField[Floats](), StageField[Floats]()
    mean_, deviation_ = StageField[Floats](), StageField[Floats]()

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
        return echo.dense(self._stage.offsets, self._stage.link_weights)

    def _numeric_stages(self) -> Stages:
        return (self._stage,)

    def _findings(self) -> EchoStateFindings:
        return EchoStateFindings()

    def _adopt(self, stages: Stages, findings: EchoStateFindings, parts: Sequence[object]) -> None:
        assert isinstance(stages[0], EchoState)
        self._stage = stages[0]

    def settling_rows(self) -> int:
        return rows_to_fade(self.spectral_radius, 1 / self.leak_rate)

    def _build(self, X: Floats, weights: Floats | None, seed: int) -> None:
        check_number("n_nodes", self.n_nodes, 1, MOST_NODES, whole=True)
        for name in ("spectral_radius", "input_scaling", "bias"):
            check_number(name, getattr(self, name), 0)
        for name in ("leak_rate", "connectivity"):
            check_number(name, getattr(self, name), 0, 1, above=True)
        check_choice("topology", self.topology, ("sparse", "ring"))
        n_nodes, (mean, deviation) = int(self.n_nodes), column_scaling(X, weights)
        offsets, links = np.array([n_nodes - 1]), np.ones((1, n_nodes))
        if self.topology == "sparse":
            n_links = min(n_nodes, max(_FEWEST_LINKS, round(self.connectivity * n_nodes)))
            check_number("connectivity × n_nodes²", n_links * n_nodes, 1, _MOST_LINKS)
            rng = random_stream(seed, _LINKS)
            offsets = np.sort(rng.choice(n_nodes, n_links, replace=False))
            links = rng.normal(0, 1 / math.sqrt(n_links), (n_links, n_nodes))
            with serial_blas():
                links /= echo.spectral_radius(offsets, links)
        size = self.input_scaling / math.sqrt(max(1, int(np.count_nonzero(deviation))))
        self._stage = EchoState(
            mean=mean,
            deviation=deviation,
            bias=self.bias * random_stream(seed, _BIAS).uniform(-1, 1, n_nodes),
            input_weights=size * random_stream(seed, _INPUT).uniform(-1, 1, (len(mean), n_nodes)),
            offsets=offsets,
            link_weights=self.spectral_radius * links,
            leak_rate=float(self.leak_rate),
        )
