"""The published heartbeat protocol."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from orthoecho.core.arrays import Floats, Integers, Seed
from orthoecho.core.checks import all_or_nothing, check_choice, draw_seed
from orthoecho.ecg.labeller import Labeller, annotated
from orthoecho.ecg.records import Record
from orthoecho.ecg.signals import Trace, resampled, windows
from orthoecho.models.reservoir_classifier import ReservoirClassifier
from orthoecho.readout.classifier import ClassifierReadout
from orthoecho.reservoir.delay import DelayReservoir

_RATE, _BEFORE, _AFTER = 360.0, 70, 100


class ClassicBeatClassifier(Labeller):
    """Tells V and F (labelled V) from N and S (labelled N) by 170 raw samples of each beat.

    The samples, in millivolts, go through a classic separated reservoir of 150 nodes.

    Parameters
    ----------
    readout : {"logistic", "linear"}
        Which one labels beats: logistic with a threshold of 0.2, or relabelled least squares.
        Both are fitted.
    random_state : int, optional
    """

    def __init__(self, readout: str = "logistic", random_state: Seed = None) -> None:
        self.readout = readout
        self.random_state = random_state

    @all_or_nothing
    def fit(self, records: Sequence[Record]) -> Self:
        """Learn from annotated records."""
        records = annotated(records)
        X = np.vstack([_raw_beats(record, record.beats) for record in records])
        labels = np.concatenate([record.labels for record in records])
        X, labels = X[labels != "Q"], np.where(np.isin(labels, ["V", "F"]), "V", "N")[labels != "Q"]
        seed = draw_seed(self.random_state)
        reservoir = DelayReservoir.classic(n_nodes=150, gamma=0.015, phi=1.7, random_state=seed)
        readouts = {
            "logistic": ClassifierReadout(alpha=0, threshold=0.2),
            "linear": ClassifierReadout(link="identity", alpha=0, relabel=True),
        }
        self.models_ = {
            name: ReservoirClassifier(reservoir, readout).fit(X, labels)
            for name, readout in readouts.items()
        }
        self.classes_ = np.array(["N", "V"])
        return self

    def with_each_readout(self) -> dict[str, Self]:
        """This fitted classifier, set to each of its readouts."""
        return {name: copy.copy(self).set_params(readout=name) for name in self.models_}

    def _judge(self, record: Record, trace: Trace, beats: Integers) -> tuple[Floats, Integers]:
        check_choice("readout", self.readout, self.models_)
        model = self.models_[self.readout]
        chances = model.predict_proba(_raw_beats(record, beats))
        return chances, (model.readout_.decide(chances) == "V").astype(np.int64)


def _raw_beats(record: Record, beats: Any) -> Floats:
    values, stretch = resampled(record, _RATE)
    return windows(values, np.rint(beats / stretch).astype(np.int64), _BEFORE, _AFTER)
