"""Data: generated benchmark series, public data sets, and users' tables."""
