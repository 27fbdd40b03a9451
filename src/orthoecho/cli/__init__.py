"""The command line: one module a command, each importing what is heavy only when it runs."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Sequence
from typing import TextIO

from cyclopts import App, CycloptsError, Parameter

from orthoecho import __version__
from orthoecho.cli import (
    capacity,
    data,
    demo,
    ecg,
    export,
    fit,
    forecast,
    identify,
    interrupts,
    predict,
    show,
    study,
    sweep,
)
from orthoecho.cli.flags import worded_error

app = App(
    name="orthoecho",
    help="Small, accurate models of tables and signals, fitted without backpropagation.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
_COMMANDS: list[Callable[..., None]] = [
    demo.demo,
    fit.fit,
    predict.predict,
    forecast.forecast,
    identify.identify,
    show.show,
    export.export,
    sweep.sweep,
    capacity.capacity,
    study.study,
]
for _order, _command in enumerate(_COMMANDS):
    app.command(_command, sort_key=_order)
app.command(ecg.app)
app.command(data.app)

_USAGE_ERROR = 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. What the user can mend is one sentence on standard error."""
    try:
        _run(arguments)
    except CycloptsError as error:
        return _fail(f"{error} See `orthoecho --help`.", _USAGE_ERROR)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        _discard(sys.stdout)
    except OSError as error:
        is_plain = error.filename is not None and error.strerror
        return _fail(f"{error.filename}: {error.strerror}." if is_plain else str(error))
    except (ValueError, ImportError) as error:
        return _fail(worded_error(error))
    except MemoryError:
        return _fail("There is not enough memory: use fewer rows, nodes or terms.")
    except KeyboardInterrupt:
        return _fail(*interrupts.ending())
    return 0


def _run(arguments: Sequence[str] | None) -> None:
    try:
        if arguments is None:  # This process is the program's own.
            interrupts.watch()
            # Imports make a million objects and no garbage, so collecting during them, or at
            # exit, is waste.
            gc.set_threshold(300_000)
            atexit.register(gc.freeze)
        app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    finally:
        if interrupts.received:
            raise KeyboardInterrupt


def _fail(message: str, status: int = 1) -> int:
    try:
        print("error:", " ".join(message.split()), file=sys.stderr)
    except OSError:  # The terminal has hung up.
        _discard(sys.stdout, sys.stderr)
    return status


def _discard(*streams: TextIO) -> None:
    """Let what is still buffered go nowhere, or else Python fails on it at exit."""
    for stream in streams:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
