"""The terms that a fit may use."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from orthoecho.core.arrays import Flags, Floats, Integers, Terms
from orthoecho.core.blocks import Block, Source, spans
from orthoecho.polynomial.families import highest_degrees
from orthoecho.stages.kernels.polynomial import expand
from orthoecho.stages.recurrence import Recurrence

MOST_PAIRS, _MOST_TRIPLES = 100, 1200


@dataclass(frozen=True)
class Space:
    """Products of each input's polynomials, up to a total degree if there is one."""

    recurrences: list[Recurrence]
    degree: int | None
    rivals: Flags | None = None  # As ``rival_inputs`` gives them.

    @cached_property
    def caps(self) -> Integers:
        """Each input's highest degree."""
        caps = highest_degrees(self.recurrences)
        return caps if self.degree is None else caps.clip(max=self.degree)

    @cached_property
    def triples(self) -> Terms:
        """The products of three different inputs, unless they are too many."""
        count = int(np.count_nonzero(self.caps))
        if not 0 < math.comb(count, 3) <= _MOST_TRIPLES or (self.degree or 3) < 3:
            return np.empty((0, len(self.caps)), dtype=np.int16)
        singles = np.eye(len(self.caps), dtype=np.int16)[self.caps > 0]
        return self.allowed(singles[[*combinations(range(count), 3)],].sum(1, np.int16))

    def allowed(self, terms: Terms) -> Terms:
        """Those of the terms that multiply no rivals."""
        if self.rivals is None:
            return terms
        holds = (terms > 0).astype(np.float32)
        return terms[~(holds @ self.rivals * holds).any(axis=1)]

    def expanded(self, terms: Terms, rows: Block) -> Block:
        """The rows, with the terms in place of the inputs."""
        return rows._replace(features=expand(self.recurrences, terms, rows.features))

    def source(self, terms: Terms, rows: Block) -> Source:
        """The same, a block at a time."""
        return Source.of(*rows).map(partial(expand, self.recurrences, terms), len(terms))

    def promising_pairs(self, X: Floats, residuals: Floats) -> Terms:
        """The products of two inputs that go best with some residuals, each given as a row."""
        singles = np.eye(len(self.caps), dtype=np.int16)[self.caps > 0]
        if self.degree == 1 or len(singles) < 2:
            return singles[:0]
        values = expand(self.recurrences, singles, X)
        best, scores = np.empty(0, dtype=np.int64), np.empty(0)
        for span in spans(0, len(singles), len(singles)):
            products = sum(np.square(values[:, span].T * part @ values) for part in residuals[:4])
            scores = np.append(scores, upper := np.triu(products, span.start + 1))
            best = np.append(best, span.start * len(singles) + np.arange(upper.size))
            kept = np.argpartition(scores, -min(MOST_PAIRS, len(scores)))[-MOST_PAIRS:]
            best, scores = best[kept], scores[kept]
        first, second = np.divmod(best[scores > 0], len(singles))
        return self.allowed(singles[first] + singles[second])


def rival_inputs(X: Floats, is_two_valued: Flags) -> Flags | None:
    """For each pair of two-valued inputs, whether it lacks one of its four combinations.

    Such are the indicators of one column's categories. Their product is a sum of the two, which
    would pass for an interaction. None stands for no such pair.
    """
    if len(binary := np.flatnonzero(is_two_valued)) < 2:
        return None
    is_high = X[:, binary] == X[:, binary].max(axis=0)
    sides = np.hstack([is_high, ~is_high]).astype(np.float32)
    is_absent = (sides.T @ sides == 0).reshape(2, len(binary), 2, -1).any(axis=(0, 2))
    rivals = np.zeros((X.shape[1],) * 2, dtype=bool)
    rivals[np.ix_(binary, binary)] = np.triu(is_absent, 1)
    return rivals if rivals.any() else None
