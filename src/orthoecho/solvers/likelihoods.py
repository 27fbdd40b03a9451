"""Families and links: what the Newton solver needs to know of each row."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special
from scipy.linalg import helmert

from orthoecho.core.arrays import Floats
from orthoecho.core.links import LINKS

# Probabilities stay this far from 0 and 1, so that separable classes give finite numbers.
_EDGE = 1e-15


class Terms(NamedTuple):
    """Rows' deviance, and the slope and curvature of half of it in the linear predictors."""

    deviance: Floats  # (n_rows,)
    slopes: Floats  # (n_predictors, n_rows)
    curvatures: Floats  # (n_contrasts, n_rows): the curvature is Σ these · contrast · contrastᵀ.


class Likelihood(Protocol):
    """A model of the targets, given linear predictors."""

    has_dispersion: bool
    contrasts: Floats  # (n_contrasts, n_predictors)
    # If so, the contrasts are orthonormal scores, and only each score's own curvature is given.
    is_blockwise: bool
    # The Newton decrement, over the deviance, at which to stop. Fisher scoring needs a lower one.
    tolerance: float

    def start(self, targets: Floats, weights: Floats) -> Floats:
        """The intercepts that fit best alone."""

    def terms(self, predictors: Floats, targets: Floats) -> Terms:
        """Evaluate rows, whose predictors have shape (n_predictors, n_rows)."""


class Family(NamedTuple):
    """A distribution of the target about its mean."""

    canonical_link: str | None
    default_link: str
    variance: Callable[[Floats], Floats]
    deviance: Callable[[Floats, Floats], Floats]
    allows: Callable[[Floats], np.ndarray]
    support: str


FAMILIES = {
    "normal": Family(
        "identity", "identity", np.ones_like, lambda y, mu: (y - mu) ** 2, np.isfinite, "finite"
    ),
    "binomial": Family(
        "logit",
        "logit",
        lambda mu: mu * (1 - mu),
        lambda y, mu: 2 * (special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu)),
        lambda y: (y >= 0) & (y <= 1),
        "from 0 to 1",
    ),
    "poisson": Family(
        "log",
        "log",
        lambda mu: mu,
        lambda y, mu: 2 * (y * np.log(np.where(y > 0, y / mu, 1.0)) + mu - y),
        lambda y: y >= 0,
        "0 or more",
    ),
    "gamma": Family(
        "inverse",
        "log",
        np.square,
        lambda y, mu: 2 * (y / mu - 1 - np.log(y / mu)),
        lambda y: y > 0,
        "above 0",
    ),
    "inverse_gaussian": Family(
        None,
        "log",
        lambda mu: mu**3,
        lambda y, mu: (y - mu) ** 2 / (y * mu**2),
        lambda y: y > 0,
        "above 0",
    ),
}


class Exponential:
    """One family with one link, fitted by Fisher scoring."""

    contrasts, is_blockwise = np.ones((1, 1)), False

    def __init__(self, family: str, link: str) -> None:
        self.family, self.link = FAMILIES[family], LINKS[link]
        self.has_dispersion = family not in ("binomial", "poisson")
        self.tolerance = 1e-8 if link == self.family.canonical_link else 1e-17
        self._is_probability = link in ("logit", "probit", "cloglog")

    def start(self, targets: Floats, weights: Floats) -> Floats:
        mean = np.average(targets, weights=weights, keepdims=True)
        if not self.has_dispersion:
            mean = mean.clip(_EDGE, 1 - _EDGE if self._is_probability else None)
        with np.errstate(all="ignore"):
            return self.link.forward(mean)

    def terms(self, predictors: Floats, targets: Floats) -> Terms:
        eta = predictors[0]
        mu, slope = self.link.mean(eta), self.link.slope(eta)
        if self._is_probability:
            # Beyond the edge, carry on as at the edge, so that a wrong row still pulls back.
            is_beyond = (mu < _EDGE) | (mu > 1 - _EDGE)
            mu[is_beyond] = mu[is_beyond].clip(_EDGE, 1 - _EDGE)
            slope[is_beyond] = self.link.slope(self.link.forward(mu[is_beyond]))
        variance = self.family.variance(mu)
        deviance = np.where(variance > 0, self.family.deviance(targets, mu), np.inf)
        ratio = slope / variance
        return Terms(deviance, (ratio * (mu - targets))[None], (ratio * slope)[None])


class Multinomial:
    """Softmax over the classes' scores, ``basis`` · predictors. Targets are class numbers.

    Adding to every score changes nothing, so there is one predictor fewer than classes: with two,
    the log odds; with more, orthonormal contrasts, which leave a penalty on the scores as it is.
    """

    has_dispersion, tolerance = False, 1e-8

    def __init__(self, n_classes: int, *, is_blockwise: bool = False) -> None:
        self.basis = np.array([[0.0], [1.0]]) if n_classes == 2 else helmert(n_classes).T
        # diag(p) − ppᵀ is the sum over pairs of pₐ p_b (eₐ − e_b)(eₐ − e_b)ᵀ.
        self._firsts, self._seconds = np.triu_indices(n_classes, 1)
        self.is_blockwise = is_blockwise
        self.contrasts = (
            self.basis if is_blockwise else self.basis[self._firsts] - self.basis[self._seconds]
        )

    def start(self, targets: Floats, weights: Floats) -> Floats:
        counts = np.bincount(targets.astype(np.int64), weights, len(self.basis))
        logs = np.log((counts / counts.sum()).clip(_EDGE))
        return (logs - logs[0]) @ self.basis

    def terms(self, predictors: Floats, targets: Floats) -> Terms:
        is_own = targets == np.arange(len(self.basis))[:, None]
        scores = np.dot(self.basis, predictors)
        scores -= scores.max(axis=0)
        p = np.exp(scores)
        totals = p.sum(axis=0)
        p /= totals
        deviance = 2 * (np.log(totals) - np.einsum("ij,ij->j", is_own, scores))
        curvatures = p * (1 - p) if self.is_blockwise else p[self._firsts] * p[self._seconds]
        return Terms(deviance, self.basis.T @ (p - is_own), curvatures)
