"""The link functions of generalised linear models."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from orthoecho.core.arrays import Floats


class LinkFunction(NamedTuple):
    """The link, its inverse, and the inverse's derivative."""

    forward: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]


LINKS = {
    "identity": LinkFunction(lambda mu: mu, lambda eta: eta, np.ones_like),
    "logit": LinkFunction(special.logit, special.expit, lambda eta: 0.25 / np.cosh(eta / 2) ** 2),
    "probit": LinkFunction(
        special.ndtri, special.ndtr, lambda eta: np.exp(-eta * eta / 2) / np.sqrt(2 * np.pi)
    ),
    "cloglog": LinkFunction(
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: -np.expm1(-np.exp(eta.clip(max=700))),
        lambda eta: np.exp(eta - np.exp(eta)),
    ),
    "log": LinkFunction(np.log, np.exp, np.exp),
    "inverse": LinkFunction(np.reciprocal, np.reciprocal, lambda eta: -1 / eta**2),
}
