"""The contracts between estimators. Another library's may meet only the first two."""

from typing import Any, Protocol, Self, runtime_checkable

from orthoecho.core.arrays import Data, Floats
from orthoecho.core.blocks import Source


class Predictor(Protocol):
    """A regressor or a classifier in scikit-learn's style, whose rows are independent."""

    def fit(self, X: Data, y: Data) -> Self:
        """Learn from rows."""

    def predict(self, X: Data) -> Data:
        """Answer for each row."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Its parameters by name."""

    def set_params(self, **params: Any) -> Self:
        """Change some of them."""


class Classifier(Predictor, Protocol):
    """A predictor of labels."""

    @property
    def classes_(self) -> Data:
        """The labels."""

    def predict_proba(self, X: Data) -> Floats:
        """Each label's probability, for each row."""


@runtime_checkable
class BlockReadout(Protocol):
    """A readout that need not hold all its features."""

    def fit_blocks(self, source: Source) -> Self:
        """Fit to checked blocks of rows."""


@runtime_checkable
class Remembering(Protocol):
    """An estimator whose answer for a row may depend on the rows before it."""

    def remembers(self) -> bool:
        """Whether it does, with its present parameters."""


@runtime_checkable
class Regularisable(Predictor, Protocol):
    """A model that can choose its own penalty, for the error of a single step."""

    def chooses_regularisation(self) -> bool:
        """Whether its parameters leave that to the fit."""
