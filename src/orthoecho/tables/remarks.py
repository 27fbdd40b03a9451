"""What the reader has to tell: each error and note names the option that would settle it.

An option is a name such as ``"decimal"``. How a user gives it is the caller's to say.
"""

from typing import Self


class TableError(ValueError):
    """A table that cannot be read or used as it is.

    Attributes
    ----------
    cause : str
    cure : str or None
        What to change in the table.
    option : str or None
        What would settle it without changing the table.
    value : str
        What that option would be given, if that is known.
    """

    def __init__(
        self, cause: str, cure: str | None = None, option: str | None = None, value: str = ""
    ) -> None:
        super().__init__(cause, cure, option, value)
        self.cause, self.cure, self.option, self.value = cause, cure, option, value

    def __str__(self) -> str:
        return f"{self.cause}: {self.cure}." if self.cure else f"{self.cause}."


class CellError(TableError):
    """A cell that is not what its column holds."""


class Guess(str):
    """A note on a choice that an option, perhaps with this value, would make otherwise."""

    option: str
    value: str

    def __new__(cls, text: str, option: str, value: str = "") -> Self:
        guess = super().__new__(cls, text)
        guess.option, guess.value = option, value
        return guess
