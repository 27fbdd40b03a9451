"""What a study gives."""

from typing import Any, NamedTuple

from matplotlib.figure import Figure


class Findings(NamedTuple):
    """A figure, a table as a list of rows, and the settings behind them."""

    figure: Figure
    table: list[dict[str, Any]]
    settings: str
