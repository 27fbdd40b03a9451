"""The compiled echo state network.

Every node listens to the nodes at the same few offsets from it, each with a weight of its own.
That is as sparse and as random as scattered links, but needs no scattered reads.
"""

from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.elementary import begin_tanh, finish_tanh
from orthoecho.core.compiled.jit import inline, kernel
from orthoecho.core.compiled.machine import copy_values
from orthoecho.core.compiled.vector import LANES, Vector, buffer, load, padded, splat, store

_LINKS_AT_ONCE = 4
_DENSE_NODES = 60
_POWER = 32


class Links(NamedTuple):
    """Recurrent weights, laid out in the order in which they are read."""

    offsets: Integers
    weights: Floats
    state: Floats  # Twice over, so that offsets need not wrap.


class Network(NamedTuple):
    """An echo state network in motion."""

    links: Links
    leak_rate: float
    scaling: Floats
    input_weights: Floats  # A row for each input, then the bias.
    standard: Floats
    following: Floats


def make_links(offsets: Integers, weights: Floats) -> Links:
    """Lay out ``weights[k, i]``, which node i gives to node ``(i + offsets[k]) % N``."""
    n_links, n_nodes = weights.shape
    spare = -n_links % _LINKS_AT_ONCE
    wide = np.pad(weights, [(0, spare), (0, padded(n_nodes) - n_nodes)])
    by_vector = buffer(1, wide.size)
    by_vector[0] = wide.reshape(len(wide), -1, LANES).swapaxes(0, 1).ravel()
    places = np.pad(offsets.reshape(n_links) % n_nodes, (0, spare)).astype(np.int64)
    return Links(places, by_vector, buffer(1, 2 * n_nodes + LANES)[0])


def dense(offsets: Integers, weights: Floats) -> Floats:
    """The recurrent matrix W."""
    nodes = np.arange(weights.shape[1])
    matrix = np.zeros((len(nodes), len(nodes)))
    matrix[nodes, (nodes + offsets[:, None]) % len(nodes)] = weights
    return matrix


@inline
def _heard(links: Links, node: int) -> Vector:
    """Eight rows of W · x."""
    offsets, weights, x = links
    a = b = c = d = splat(0.0)
    for link in range(0, len(offsets), _LINKS_AT_ONCE):
        at, k = node * len(offsets) + link * LANES, np.uint64(link)
        a += load(weights, at) * load(x, node + offsets[k])
        b += load(weights, at + LANES) * load(x, node + offsets[k + np.uint64(1)])
        c += load(weights, at + 2 * LANES) * load(x, node + offsets[k + np.uint64(2)])
        d += load(weights, at + 3 * LANES) * load(x, node + offsets[k + np.uint64(3)])
    return (a + b) + (c + d)


@inline
def _set_state(links: Links, values: Floats, n_nodes: int) -> None:
    copy_values(values, 0, links.state, 0, n_nodes)
    copy_values(values, 0, links.state, n_nodes, n_nodes)


@kernel
def advance_network(network: Network, rows: Floats, out: Floats) -> int:
    """The body of the echo state network's machine."""
    links, standard, following = network.links, network.standard, network.following
    n_nodes, width = out.shape[1], network.input_weights.shape[1]
    for row in range(len(rows)):
        for column in range(len(standard)):
            mean, factor = network.scaling[0, column], network.scaling[1, column]
            standard[column] = (rows[row, column] - mean) * factor
            if not np.isfinite(standard[column]):
                return row
        for node in range(0, n_nodes, LANES):
            total = _heard(links, node) + load(network.input_weights, len(standard) * width + node)
            for column in range(len(standard)):
                total += standard[column] * load(network.input_weights, column * width + node)
            store(following, node, total)
        for node in range(0, n_nodes, LANES):
            store(following, node, begin_tanh(load(following, node)))
        for node in range(0, n_nodes, LANES):
            x = load(links.state, node)
            store(following, node, x + network.leak_rate * (finish_tanh(load(following, node)) - x))
        _set_state(links, following, n_nodes)
        copy_values(following, 0, out, row * n_nodes, n_nodes)
    return len(rows)


@kernel
def _apply_power(links: Links, values: Floats, n_nodes: int) -> None:
    for _ in range(_POWER):
        _set_state(links, values, n_nodes)
        for node in range(0, n_nodes, LANES):
            store(values, node, _heard(links, node))


def spectral_radius(offsets: Integers, weights: Floats) -> float:
    """The largest modulus of an eigenvalue of W, whose entries have variance 1 / links."""
    from scipy.sparse.linalg import LinearOperator, eigs  # Slow to import, and only fits need it.

    n_nodes = weights.shape[1]
    if n_nodes <= _DENSE_NODES:
        return float(np.abs(np.linalg.eigvals(dense(offsets, weights))).max())
    links, values = make_links(offsets, weights), buffer(1, n_nodes)[0]

    def apply(vector: Floats) -> Floats:
        values[:n_nodes] = vector
        _apply_power(links, values, n_nodes)
        return values[:n_nodes].copy()

    # The eigenvalues crowd a disc. A power of W spreads the outermost apart.
    power = LinearOperator((n_nodes, n_nodes), apply, dtype=np.float64)
    largest = eigs(power, 3, v0=np.ones(n_nodes), ncv=24, tol=1e-7, return_eigenvectors=False)
    return float(np.abs(largest).max() ** (1 / _POWER))
