"""Orthogonal polynomials: families and term sets, and how a polynomial is fitted and read."""
