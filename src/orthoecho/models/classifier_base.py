"""What the classifiers share: an expansion in blocks, then a readout."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from orthoecho.core.arrays import Data, Floats
from orthoecho.core.blocks import Source
from orthoecho.models.parts import Composite


class ExpandingClassifier(ClassifierMixin, Composite):
    """A classifier whose ``readout_`` sees the blocks that ``_features`` makes."""

    readout_: Any

    def predict_proba(self, X: Data) -> Floats:
        """Each class's probability, in the order of ``classes_``."""
        check_is_fitted(self)
        return np.vstack([self.readout_.predict_proba(rows) for rows, _, _ in self._features(X)])

    def predict(self, X: Data) -> Any:
        """The readout's choice of class."""
        check_is_fitted(self)
        return np.concatenate([self.readout_.predict(rows) for rows, _, _ in self._features(X)])

    @property
    def classes_(self) -> Any:
        """The labels."""
        return self.readout_.classes_

    def _features(self, X: Data) -> Source:
        raise NotImplementedError
