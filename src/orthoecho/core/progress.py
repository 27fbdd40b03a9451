"""The progress of a search, shown on standard error only where that is a terminal."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

type Tell = Callable[[str], None]

_PATIENCE_SECONDS = 1.0
# A terminal has room for one display, so work within other work reports to that one.
_listener: ContextVar[Tell | None] = ContextVar("listener", default=None)


def silence(text: str) -> None:
    """Tell nobody."""


@contextmanager
def progress_bar(is_wanted: bool) -> Iterator[Progress]:
    """A bar, which is gone when the work is."""
    from rich.console import Console
    from rich.progress import Progress

    is_shown = is_wanted and sys.stderr.isatty()
    bar = Progress(console=Console(stderr=True), transient=True, disable=not is_shown)
    with bar, _listener.set(silence):
        yield bar


@contextmanager
def working(text: str) -> Iterator[Tell]:
    """A spinner and the time taken. Yields a function that changes its text."""
    if not sys.stderr.isatty():
        yield silence
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(text, total=None)
        with _listener.set(tell := lambda text: progress.update(task, description=text)):
            yield tell


@contextmanager
def working_if_slow() -> Iterator[Tell]:
    """``working``, from the first text that comes after a second; or else the one under way."""
    began = time.perf_counter()
    with ExitStack() as displays:

        def tell(text: str) -> None:
            if listener := _listener.get():
                listener(text)
            elif time.perf_counter() - began > _PATIENCE_SECONDS and sys.stderr.isatty():
                displays.enter_context(working(text))

        yield tell
