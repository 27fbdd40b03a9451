"""A reservoir with a classifier, for rows or for whole sequences."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any, ClassVar, Self

import numpy as np

from orthoecho.core.arrays import Data, Floats, Seed
from orthoecho.core.blocks import Block, Source, spans
from orthoecho.core.checks import all_or_nothing, check_labels, check_number, check_weights
from orthoecho.core.compiled.machine import run, run_in_blocks
from orthoecho.models.classifier_base import ExpandingClassifier
from orthoecho.models.parts import fit_readout
from orthoecho.models.recordings import check_recordings, is_several, joined
from orthoecho.readout.classifier import ClassifierReadout
from orthoecho.reservoir.delay import DelayReservoir

_TRAINING_NOISE, _PREDICTION_NOISE = 0, 1


class ReservoirClassifier(ExpandingClassifier):
    """One label for each row of a table, or for each sequence in a list. Each starts from rest.

    Parameters
    ----------
    reservoir : reservoir, default DelayReservoir(mask="uniform")
        For rows, a delay reservoir runs in separated mode.
    readout : classifier, optional
        By default ``ClassifierReadout()`` for rows, and one with the identity link for sequences.
    n_stretches : int
        A sequence is cut into this many stretches, and the readout sees each one's mean states.
        0 gives it the last states alone.
    random_state : int, optional
        Seeds the parts that have no seed of their own.

    Attributes
    ----------
    reservoir_, readout_ : the fitted parts
    classes_ : ndarray

    Examples
    --------
    >>> waves = [np.sin(f * np.arange(n))[:, None] for f in (0.3, 1.0) for n in range(20, 40)]
    >>> model = ReservoirClassifier(random_state=0).fit(waves, ["slow"] * 20 + ["fast"] * 20)
    >>> model.predict([np.sin(np.arange(33.0))[:, None]]).tolist()
    ['fast']
    """

    _default_parts: ClassVar = {
        "reservoir": partial(DelayReservoir, mask="uniform"),
        "readout": ClassifierReadout,
    }

    def __init__(
        self,
        reservoir: Any = None,
        readout: Any = None,
        *,
        n_stretches: int = 3,
        random_state: Seed = None,
    ) -> None:
        self.reservoir = reservoir
        self.readout = readout
        self.n_stretches = n_stretches
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to a table of shape (n_rows, n_inputs), or to a list of them of any lengths."""
        check_number("n_stretches", self.n_stretches, 0, 100, whole=True)
        recordings, self.takes_sequences_ = check_recordings(self, X, reset=True), is_several(X)
        count = len(recordings if self.takes_sequences_ else recordings[0])
        labels, weights = check_labels(y, count), check_weights(sample_weight, count)
        reservoir, readout = self.part("reservoir"), self.part("readout")
        if not self.takes_sequences_ and isinstance(reservoir, DelayReservoir):
            reservoir.mode = "separated"
        if self.takes_sequences_ and self.readout is None:
            readout.link = "identity"
        row_weights = None if self.takes_sequences_ else weights
        self.reservoir_ = reservoir.fit(joined(recordings), weights=row_weights)
        self.n_stretches_ = self.n_stretches if self.takes_sequences_ else 0
        source = self._expand(recordings, _TRAINING_NOISE).relabelled(labels, weights)
        self.readout_ = fit_readout(readout, source)
        return self

    def _features(self, X: Data) -> Source:
        if is_several(X) != self.takes_sequences_:
            wanted = "a list of 2-D sequences" if self.takes_sequences_ else "one table of rows"
            raise ValueError(f"The model was fitted to {wanted}: give X in that form.")
        return self._expand(check_recordings(self, X, reset=False), _PREDICTION_NOISE)

    def _expand(self, recordings: list[Floats], noise_stream: int) -> Source:
        reservoir = self.reservoir_
        items: Any = recordings if self.takes_sequences_ else recordings[0][:, None]
        is_separated = not self.takes_sequences_ and isinstance(reservoir, DelayReservoir)
        width = reservoir.n_states_ * max(self.n_stretches_, 1)

        def read() -> Iterator[Block]:
            machine, n_seen = reservoir.start(noise_stream=noise_stream), 0
            rest = reservoir.state_of(machine)
            for span in spans(0, len(items), width):
                if is_separated:
                    features = run(machine, recordings[0][span], span.start)
                else:
                    features = np.empty((span.stop - span.start, width))
                    for out, rows in zip(features, items[span], strict=True):
                        # The clock runs on, so that each sequence meets fresh noise.
                        reservoir.restore(machine, rest | {"clock": n_seen})
                        out[:], n_seen = self._pool(machine, rows), n_seen + len(rows)
                yield Block(features, np.zeros(len(features)), None)

        return Source(read, len(items), width, ())

    def _pool(self, machine: Any, rows: Floats) -> Floats:
        shares = _shares(len(rows), self.n_stretches_)
        blocks = run_in_blocks(machine, rows)
        return np.ravel(sum(shares[:, span] @ states for span, states in blocks))


@lru_cache(maxsize=64)
def _shares(n_rows: int, n_stretches: int) -> Floats:
    """Each row's share in each stretch's mean. A row on a border is split."""
    if n_stretches == 0:
        return np.eye(1, n_rows, n_rows - 1)
    edges = np.arange(n_rows + 1) * n_stretches / n_rows - np.arange(n_stretches)[:, None]
    return np.diff(edges.clip(0, 1))
