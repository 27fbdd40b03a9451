"""A reservoir with a classifier, for rows or for whole sequences."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from orthoecho.core.arrays import Data, Seed
from orthoecho.core.blocks import Block
from orthoecho.core.checks import check_number, check_weights
from orthoecho.core.recordings import is_several, joined
from orthoecho.estimator.base import all_or_nothing
from orthoecho.estimator.parts import fit_readout, saved_part
from orthoecho.estimator.protocols import Classifier
from orthoecho.estimator.targets import check_labels
from orthoecho.models.classifier_base import ExpandingClassifier
from orthoecho.models.responses import Responses
from orthoecho.readout.classifier import ClassifierReadout
from orthoecho.reservoir.base import Reservoir, checked_reservoir
from orthoecho.reservoir.delay import DelayReservoir
from orthoecho.stages import Pool, Stages
from orthoecho.stages.base import has_memory
from orthoecho.stages.branches import MOST_STRETCHES, as_sequences
from orthoecho.store.findings.models import ReservoirClassifierFindings


class ReservoirClassifier(ExpandingClassifier[ReservoirClassifierFindings]):
    """One label for each row of a table, or for each sequence in a list. Each starts from rest.

    Parameters
    ----------
    reservoir : reservoir, default DelayReservoir(mask="uniform")
        For rows, a delay reservoir runs in separated mode.
    readout : classifier, default ClassifierReadout(link="auto")
        That link is logit for rows, and the identity for sequences.
    n_stretches : int
        A sequence is cut into this many stretches, and the readout sees each one's mean states.
        0 gives it the last states alone.
    random_state : int, optional
        Seeds the parts that have no seed of their own.

    Attributes
    ----------
    reservoir_, readout_ : the fitted parts
    classes_ : ndarray

    References
    ----------
    Bianchi, Scardapane, Løkse and Jenssen (2020), "Reservoir computing approaches for
    representation and classification of multivariate time series", IEEE Transactions on Neural
    Networks and Learning Systems 32, 2169.

    Examples
    --------
    >>> waves = [np.sin(f * np.arange(n)) for f in (0.3, 1.0) for n in range(20, 40)]
    >>> model = ReservoirClassifier(random_state=0).fit(waves, ["slow"] * 20 + ["fast"] * 20)
    >>> model.predict([np.sin(np.arange(33.0))]).tolist()
    ['fast']
    """

    schema = ReservoirClassifierFindings
    default_parts: ClassVar = {
        "reservoir": partial(DelayReservoir, mask="uniform"),
        "readout": partial(ClassifierReadout, link="auto"),
    }

    def __init__(
        self,
        reservoir: Reservoir | None = None,
        readout: Classifier | None = None,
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
        """Fit the readout to each row's states, or to each sequence's.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns), or a list of sequences
            A sequence is such a table, or a 1-D array. Their lengths may differ. A DataFrame may
            hold text, categories and gaps.
        y : array-like
            A label for each row or sequence.
        sample_weight : array-like shaped as y, optional

        Returns
        -------
        self
        """
        check_number("n_stretches", self.n_stretches, 0, MOST_STRETCHES, whole=True)
        self.takes_sequences_, self._n_stretches = is_several(X), int(self.n_stretches)
        tables = self._learn_recordings(X) if self.takes_sequences_ else [self._learn_inputs(X)]
        items = as_sequences(tables) if self.takes_sequences_ else tables[0]
        labels, weights = check_labels(y, len(items)), check_weights(sample_weight, len(items))
        reservoir, readout = checked_reservoir(self.part("reservoir")), self.part("readout")
        if self.takes_sequences_:
            self.reservoir_ = reservoir.fit(joined(tables))
            if isinstance(readout, ClassifierReadout) and readout.link == "auto":
                readout.set_params(link="identity")
        else:
            self.reservoir_ = reservoir.for_independent_rows().fit(items, weights=weights)
        source = Responses(self._expansion(), [Block(items, labels, None)]).source()
        self.readout_ = fit_readout(readout, source.relabelled(labels, weights))
        return self

    def _findings(self) -> ReservoirClassifierFindings:
        return ReservoirClassifierFindings(saved_part(self.readout_), saved_part(self.reservoir_))

    def _adopt(
        self, stages: Stages, findings: ReservoirClassifierFindings, parts: Sequence[Any]
    ) -> None:
        self.reservoir_, self.readout_ = parts
        pool = stages[0] if isinstance(stages[0], Pool) else Pool((), 0, takes_sequences=False)
        self.takes_sequences_, self._n_stretches = pool.takes_sequences, pool.n_stretches

    def _expansion(self) -> Stages:
        stages = self.reservoir_.stages_
        if self.takes_sequences_:
            return (Pool(stages, self._n_stretches, takes_sequences=True),)
        return (Pool(stages, 0, takes_sequences=False),) if has_memory(stages) else stages

    def _items(self, X: Data) -> np.ndarray:
        if is_several(X, n_inputs=self.n_features_in_) != self.takes_sequences_:
            wanted = "a list of sequences" if self.takes_sequences_ else "one table of rows"
            raise ValueError(f"The model was fitted to {wanted}: give X in that form.")
        return as_sequences(self._encode_recordings(X)) if self.takes_sequences_ else self.encode(X)
