"""From a user's table to a validated model and its predictions: the work behind the commands."""
