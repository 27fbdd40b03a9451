"""What a study gives."""

from typing import Any, NamedTuple


class Findings(NamedTuple):
    """A figure, a table as a list of rows, and the settings behind them."""

    figure: Any
    table: list[dict[str, Any]]
    settings: str
