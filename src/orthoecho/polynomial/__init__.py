"""Orthogonal polynomials: families, term sets, evaluation, formulas and Sobol indices."""
