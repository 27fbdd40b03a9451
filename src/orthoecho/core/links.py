"""The link functions of generalised linear models."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy  # Its submodules load on first use, which most predictions never come to.

from orthoecho.core.arrays import Floats


class LinkFunction(NamedTuple):
    """The link, its inverse, and the inverse's derivative."""

    forward: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]


LINKS = {
    "identity": LinkFunction(lambda mu: mu, lambda eta: eta, np.ones_like),
    "logit": LinkFunction(
        lambda mu: scipy.special.logit(mu),
        lambda eta: scipy.special.expit(eta),
        lambda eta: 0.25 / np.cosh(eta / 2) ** 2,
    ),
    "probit": LinkFunction(
        lambda mu: scipy.special.ndtri(mu),
        lambda eta: scipy.special.ndtr(eta),
        lambda eta: np.exp(-eta * eta / 2) / np.sqrt(2 * np.pi),
    ),
    "cloglog": LinkFunction(
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: -np.expm1(-np.exp(eta.clip(max=700))),
        lambda eta: np.exp(eta - np.exp(eta)),
    ),
    "log": LinkFunction(np.log, np.exp, np.exp),
    "inverse": LinkFunction(np.reciprocal, np.reciprocal, lambda eta: -1 / eta**2),
}
