"""What the classifiers share: an expansion in blocks, then a readout."""

from collections.abc import Iterator

import numpy as np
from sklearn.base import ClassifierMixin

from orthoecho.core.arrays import Data, Floats, Labels
from orthoecho.estimator.parts import Composite, stages_of
from orthoecho.estimator.protocols import Classifier
from orthoecho.stages.base import PREDICTION_NOISE, Stages, start
from orthoecho.store.saved import Findings


class ExpandingClassifier[Found: Findings](ClassifierMixin, Composite[Found]):
    """A classifier whose ``readout_`` sees the output of the stages in ``_expansion``."""

    readout_: Classifier

    def predict_proba(self, X: Data) -> Floats:
        """Each class's probability.

        Parameters
        ----------
        X : in the form that ``fit`` was given

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``.
        """
        return np.vstack([self.readout_.predict_proba(block) for block in self._features(X)])

    def predict(self, X: Data) -> Labels:
        """The readout's choice of class.

        Parameters
        ----------
        X : in the form that ``fit`` was given

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return np.concatenate([self.readout_.predict(block) for block in self._features(X)])

    @property
    def classes_(self) -> Labels:
        """The labels."""
        return self.readout_.classes_

    def _numeric_stages(self) -> Stages:
        return self._expansion() + stages_of(self.readout_, len(self.classes_))

    def _expansion(self) -> Stages:
        raise NotImplementedError

    def _items(self, X: Data) -> np.ndarray:
        """What the first stage takes."""
        return self.encode(X)

    def _features(self, X: Data) -> Iterator[Floats]:
        self._require_fit()
        blocks = start(self._expansion(), PREDICTION_NOISE).blocks(self._items(X))
        return (features for _, features in blocks)
