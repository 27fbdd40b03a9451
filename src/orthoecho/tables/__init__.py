"""Read a user's table. Nothing here knows of models or of the command line."""
