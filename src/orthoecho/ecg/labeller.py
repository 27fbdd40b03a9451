"""What every beat classifier does with a record."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Data, Floats, Frame, Integers, Labels
from orthoecho.ecg.detection import detect
from orthoecho.ecg.records import Record
from orthoecho.ecg.scoring import pair_up, score_labels
from orthoecho.ecg.signals import Trace, clean
from orthoecho.estimator.base import Estimator
from orthoecho.estimator.parts import saved_part
from orthoecho.models.reservoir_classifier import ReservoirClassifier
from orthoecho.readout.classifier import ClassifierReadout
from orthoecho.stages import Beats, Branches, Stages
from orthoecho.store.findings.models import BeatFindings


def annotated(records: Sequence[Record]) -> list[Record]:
    """The records that have beats, of which there must be some."""
    for record in records:
        if record.beats is None:
            raise ValueError(f"{record.name} has no annotations: read it with annotator='atr'.")
    if not (kept := [record for record in records if len(record.labels)]):
        raise ValueError("The records have no annotated beats: choose others.")
    return kept


class Labeller(Estimator[BeatFindings]):
    """Labels and scores records, by classifiers that judge a description of each beat."""

    schema: ClassVar[type[BeatFindings]]
    _beats: Beats
    _judges: list[ClassifierReadout | ReservoirClassifier]

    @property
    def classes_(self) -> Labels:
        """The labels that it gives."""
        return self._judges[0].classes_

    def label(self, record: Record, beats: Data = None) -> Frame:
        """Find a record's beats, unless their samples are given, and classify them.

        Parameters
        ----------
        record : Record
            Its own annotations are not used.
        beats : array-like of int, optional

        Returns
        -------
        DataFrame
            Each beat's ``sample``, ``time`` in seconds, ``label``, its ``probability``, and that
            of each class.
        """
        self._require_fit()
        trace = clean(record)
        if beats is None:
            beats = np.rint(detect(trace) * trace.stretch).clip(max=len(record.signal) - 1)
        beats = np.sort(np.asarray(beats, dtype=np.int64))
        chances, choices = np.empty((0, len(self.classes_))), np.empty(0, dtype=np.int64)
        if len(beats):
            chances, choices = self._judge(record, trace, beats)
        columns = {"sample": beats, "time": beats / record.fs, "label": self.classes_[choices]}
        columns["probability"] = chances[np.arange(len(beats)), choices]
        return pd.DataFrame(
            columns | {f"p_{c}": p for c, p in zip(self.classes_, chances.T, strict=True)}
        )

    def evaluate(self, records: Sequence[Record], *, detect_beats: bool = False) -> dict[str, Any]:
        """Score against annotations: how often each class is taken for each other.

        Parameters
        ----------
        records : list of Record
        detect_beats : bool
            Whether to find the beats in the signal, or take the annotated ones.

        Returns
        -------
        dict
            The ``classes``, their ``confusion`` matrix, and the scores ``by_class``.
        """
        pairs = []
        for record in annotated(records):
            assert record.beats is not None
            found = self.label(record, None if detect_beats else record.beats)
            guesses = found["label"].to_numpy(dtype="U1")
            if detect_beats:
                samples = found["sample"].to_numpy()
                pairs.append(pair_up(record.beats, record.labels, samples, guesses, record.fs))
            else:
                pairs.append((record.labels, guesses))
        return score_labels(*map(np.concatenate, zip(*pairs, strict=True)))

    def _numeric_stages(self) -> Stages:
        return self._beats, Branches(tuple(judge.stages_ for judge in self._judges))

    def _findings(self) -> BeatFindings:
        return self.schema(tuple(map(saved_part, self._judges)))

    def _adopt(self, stages: Stages, findings: BeatFindings, parts: Sequence[Any]) -> None:
        assert isinstance(stages[0], Beats)
        self._beats, self._judges = stages[0], list(parts)

    def __sklearn_is_fitted__(self) -> bool:
        return "_judges" in vars(self)

    def _judge(self, record: Record, trace: Trace, beats: Integers) -> tuple[Floats, Integers]:
        """Each beat's probabilities, and the position of its class."""
        raise NotImplementedError
