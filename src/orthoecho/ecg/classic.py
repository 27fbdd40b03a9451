"""The published heartbeat protocol."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from orthoecho.core.arrays import Data, Floats, Integers, Seed
from orthoecho.core.checks import check_choice, draw_seed
from orthoecho.ecg.labeller import Labeller, annotated
from orthoecho.ecg.records import Record
from orthoecho.ecg.signals import Trace, resampled, windows
from orthoecho.estimator.base import all_or_nothing
from orthoecho.models.reservoir_classifier import ReservoirClassifier
from orthoecho.readout.classifier import ClassifierReadout
from orthoecho.reservoir.delay import DelayReservoir
from orthoecho.stages import Beats, Classes
from orthoecho.store.findings.models import ClassicBeatFindings

_RATE, _BEFORE, _AFTER = 360.0, 70, 100
_READOUTS = "logistic", "linear"


class ClassicBeatClassifier(Labeller):
    """Tells V and F (labelled V) from N and S (labelled N) by 170 raw samples of each beat.

    The samples, in millivolts, go through a classic separated reservoir of 150 nodes.

    Parameters
    ----------
    readout : {"logistic", "linear"}
        Which one labels beats: logistic with a threshold of 0.2, or relabelled least squares.
        Both are fitted.
    random_state : int, optional

    References
    ----------
    Morán Costoya (2016), Universitat de les Illes Balears: the classic settings and the heartbeat
    protocol.

    de Chazal, O'Dwyer and Reilly (2004), "Automatic classification of heartbeats using ECG
    morphology and heartbeat interval features", IEEE Transactions on Biomedical Engineering 51,
    1196.
    """

    schema = ClassicBeatFindings

    def __init__(self, readout: str = "logistic", random_state: Seed = None) -> None:
        self.readout = readout
        self.random_state = random_state

    @all_or_nothing
    def fit(self, records: Sequence[Record]) -> Self:
        """Learn from annotated records.

        Parameters
        ----------
        records : list of Record

        Returns
        -------
        self
        """
        records = annotated(records)
        X = np.vstack([_raw_beats(record, record.beats) for record in records])
        labels = np.concatenate([record.labels for record in records])
        X, labels = X[labels != "Q"], np.where(np.isin(labels, ["V", "F"]), "V", "N")[labels != "Q"]
        seed = draw_seed(self.random_state)
        reservoir = DelayReservoir.classic(n_nodes=150, gamma=0.015, phi=1.7, random_state=seed)
        readouts = (
            ClassifierReadout(alpha=0, threshold=0.2),
            ClassifierReadout(link="identity", alpha=0, relabel=True),
        )
        self._beats = Beats("samples", np.zeros(X.shape[1]), np.ones(X.shape[1]))
        self._judges = [ReservoirClassifier(reservoir, own).fit(X, labels) for own in readouts]
        return self

    def with_each_readout(self) -> dict[str, Self]:
        """This fitted classifier, set to each of its readouts.

        Returns
        -------
        dict
            A copy for each, by its name.
        """
        return {name: copy.copy(self).set_params(readout=name) for name in _READOUTS}

    def _judge(self, record: Record, trace: Trace, beats: Integers) -> tuple[Floats, Integers]:
        check_choice("readout", self.readout, _READOUTS)
        judge = self._judges[_READOUTS.index(self.readout)]
        chances, classes = (
            judge.predict_proba(self._beats.apply(_raw_beats(record, beats))),
            judge.stages_[-1],
        )
        assert isinstance(classes, Classes)
        return chances, (classes.decide(chances) == "V").astype(np.int64)


def _raw_beats(record: Record, beats: Data) -> Floats:
    values, stretch = resampled(record, _RATE)
    return windows(values, np.rint(beats / stretch).astype(np.int64), _BEFORE, _AFTER)
