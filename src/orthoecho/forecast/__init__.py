"""The forecaster: its candidates, their backtests, and time axes."""
