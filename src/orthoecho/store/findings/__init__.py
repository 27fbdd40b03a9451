"""What each estimator's fit found, beyond its stages. Only these estimators can be in a file."""

from orthoecho.store.findings import expansions, forecasters, models, readouts

__all__ = ["expansions", "forecasters", "models", "readouts"]
