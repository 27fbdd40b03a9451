"""Run a line over the examples: for its features, or for their derivatives too."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.search.training.examples import Examples, Piece
from orthoecho.search.training.tangents import Tangents
from orthoecho.stages import DelayLine
from orthoecho.stages.tape import room_for_arguments, running_line

# Some items, and arrays with a row for each.
type Items = tuple[slice, list[Floats]]

_BLOCK_VALUES, _FEWEST_ROWS = 2**17, 64


class Run:
    """The simulation itself, which goes back to rest at each recording."""

    def __init__(
        self, line: DelayLine, examples: Examples, arguments: Floats | None = None
    ) -> None:
        self._running, self._examples = running_line(line, 0, arguments), examples
        (self._rest,) = line.rest_states()
        self._n_nodes = line.n_outputs
        self.ends = np.inf, -np.inf  # Of the states that ``features`` has seen.

    def states(self, piece: Piece) -> Floats:
        """Go on over the next piece."""
        if piece.rows.start == piece.first > 0:  # The clock runs on, for fresh noise.
            self._running.restore(self._rest | {"clock": piece.first})
        return self._running.apply(self._examples.rows[piece.rows])

    def features(self) -> Iterator[Items]:
        """What the readout sees of all the items."""

        def compute(piece: Piece) -> list[Floats]:
            states = self.states(piece)
            self.ends = min(self.ends[0], states.min()), max(self.ends[1], states.max())
            return [_pooled(piece, states)]

        return _by_item(self._examples, _rows_at_once(self._n_nodes), compute)


def jacobians(
    line: DelayLine,
    examples: Examples,
    weights: Floats,
    entries: Integers,
    nudged: Sequence[DelayLine] = (),
    nudge: float = 1.0,
) -> Iterator[Items]:
    """The features, and the derivatives of features · weights, up to the items that are held out.

    They are by some ``entries`` of the masks and the bias, and then by the settings in which the
    ``nudged`` lines differ. Those move the scheme and the rest too, so each has a run of its own.
    """
    slopes = weights.reshape(-1, line.n_outputs, weights.shape[1]).swapaxes(1, 2)
    n_phases = line.history_shape[0]
    most_rows = _rows_at_once(max(len(entries) * weights.shape[1], line.n_outputs * n_phases))
    run = Run(line, examples, arguments := room_for_arguments(line, most_rows))
    tangents, others = Tangents(line, entries), [Run(one, examples) for one in nudged]

    def compute(piece: Piece) -> list[Floats]:
        states = run.states(piece)
        if piece.rows.start == piece.first:
            tangents.restart()
        pulls = slopes if piece.shares is None else np.tensordot(piece.shares.T, slopes, 1)
        jacobian = tangents.advance(arguments[: len(states)], examples.inputs(line, piece), pulls)
        if others:
            changes = np.stack([other.states(piece) - states for other in others], axis=2)
            jacobian = np.concatenate([jacobian, pulls @ changes / nudge], axis=2)
        is_whole = piece.shares is None
        return [_pooled(piece, states), jacobian if is_whole else jacobian.sum(0, keepdims=True)]

    return _by_item(examples, most_rows, compute, examples.end_of_learning)


def _rows_at_once(row_values: int) -> int:
    return max(_BLOCK_VALUES // row_values, _FEWEST_ROWS)


def _by_item(
    examples: Examples,
    most_rows: int,
    compute: Callable[[Piece], list[Floats]],
    stop: int | None = None,
) -> Iterator[Items]:
    """Sum each sequence's pieces, and join short runs of items into blocks."""
    done: list[list[Floats]] = []
    first, end, begun = 0, 0, None
    for piece in examples.pieces(most_rows, stop):
        parts = compute(piece)
        begun = parts if begun is None else [*map(np.add, begun, parts, strict=True)]
        if piece.ends_item:
            done.append(begun)
            end, begun = piece.items.stop, None
        if 2 * (end - first) >= most_rows:
            yield slice(first, end), _joined(done)
            first, done = end, []
    if done:
        yield slice(first, end), _joined(done)


def _pooled(piece: Piece, states: Floats) -> Floats:
    return states if piece.shares is None else (piece.shares @ states).reshape(1, -1)


def _joined(parts: list[list[Floats]]) -> list[Floats]:
    return parts[0] if len(parts) == 1 else [*map(np.concatenate, zip(*parts, strict=True))]
