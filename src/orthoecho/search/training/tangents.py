"""The derivative of a delay line by entries of its masks and its bias, carried forward in time.

It obeys the line's own equation with f′ in place of f, so it takes the same steps, in a ring as
long as the delay. Each lane of a vector follows one entry.
"""

from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.jit import inline, kernel
from orthoecho.core.compiled.vector import LANES, buffer, load, padded, splat, store
from orthoecho.core.threads import in_threads
from orthoecho.stages import DelayLine, nodes
from orthoecho.stages.integrators import Scheme
from orthoecho.stages.kernels.step import delayed_value, take_stage

# The groups are shared out among threads. A step of one entry costs about so many multiplications.
_MOST_SHARES, _COST = 8, 4


class _Rings(NamedTuple):
    """The first axis of each array is for the groups of eight entries."""

    scheme: Scheme
    oversampling: int
    separated: bool
    pulses: Floats  # For each node, 1 in the lanes whose entries drive it.
    history: Floats  # Each stage of each step, over a delay with both its ends.
    latest: Floats  # At the end of the last row.
    states: Floats  # At each node of the present row.


class Tangents:
    """Follows some entries of the array that has a row for each tap's mask, and then the bias."""

    def __init__(self, line: DelayLine, entries: Integers) -> None:
        n_nodes, n_groups = line.n_outputs, padded(len(entries)) // LANES
        self._node, self._count, self._head = line.response, len(entries), 0
        self._taps, driven = np.divmod(np.resize(entries, n_groups * LANES), n_nodes)
        pulses = buffer(n_groups, n_nodes * LANES)
        groups, lanes = np.divmod(np.arange(len(driven)), LANES)
        pulses[groups, driven * LANES + lanes] = 1
        scheme, oversampling, delay = line.scheme, line.oversampling, line.delay_steps
        if line.feeds_back_rest:  # One step crosses a node's interval.
            scheme = Scheme((0.0,), (float(line.interval_map()[1][0]),))
            oversampling, delay = 1, n_nodes
        history = buffer(n_groups, (delay + 1) * len(scheme.lead) * LANES)
        rooms = history, buffer(n_groups, LANES), buffer(n_groups, n_nodes * LANES)
        self._shares = np.array_split(np.arange(n_groups), min(n_groups, _MOST_SHARES))
        self._rings = _Rings(scheme, oversampling, line.separated, pulses, *rooms)

    def restart(self) -> None:
        """Go back to rest, which no entry moves."""
        self._rings.history[:] = self._rings.latest[:] = 0

    def advance(self, arguments: Floats, inputs: Floats, pulls: Floats) -> Floats:
        """The derivatives of some outputs, of shape (n_rows, n_outputs, n_entries).

        ``arguments`` are those of f in a run over the rows, and ``inputs`` has what multiplies each
        row of the array. ``pulls`` has the outputs' slopes in the states, of shape (n_rows or 1,
        n_outputs, n_nodes).
        """
        slopes = nodes.slope(self._node, arguments[..., : pulls.shape[2]].swapaxes(1, 2))
        out = np.empty((len(inputs), pulls.shape[1], len(self._taps)))
        slopes, inputs, pulls = map(np.ascontiguousarray, (slopes, inputs[:, self._taps], pulls))

        def follow(groups: Integers) -> int:
            span = int(groups[0]), int(groups[-1]) + 1
            return _advance_tangents(self._rings, span, self._head, slopes, inputs, pulls, out)

        self._head = max(in_threads(follow, self._shares, _COST * slopes.size * out.shape[2]))
        return out[..., : self._count]


@inline
def _after(place: int, distance: int, length: int) -> int:
    return place + distance if place + distance < length else place + distance - length


@inline
def _write_outputs(states: Floats, pulls: Floats, row: int, out: Floats, group: int) -> None:
    _, n_outputs, n_nodes = pulls.shape
    for output in range(n_outputs):
        first = (min(row, len(pulls) - 1) * n_outputs + output) * n_nodes
        sums = others = splat(0.0)
        for node in range(n_nodes):
            # Two sums in turn, so that each addition need not wait for the last.
            part = pulls.flat[np.uint64(first + node)] * load(
                states, (group * n_nodes + node) * LANES
            )
            sums, others = others, sums + part
        store(out, (row * n_outputs + output) * out.shape[2] + group * LANES, sums + others)


@kernel
def _advance_tangents(
    rings: _Rings,
    groups: tuple[int, int],
    first_head: int,
    slopes: Floats,
    inputs: Floats,
    pulls: Floats,
    out: Floats,
) -> int:
    """Return where in the rings the next stage is to be written."""
    scheme, history, length = rings.scheme, rings.history, rings.history.shape[1]
    n_rows, n_nodes, _ = slopes.shape
    step, head = len(scheme.lead) * LANES, first_head
    for group in range(groups[0], groups[1]):
        ring, head, at, x = group * length, first_head, 0, load(rings.latest, group * LANES)
        for row in range(n_rows):
            if rings.separated:
                x = splat(0.0)
                for place in range(0, length, LANES):
                    store(history, ring + place, x)
            given = load(inputs, row * inputs.shape[1] + group * LANES)
            for node in range(n_nodes):
                drive = given * load(rings.pulses, (group * n_nodes + node) * LANES)
                for _ in range(rings.oversampling):
                    start = stage = x
                    oldest = _after(head, step, length)
                    for index in range(len(scheme.lead)):
                        store(history, ring + head + index * LANES, stage)
                        delayed = load(history, ring + oldest + index * LANES)
                        later = load(history, ring + _after(oldest, step, length))
                        z = delayed_value(delayed, later, scheme.ahead) + drive
                        forcing = slopes.flat[np.uint64(at)] * z
                        stage, x = take_stage(scheme, index, start, stage, x, forcing)
                        at += 1
                    head = oldest
                store(rings.states, (group * n_nodes + node) * LANES, x)
            _write_outputs(rings.states, pulls, row, out, group)
        store(rings.latest, group * LANES, x)
    return head
