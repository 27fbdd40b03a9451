"""What every other package shares: array types, blocks, checks, records and threads."""
