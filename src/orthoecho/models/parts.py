"""How a model handles the estimators inside it."""

import difflib
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, clone

from orthoecho.core.arrays import Seed
from orthoecho.core.blocks import Source


class Composite(BaseEstimator):
    """A model whose parts may be left as None, and still be set by nested names."""

    _default_parts: ClassVar[dict[str, Callable[[], Any]]] = {}

    def set_params(self, **params: Any) -> Self:
        """Set parameters, such as ``reservoir__beta``, also on a part left at its default."""
        for name, make_default in self._default_parts.items():
            is_addressed = any(key.startswith(f"{name}__") for key in params)
            if is_addressed and params.get(name, getattr(self, name)) is None:
                params[name] = make_default()
        return super().set_params(**params)

    def part(self, name: str) -> Any:
        """An unfitted copy of a part or of its default, seeded by the model if it has no seed."""
        given, default = getattr(self, name), self._default_parts[name]
        if given is not None and not isinstance(given, BaseEstimator):
            example = type(default()).__name__
            raise ValueError(f"{name} must be an estimator such as {example}(), not {given!r}.")
        seed = getattr(self, "random_state", None)
        return _with_seed(default(), seed) if given is None else seeded(given, seed)


def seeded(estimator: Any, seed: Seed) -> Any:
    """An unfitted copy of an estimator, with this seed unless it has one of its own."""
    return _with_seed(clone(estimator), seed)


def _with_seed(estimator: Any, seed: Seed) -> Any:
    if getattr(estimator, "random_state", 0) is None:
        estimator.random_state = seed
    return estimator


def _parameter_names(model: Any, prefix: str = "") -> Iterator[str]:
    defaults = getattr(model, "_default_parts", {})
    for name, value in model.get_params(deep=False).items():
        yield prefix + name
        part = defaults[name]() if value is None and name in defaults else value
        if isinstance(part, BaseEstimator):
            yield from _parameter_names(part, f"{prefix}{name}__")


def full_name(model: Any, name: str) -> str:
    """Expand a name such as ``beta`` to the shortest that ends so: ``reservoir__beta``."""
    names = list(_parameter_names(model))
    ending = "__" + name.replace(".", "__").replace("-", "_")
    matches = [full for full in names if f"__{full}".endswith(ending)]
    if not matches:
        known = sorted({full.rpartition("__")[2] for full in names})
        choices = difflib.get_close_matches(name, known, 1) or known
        raise ValueError(f"The model has no parameter {name!r}: try {', '.join(choices)}.")
    return min(matches, key=lambda full: full.count("__"))


def fit_readout(readout: Any, source: Source) -> Any:
    """Fit by blocks. Another library's estimator cannot, and gets all the rows at once."""
    if hasattr(readout, "fit_blocks"):
        return readout.fit_blocks(source)
    features, targets, weights = source.gather()
    return readout.fit(features, targets, **({} if weights is None else {"sample_weight": weights}))
