"""The features that stages make of recordings, as blocks for a readout."""

from collections.abc import Iterator

from orthoecho.core.blocks import Block, Source
from orthoecho.stages.base import Stages, State, start


class Responses:
    """Each recording runs from rest, with noise of its own. Its first rows are washed out."""

    def __init__(self, stages: Stages, recordings: list[Block], washout: int = 0) -> None:
        self._stages, self._recordings, self._washout = stages, recordings, washout
        self._last_state: State | None = None

    def source(self) -> Source:
        """The features after the washout, with their targets and weights."""
        n_rows = sum(len(recording.features) - self._washout for recording in self._recordings)
        output_shape = self._recordings[0].targets.shape[1:]
        return Source(self._read, n_rows, self._stages[-1].n_outputs, output_shape)

    def last_state(self) -> State:
        """Where the last recording ends. It costs nothing once the source has been read."""
        if self._last_state is None:
            for _ in self._read():
                pass
        assert self._last_state is not None
        return self._last_state

    def _read(self) -> Iterator[Block]:
        for index, recording in enumerate(self._recordings):
            running, rows = start(self._stages, noise_stream=2 * index), recording.features
            for _ in running.blocks(rows[: self._washout]):
                pass
            for span, features in running.blocks(rows, self._washout):
                yield recording.rows(span)._replace(features=features)
        self._last_state = running.state
