"""Generators of the standard tasks, and downloads of public data."""
