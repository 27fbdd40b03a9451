"""The default beat classifier."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from orthoecho.core.arrays import Data, Floats, Integers, Seed
from orthoecho.core.blocks import column_scaling
from orthoecho.core.threads import in_threads
from orthoecho.ecg.features import describe_beats
from orthoecho.ecg.labeller import Labeller, annotated
from orthoecho.ecg.records import Record
from orthoecho.ecg.signals import Trace, clean
from orthoecho.estimator.base import all_or_nothing
from orthoecho.models.reservoir_classifier import ReservoirClassifier
from orthoecho.readout.classifier import ClassifierReadout
from orthoecho.reservoir.delay import DelayReservoir
from orthoecho.stages import Beats
from orthoecho.store.findings.models import AveragedBeatFindings

# All chosen by leaving out records of DS1. The penalties are for a total weight of _WEIGHT.
_WEIGHT, _LINEAR_PENALTY, _RESERVOIR_PENALTY, _GAMMA = 70_000, 150.0, 3.0, 0.07
_FURTHER_LEADS = 0.5
# Normal beats are so alike that a sample of them, weighted up, fits as well as all.
_MOST_NORMAL_BEATS = 20_000


class BeatClassifier(Labeller):
    """Gives each beat an AAMI class: N, S, V or F.

    Each beat is described by its timing, its departure from the record's typical beat, the beats
    that look like it, and its neighbours. A linear readout and a separated reservoir both judge
    that description, and their probabilities are averaged.

    Parameters
    ----------
    n_nodes : int
    random_state : int, optional

    References
    ----------
    de Chazal, O'Dwyer and Reilly (2004), "Automatic classification of heartbeats using ECG
    morphology and heartbeat interval features", IEEE Transactions on Biomedical Engineering 51,
    1196.
    """

    schema = AveragedBeatFindings

    def __init__(self, n_nodes: int = 200, random_state: Seed = None) -> None:
        self.n_nodes = n_nodes
        self.random_state = random_state

    @all_or_nothing
    def fit(self, records: Sequence[Record]) -> Self:
        """Learn from annotated records.

        Parameters
        ----------
        records : list of Record
            Further leads under the same name count for half.

        Returns
        -------
        self
        """
        records = annotated(records)
        X = np.vstack(list(in_threads(lambda r: _describe(clean(r), r.beats), records)))
        labels, names = np.concatenate([r.labels for r in records]), [r.name for r in records]
        shares = [_FURTHER_LEADS if name in names[:i] else 1.0 for i, name in enumerate(names)]
        weights = np.repeat(shares, [len(r.labels) for r in records]) * (labels != "Q")
        normal = np.flatnonzero(labels == "N")
        step = 1 + len(normal) // _MOST_NORMAL_BEATS
        weights[normal] *= step * (np.arange(len(normal)) % step == 0)
        X, labels, weights = X[weights > 0], labels[weights > 0], weights[weights > 0]
        weights *= _WEIGHT / weights.sum()

        mean, deviation = column_scaling(X)
        self._beats = Beats("context", mean, np.where(deviation > 0, deviation, 1.0))
        X = self._beats.apply(X)
        reservoir = DelayReservoir(self.n_nodes, mask="uniform", gamma=_GAMMA)
        readout = ClassifierReadout(alpha=_RESERVOIR_PENALTY)
        self._judges = [
            ClassifierReadout(alpha=_LINEAR_PENALTY).fit(X, labels, weights),
            ReservoirClassifier(reservoir, readout, random_state=self.random_state).fit(
                X, labels, weights
            ),
        ]
        return self

    def _judge(self, record: Record, trace: Trace, beats: Integers) -> tuple[Floats, Integers]:
        X = self._beats.apply(_describe(trace, beats))
        chances = np.mean([judge.predict_proba(X) for judge in self._judges], axis=0)
        return chances, chances.argmax(axis=1)


def _describe(trace: Trace, beats: Data) -> Floats:
    return describe_beats(trace, trace.positions(beats))
