"""Restart a model from rest within its training recordings, to see how it errs as it settles."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Block, spans
from orthoecho.core.compiled.machine import DivergenceError
from orthoecho.core.recordings import joined
from orthoecho.stages.base import Stages, layers_of, start

# A readout with large weights still shows a transient that has faded from the states.
_SETTLING_TIMES = 2
# A stretch has one lead in which to settle, and two to compare restarts with.
_STRETCH_LEADS, _KEPT_LEADS = 3, 48
_MOST_RESTARTS, _MOST_BEGINNINGS = 384, 100
# A slow reservoir, or one with many outputs, makes do with fewer stretches and restarts.
_FEWEST_STRETCHES, _FEWEST_RESTARTS = 2, 32
_KEPT_ROWS, _RESTARTED_ROWS, _RESTARTED_VALUES = 20_000, 150_000, 1_000_000
_VAST = 1e100  # A link can overflow, and the squares must not.


class Runs(NamedTuple):
    """Runs from rest, as arrays of shape (n_runs, n_rows, n_outputs). Gaps are NaN."""

    outputs: Floats
    wanted: Floats
    weights: Floats


class _Stretch(NamedTuple):
    rows: Block
    lead: int  # From this row on, a run from its start gives what the readout was fitted to.


@dataclass(frozen=True)
class Restarts:
    """A model's stages, with copies of a few training rows, whose number does not grow with X."""

    expansion: Stages
    readout: Stages
    n_rows: int  # The length of a run.
    stretches: list[_Stretch]
    beginnings: list[Block]
    mean: Floats  # Of the fitted targets.
    limits: Floats  # Of all the targets that count, with shape (n_outputs, 2).

    @classmethod
    def within(
        cls,
        expansion: Stages,
        readout: Stages,
        recordings: list[Block],
        washout: int,
        settling_rows: int,
    ) -> Self | None:
        """Keep stretches from all over the recordings and, of several, their beginnings.

        None is for a reservoir without memory, or recordings too short to restart in.
        """
        lead, longest = _SETTLING_TIMES * settling_rows, max(len(r.features) for r in recordings)
        # Too few restarts would reach the last rows of a short recording.
        n_rows, length = min(lead, 3 * longest // 4), min(_STRETCH_LEADS * lead, longest)
        if not n_rows:
            return None
        recordings = sorted(recordings, key=_fingerprint)  # Their order must change nothing.
        stretches = _stretches(recordings, length, lead, washout)
        several = _spread(recordings, _MOST_BEGINNINGS) if recordings[1:] else []
        early = slice(min(n_rows, max(washout, settling_rows)))
        beginnings = [_copied(recording.rows(early)) for recording in several]
        summary = _mean_and_limits(recordings, washout, beginnings)
        return cls(expansion, readout, n_rows, stretches, beginnings, *summary)

    def simulated(self) -> tuple[Runs, Floats]:
        """Restarts beside what the model gives when it runs on; and its squared error there.

        That output, unlike the target, has no noise, so the two agree once the transient is over.
        """
        settled = self._run([(stretch.rows.features, 0) for stretch in self.stretches])
        for outputs, stretch in zip(settled, self.stretches, strict=True):
            outputs[: stretch.lead] = np.nan
        blocks = [stretch.rows for stretch in self.stretches]
        errors = np.concatenate(settled) - np.concatenate([block.targets for block in blocks])
        own_error = weighted_mean(np.square(errors), np.concatenate([*map(_weights, blocks)]))
        affordable = min(_RESTARTED_ROWS, _RESTARTED_VALUES // len(self.mean)) // self.n_rows
        count = min(max(affordable, _FEWEST_RESTARTS), _MOST_RESTARTS)
        # At random, since even steps could keep time with a periodic input.
        places = [(i, first) for i, outputs in enumerate(settled) for first in range(len(outputs))]
        order = np.random.default_rng(0).permutation(len(places))[:count]
        runs, wanted, weights = [], [], []
        for index, first in map(places.__getitem__, order):
            span = slice(first, first + self.n_rows)
            runs.append((blocks[index].features[span], first))
            wanted.append(settled[index][span])
            # One weight for the run, since a row without a target still has an output.
            own = _weights(blocks[index].rows(span))
            weights.append(np.full(own.shape, own.mean()))
        return Runs(*map(self._stacked, (self._run(runs), wanted, weights))), own_error

    def recorded(self) -> Runs:
        """The recordings' own beginnings, beside their targets."""
        runs = [(block.features, i * self.n_rows) for i, block in enumerate(self.beginnings)]
        targets = [block.targets for block in self.beginnings]
        return Runs(
            *map(self._stacked, (self._run(runs), targets, [*map(_weights, self.beginnings)]))
        )

    def _run(self, runs: list[tuple[Floats, int]]) -> list[Floats]:
        """The outputs for each run's inputs, given the row at which its noise begins."""
        ends = np.cumsum([len(rows) for rows, _ in runs])
        outputs = np.full((ends[-1], self.readout[-1].n_outputs), np.nan)
        readout, width = start(self.readout), self.expansion[-1].n_outputs
        # Another library's readout can be slow to call, so it takes several runs at once.
        batch = next(spans(0, ends[-1], width)).stop
        places: list[int] = []
        features: list[Floats] = []
        for first, block in self._features(runs):
            places += range(first, first + len(block))
            features.append(block)
            if len(places) >= batch:
                outputs[places], places, features = readout.apply(np.vstack(features)), [], []
        if places:
            outputs[places] = readout.apply(np.vstack(features))
        return np.split(outputs.clip(-_VAST, _VAST), ends[:-1])

    def _features(self, runs: list[tuple[Floats, int]]) -> Iterator[tuple[int, Floats]]:
        """Blocks of features, each with its first row among all the runs'."""
        running, first = start(self.expansion), 0
        rests = layers_of(running.state)
        for rows, clock in runs:
            running.restore({"layers": [rest | {"clock": clock} for rest in rests]})
            with suppress(DivergenceError):  # Such a run tells nothing of the others.
                for span, features in running.blocks(rows):
                    yield first + span.start, features
            first += len(rows)

    def _stacked(self, runs: list[Floats]) -> Floats:
        stacked = np.full((len(runs), self.n_rows, self.readout[-1].n_outputs), np.nan)
        for place, rows in zip(stacked, runs, strict=True):
            place[: len(rows)] = rows
        return stacked


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    """Along the first axis, of the values that are finite. It is 0 where there are none."""
    weights = np.where(np.isfinite(values) & (weights > 0), weights, 0)
    total = weights.sum(axis=0)
    return np.sum(weights * np.where(weights > 0, values, 0), axis=0) / np.where(total, total, 1)


def _fingerprint(recording: Block) -> tuple[bytes, bytes]:
    """Enough of a recording to tell it from the others."""
    rows = slice(None, None, 1 + len(recording.features) // 16)
    return recording.features[rows].tobytes(), recording.targets[-1].tobytes()


def _mean_and_limits(
    recordings: list[Block], washout: int, beginnings: list[Block]
) -> tuple[Floats, Floats]:
    targets, weights = _counted([recording.rows(slice(washout, None)) for recording in recordings])
    mean = np.average(targets, axis=1, weights=weights)
    if beginnings:
        early = _counted(beginnings)[0]
        targets = np.hstack([targets, np.where(np.isfinite(early), early, mean[:, None])])
    return mean, np.column_stack([targets.min(axis=1), targets.max(axis=1)])


def _counted(blocks: list[Block]) -> tuple[Floats, Floats | None]:
    """The targets that have weight, with a row for each output; and their weights."""
    targets = joined([block.targets for block in blocks])
    targets = np.ascontiguousarray(targets.reshape(len(targets), -1).T)
    if all(block.weights is None for block in blocks):
        return targets, None
    weights = joined([*map(_weights, blocks)])[:, 0]
    return targets[:, weights > 0], weights[weights > 0]


def _stretches(recordings: list[Block], length: int, lead: int, washout: int) -> list[_Stretch]:
    """Copies of stretches of this length, spread over the rows that were fitted."""
    places, earliest = [], max(washout - lead, 0)
    for recording in recordings:
        n_rows, weights = len(recording.features) - earliest, recording.weights
        # They overlap by their leads, so that any row can be in one.
        count = 1 + math.ceil(max(n_rows - length, 0) / max(length - lead, 1))
        for index in range(count):
            first = earliest + index * max(n_rows - length, 0) // max(count - 1, 1)
            own_lead = lead if first else washout
            if weights is None or weights[first + own_lead : first + length].any():
                places.append((recording, first, own_lead))
    most = max(_FEWEST_STRETCHES, min(_KEPT_LEADS * lead, _KEPT_ROWS) // length)
    return [
        _Stretch(_copied(recording.rows(slice(first, first + length))), own_lead)
        for recording, first, own_lead in _spread(places, most)
    ]


def _spread[Item](items: Sequence[Item], most: int) -> list[Item]:
    count = min(len(items), most)
    return [items[index * len(items) // count] for index in range(count)]


def _copied(block: Block) -> Block:
    targets = block.targets.reshape(len(block.targets), -1).copy()
    return Block(
        block.features.copy(), targets, None if block.weights is None else block.weights.copy()
    )


def _weights(block: Block) -> Floats:
    return np.ones((len(block.targets), 1)) if block.weights is None else block.weights[:, None]
