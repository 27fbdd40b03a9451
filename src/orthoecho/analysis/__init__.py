"""What a reservoir can compute, and how it behaves."""
