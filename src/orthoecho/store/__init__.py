"""The model file: arrays and JSON in an ``.npz`` archive, with no pickle and no code."""

from orthoecho.store.model_file import ModelFileError, load, load_with_notes, read, save

__all__ = ["ModelFileError", "load", "load_with_notes", "read", "save"]
