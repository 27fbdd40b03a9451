"""From linear scores to class probabilities and labels."""

from itertools import combinations
from typing import Annotated

import numpy as np

from orthoecho.core.arrays import Floats, Labels
from orthoecho.core.checks import check_choice
from orthoecho.core.links import LINKS
from orthoecho.core.records import Holds, require
from orthoecho.stages.base import ArrayStage

STRATEGIES = ("multinomial", "ova", "ava", "hierarchical")
CLASS_LINKS = ("logit", "probit", "identity")
MOST_CLASSES = 200
LEAST_CHANCE = 1e-15


class Classes(ArrayStage):
    """Combines scores into probabilities that sum to 1, one for each label.

    Two classes have one score, whatever the strategy.
    """

    kind = "classes"
    labels: np.ndarray
    strategy: str
    link: str
    order: tuple[int, ...]  # Of the classes in a hierarchy.
    threshold: Annotated[float, Holds(low=0, high=1)]  # Of the second of two classes.

    @property
    def n_inputs(self) -> int:
        count = self.n_outputs
        if count > 2 and self.strategy == "ava":
            return count * (count - 1) // 2
        return count - (count == 2 or self.strategy == "hierarchical")

    @property
    def n_outputs(self) -> int:
        return len(self.labels)

    @property
    def is_softmax(self) -> bool:
        """Whether the probabilities are the scores' softmax."""
        return self.strategy == "multinomial" and self.link == "logit" and self.n_outputs > 2

    def apply(self, rows: Floats) -> Floats:
        if self.is_softmax:
            odds = np.exp(rows - rows.max(axis=1, keepdims=True))
            return odds / odds.sum(axis=1, keepdims=True)
        yes, no = (self._chance(signed).clip(LEAST_CHANCE, 1) for signed in (rows, -rows))
        if self.n_outputs == 2:
            shares = np.hstack([no, yes])
        elif self.strategy == "ava":
            # If each duel gives pₐ / (pₐ + p_b), then 1 / pₐ = 1 + Σ_b (the odds against a).
            against = np.ones((len(rows), self.n_outputs))
            for duel, (a, b) in enumerate(combinations(range(self.n_outputs), 2)):
                against[:, a] += no[:, duel] / yes[:, duel]
                against[:, b] += yes[:, duel] / no[:, duel]
            shares = 1 / against
        elif self.strategy == "hierarchical":
            ones = np.ones((len(rows), 1))
            in_order = np.hstack([yes, ones]) * np.hstack([ones, np.cumprod(no, axis=1)])
            shares = in_order[:, np.argsort(self.order)]
        else:
            shares = yes / no if self.strategy == "multinomial" else yes
        return shares / shares.sum(axis=1, keepdims=True)

    def decide(self, chances: Floats) -> Labels:
        """The most probable class or, with two, the one on its side of the threshold."""
        if self.n_outputs == 2:
            return self.labels[(chances[:, 1] > self.threshold).astype(np.int64)]
        return self.labels[chances.argmax(axis=1)]

    def check(self) -> None:
        check_choice("strategy", self.strategy, STRATEGIES)
        check_choice("link", self.link, CLASS_LINKS)
        require(self.labels.ndim == 1, "the labels are no list")
        require(2 <= self.n_outputs <= MOST_CLASSES, "there are too few or too many classes")
        require(sorted(self.order) == [*range(self.n_outputs)], "the order misses a class")

    def _chance(self, scores: Floats) -> Floats:
        return (1 + scores) / 2 if self.link == "identity" else LINKS[self.link].mean(scores)
