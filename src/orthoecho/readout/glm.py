"""Generalised linear models as readouts."""

from typing import Any, Self

import numpy as np

from orthoecho.core.arrays import Data, Floats
from orthoecho.core.blocks import Source
from orthoecho.core.checks import check_choice, check_number
from orthoecho.readout.base import LinearReadout
from orthoecho.solvers import newton
from orthoecho.solvers.likelihoods import FAMILIES, LINKS, Exponential


class GLMReadout(LinearReadout):
    """link(E[y]) = w · x + b, minimising deviance + α ‖w‖².

    Choose it for targets that are counts, proportions or positive amounts.

    Parameters
    ----------
    family : {"normal", "binomial", "poisson", "gamma", "inverse_gaussian"}
    link : {"auto", "identity", "logit", "probit", "cloglog", "log", "inverse"}
        "auto" is the identity for the normal family, logit for the binomial, and else log.
    alpha : float or "auto"
        α. 0 is maximum likelihood. "auto" maximises the Bayesian evidence, and suits many features.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_outputs, n_features)
    intercept_ : float or ndarray of shape (n_outputs,)
    link_ : str
    alpha_, deviance_, n_iter_ : numbers, or one for each output

    Examples
    --------
    >>> GLMReadout("poisson").fit([[0], [1], [2]], [1, 2, 4]).predict([[3]]).round(6)
    array([8.])
    """

    def __init__(
        self, family: str = "normal", link: str = "auto", alpha: float | str = 0.0
    ) -> None:
        self.family = family
        self.link = link
        self.alpha = alpha

    def fit_blocks(self, source: Source) -> Self:
        check_choice("family", self.family, FAMILIES)
        check_choice("link", self.link, ("auto", *LINKS))
        check_number("alpha", self.alpha, 0, also=["auto"])
        family, source = FAMILIES[self.family], source.cached()
        link = family.default_link if self.link == "auto" else self.link
        targets, weights = source.targets_and_weights()
        targets = targets.reshape(len(targets), -1)
        if (outside := np.argwhere(~family.allows(targets) & (weights > 0)[:, None])).size:
            raise ValueError(
                f"The {self.family} family needs targets that are {family.support}, but fitted row "
                f"{outside[0, 0]} has {targets[tuple(outside[0])]:g}: choose another family."
            )
        likelihood = Exponential(self.family, link)
        alpha = None if isinstance(self.alpha, str) else float(self.alpha)
        fits = [newton.solve(source.relabelled(y, weights), likelihood, alpha) for y in targets.T]
        slopes, intercepts, *figures = zip(*fits, strict=True)
        self._keep(np.hstack(slopes), np.concatenate(intercepts), source.output_shape)
        self.link_ = link
        self.alpha_, self.deviance_, self.n_iter_ = (
            np.array(values) if source.output_shape else values[0] for values in figures
        )
        return self

    def predict(self, X: Data) -> Floats:
        """Predict each row's mean."""
        predictors = super().predict(X)
        return LINKS[self.link_].mean(predictors)

    @property
    def is_linear(self) -> bool:
        return self.link_ == "identity"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "normal"
        return tags
