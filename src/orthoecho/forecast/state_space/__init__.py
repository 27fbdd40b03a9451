"""Polynomial state-space models, begun from a subspace estimate and fitted to their free run."""
