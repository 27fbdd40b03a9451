"""The compiled loops behind the stages."""
