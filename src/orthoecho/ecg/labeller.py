"""What every beat classifier does with a record."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from orthoecho.core.arrays import Data, Floats, Integers
from orthoecho.ecg.detection import detect
from orthoecho.ecg.records import Record
from orthoecho.ecg.scoring import pair_up, score_labels
from orthoecho.ecg.signals import Trace, clean


def annotated(records: Sequence[Record]) -> list[Record]:
    """The records that have beats, of which there must be some."""
    for record in records:
        if record.beats is None:
            raise ValueError(f"{record.name} has no annotations: read it with annotator='atr'.")
    if not (kept := [record for record in records if len(record.labels)]):
        raise ValueError("The records have no annotated beats: choose others.")
    return kept


class Labeller(BaseEstimator):
    """Labels and scores records, given a way to judge their beats."""

    classes_: Any

    def label(self, record: Record, beats: Data = None) -> Any:
        """Find a record's beats, unless their samples are given, and classify them.

        Returns a DataFrame with each beat's ``sample``, ``time`` in seconds, ``label``, its
        ``probability``, and that of each class. The record's own annotations are not used.
        """
        check_is_fitted(self)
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
        """Score against annotations: at the annotated beats, or at beats found in the signal."""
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

    def _judge(self, record: Record, trace: Trace, beats: Integers) -> tuple[Floats, Integers]:
        """Each beat's probabilities, and the position of its class."""
        raise NotImplementedError
