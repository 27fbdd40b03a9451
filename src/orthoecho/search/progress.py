"""The progress bar of a search."""

import sys

from rich.console import Console
from rich.progress import Progress


def progress_bar(is_wanted: bool) -> Progress:
    """A bar on standard error, shown only on a terminal and gone when the work is."""
    is_shown = is_wanted and sys.stderr.isatty()
    return Progress(console=Console(stderr=True), transient=True, disable=not is_shown)
