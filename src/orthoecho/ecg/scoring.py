"""Score labelled beats against annotations."""

from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix

from orthoecho.core.arrays import Integers, Labels
from orthoecho.core.metrics import outcomes
from orthoecho.ecg.records import CLASSES

# Stands for the true class of a false beat, and for the predicted class of a missed one.
NO_BEAT = "none"
_MATCH_SECONDS = 0.15


def pair_up(
    beats: Integers, labels: Labels, found: Integers, guesses: Labels, fs: float
) -> tuple[Labels, Labels]:
    """The true and predicted class of each beat, matching found to annotated ones within 150 ms."""
    predicted, is_false = np.full(len(beats), NO_BEAT), np.ones(len(found), dtype=bool)
    if len(beats) and len(found):
        nearest_found = np.searchsorted((found[1:] + found[:-1]) / 2, beats)
        nearest_beat = np.searchsorted((beats[1:] + beats[:-1]) / 2, found)
        is_paired = nearest_beat[nearest_found] == np.arange(len(beats))
        is_paired &= np.abs(found[nearest_found] - beats) <= _MATCH_SECONDS * fs
        predicted[is_paired] = guesses[nearest_found[is_paired]]
        is_false[nearest_found[is_paired]] = False
    return np.append(labels, [NO_BEAT] * is_false.sum()), np.append(predicted, guesses[is_false])


def score_labels(truth: Any, predicted: Any) -> dict[str, Any]:
    """The confusion matrix, and the outcomes of each class and of V and F together.

    Beats annotated Q are left out. Missed and false beats count against their classes.
    """
    truth, predicted = truth[truth != "Q"], predicted[truth != "Q"]
    names = [*CLASSES, *([NO_BEAT] if NO_BEAT in truth or NO_BEAT in predicted else [])]
    groups = {name: [name] for name in CLASSES} | {"V+F": ["V", "F"]}
    if NO_BEAT in names:
        groups["any beat"] = list(CLASSES)
    return {
        "classes": names,
        "confusion": confusion_matrix(truth, predicted, labels=names).tolist(),
        "by_class": {
            name: outcomes(np.isin(truth, group), np.isin(predicted, group))
            for name, group in groups.items()
        },
    }
