"""What every estimator shares: its inputs, its parts and its place in a model file."""
