"""Generalised linear models as readouts."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.utils import Tags

from orthoecho.core.blocks import Source
from orthoecho.core.checks import check_choice, check_number
from orthoecho.core.links import LINKS
from orthoecho.readout.base import LinearReadout
from orthoecho.solvers import newton
from orthoecho.solvers.likelihoods import FAMILIES, Exponential
from orthoecho.stages import Link, Stages
from orthoecho.store.findings.readouts import GLMFindings


class GLMReadout(LinearReadout[GLMFindings]):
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
    validation_error_ : None
        The fit holds no rows out. Cross-validate instead.

    References
    ----------
    Nelder and Wedderburn (1972), "Generalized linear models", Journal of the Royal Statistical
    Society A.

    MacKay (1992), "The evidence framework applied to classification networks", Neural Computation
    4, 720.

    Examples
    --------
    >>> GLMReadout("poisson").fit([[0], [1], [2]], [1, 2, 4]).predict([[3]]).round(6)
    array([8.])
    """

    schema = GLMFindings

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
        self._keep_figures(link, *map(np.array, figures))
        return self

    def _numeric_stages(self) -> Stages:
        affine = self._affine()
        return (
            (affine,) if self.link_ == "identity" else (affine, Link(self.link_, affine.n_outputs))
        )

    def _findings(self) -> GLMFindings:
        alpha, deviance = (np.array(v, np.float64, ndmin=1) for v in (self.alpha_, self.deviance_))
        n_iter = np.atleast_1d(self.n_iter_)
        return GLMFindings(self._spread, self.coef_.ndim == 1, alpha, deviance, n_iter)

    def _adopt(self, stages: Stages, findings: GLMFindings, parts: Sequence[object]) -> None:
        super()._adopt(stages, findings, parts)
        link = stages[-1].link if isinstance(stages[-1], Link) else "identity"
        self._keep_figures(link, findings.alpha, findings.deviance, findings.n_iter)

    def _keep_figures(self, link: str, *figures: np.ndarray) -> None:
        self.link_ = link
        self.alpha_, self.deviance_, self.n_iter_ = (
            values.item() if self.coef_.ndim == 1 else values for values in figures
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "normal"
        return tags
