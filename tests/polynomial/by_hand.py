"""Polynomial regressors whose stages are given, and not fitted."""

from dataclasses import replace

import numpy as np

import orthoecho as oe
from orthoecho.polynomial.families import classical
from orthoecho.polynomial.reading.factors import with_stated
from orthoecho.polynomial.terms import distinct
from orthoecho.stages import Polynomial, Transform
from orthoecho.stages.curved import CurvedPolynomial
from orthoecho.stages.transform import IDENTITY, Curve

LOG = Curve("log", 0.0, 1.0, 1e-3)
CURVES = (LOG, IDENTITY, Curve("arcsinh", 3.0, -2.0), Curve("reciprocal", -1.0, 2.0, 0.25))


def holding(curved, X, **parameters):
    """A regressor with these stages, and with the findings of these rows."""
    values = curved.polynomial.compile().apply(curved.inputs(np.asarray(X, dtype=float)))
    model = oe.PolynomialRegressor(degree=0, n_terms="all", **parameters)
    model.fit(X, values[:, 0] if values.shape[1] == 1 else values)
    sensitivity = np.eye(len(curved.polynomial.terms))
    findings = replace(model.saved().findings, sensitivity=sensitivity)
    model._adopt(
        curved.stages, with_stated(findings, model.distributions, model.encoding, curved), ()
    )
    return model


def random_polynomial(rng, U, n_terms, degree, n_outputs=1, order=3):
    """Legendre terms of a few inputs each, held outside the range of U."""
    terms = np.zeros((3 * n_terms, U.shape[1]), np.int16)
    for term in terms[1:]:
        columns = rng.choice(len(term), min(rng.integers(1, order + 1), len(term)), replace=False)
        term[columns] = rng.integers(1, max(degree // len(columns), 1) + 1, len(columns))
    terms, limits = distinct(terms)[:n_terms], np.c_[U.min(axis=0), U.max(axis=0)]
    weights = rng.normal(size=(len(terms), n_outputs)) / (1 + terms.sum(axis=1, keepdims=True))
    recurrences = tuple(classical("legendre", *pair, degree) for pair in limits)
    return Polynomial(recurrences, terms, limits, weights / np.linalg.norm(weights, axis=0) / 2)


def curved_model(rng, n_terms=25, degree=4, after=(LOG, IDENTITY, CURVES[2]), limits=(-1.0, 1.5)):
    """A model with every curve, free terms and limits, and its rows."""
    X, before = rng.uniform(0.5, 4, (300, 4)), Transform(CURVES)
    polynomial = random_polynomial(rng, before.apply(X), n_terms, degree, len(after))
    polynomial = replace(
        polynomial,
        is_free=(polynomial.terms <= [1, 2, 0, 1]).all(axis=1),
        output_limits=limits and np.tile(limits, (len(after), 1)),
    )
    return holding(CurvedPolynomial(before, polynomial, Transform.of(after, is_inverse=True)), X), X
