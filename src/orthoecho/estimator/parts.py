"""How a model handles the estimators inside it."""

import difflib
from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from orthoecho.core.arrays import Floats, Seed
from orthoecho.core.blocks import Source
from orthoecho.core.records import Holds
from orthoecho.estimator.base import Estimator
from orthoecho.estimator.protocols import BlockReadout, Predictor, Remembering
from orthoecho.stages.base import ArrayStage, Stages
from orthoecho.store.saved import Findings, Part, foreign_error


class Composite[Found: Findings](Estimator[Found]):
    """A model whose parts may be left as None, and still be set by nested names.

    Each of ``default_parts`` must behave exactly as None does.
    """

    default_parts: ClassVar[dict[str, Callable[[], BaseEstimator]]] = {}

    def set_params(self, **params: Any) -> Self:
        """Set parameters, also those of a part that was left at its default.

        Parameters
        ----------
        **params
            By name, such as ``reservoir__beta``.

        Returns
        -------
        self
        """
        for name, make_default in self.default_parts.items():
            is_addressed = any(key.startswith(f"{name}__") for key in params)
            if is_addressed and params.get(name, getattr(self, name)) is None:
                params[name] = make_default()
        return super().set_params(**params)

    def part(self, name: str) -> Any:
        """An unfitted copy of a part or of its default, seeded by the model if it has no seed.

        Parameters
        ----------
        name : str
            The parameter that holds it, such as "reservoir".

        Returns
        -------
        estimator
        """
        given, default = getattr(self, name), self.default_parts[name]
        if given is not None and not isinstance(given, BaseEstimator):
            raise ValueError(f"{name} must be an estimator or None, not {given!r}.")
        seed = vars(self).get("random_state")
        return _with_seed(default(), seed) if given is None else seeded(given, seed)


def seeded[Given](estimator: Given, seed: Seed) -> Given:
    """An unfitted copy of an estimator, with this seed unless it has one of its own."""
    return _with_seed(clone(estimator), seed)


def _with_seed(estimator: Any, seed: Seed) -> Any:
    if vars(estimator).get("random_state", 0) is None:
        estimator.random_state = seed
    return estimator


def _parameter_names(model: BaseEstimator, prefix: str = "") -> Iterator[str]:
    defaults = model.default_parts if isinstance(model, Composite) else {}
    for name, value in model.get_params(deep=False).items():
        yield prefix + name
        part = defaults[name]() if value is None and name in defaults else value
        if isinstance(part, BaseEstimator):
            yield from _parameter_names(part, f"{prefix}{name}__")


def full_name(model: BaseEstimator, name: str) -> str:
    """Expand a name such as ``beta`` to the shortest that ends so: ``reservoir__beta``."""
    names = list(_parameter_names(model))
    ending = "__" + name.replace(".", "__").replace("-", "_")
    matches = [full for full in names if f"__{full}".endswith(ending)]
    if not matches:
        known = sorted({full.rpartition("__")[2] for full in names})
        choices = difflib.get_close_matches(name, known, 1) or known
        raise ValueError(f"The model has no parameter {name!r}: try {', '.join(choices)}.")
    return min(matches, key=lambda full: full.count("__"))


def part_with_memory(value: object) -> Remembering | None:
    """An estimator that remembers earlier rows: this one, or one within another library's."""
    if isinstance(value, Remembering):
        return value if value.remembers() else None
    if isinstance(value, BaseEstimator):
        value = list(value.get_params(deep=False).values())
    items = value if isinstance(value, list | tuple) else []
    return next((part for part in map(part_with_memory, items) if part is not None), None)


def fit_readout(readout: Predictor, source: Source) -> Any:
    """Fit by blocks. An estimator that cannot gets all the rows at once."""
    if isinstance(readout, BlockReadout):
        return readout.fit_blocks(source)
    if (part := part_with_memory(readout)) is not None:
        raise ValueError(
            f"A readout sees each row alone, so its {type(part).__name__} would lose its memory: "
            "put that reservoir into a ReservoirStack."
        )
    features, targets, weights = source.gather()
    return readout.fit(features, targets, **({} if weights is None else {"sample_weight": weights}))


class Foreign(ArrayStage):
    """Another library's estimator. It predicts, but cannot be saved or exported."""

    estimator: Annotated[Any, Holds(is_saved=False)]
    width: int

    @property
    def n_outputs(self) -> int:
        return self.width

    @property
    def title(self) -> str:
        return type(self.estimator).__name__

    def apply(self, rows: Floats) -> Floats:
        return np.reshape(self.estimator.predict(rows), (len(rows), -1))


def stages_of(part: object, n_outputs: int) -> Stages:
    """The stages of a fitted part, of this or another library."""
    return part.stages_ if isinstance(part, Estimator) else (Foreign(part, n_outputs),)


def saved_part(part: object) -> Part:
    """A fitted part, for its owner's findings."""
    if not isinstance(part, Estimator):
        raise foreign_error(part)
    return part.saved().as_part()
