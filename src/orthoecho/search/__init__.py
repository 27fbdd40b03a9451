"""Searching over settings: tuning and sweeps."""
