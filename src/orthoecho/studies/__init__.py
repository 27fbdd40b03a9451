"""The classic experiments, each written as a user would write it, and their report."""
