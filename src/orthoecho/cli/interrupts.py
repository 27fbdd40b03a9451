"""Make Ctrl-C end a command cleanly, wherever it strikes.

A library may turn the interruption into another error, swallow it in a destructor, or leave
half-built objects that complain as they go.
"""

import _thread
import signal
import sys
import threading
from typing import Any

has_come = threading.Event()


def watch() -> None:
    """Note each interruption in ``has_come``, unless this process is to ignore them."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)


def _interrupt(number: int, frame: Any) -> None:
    has_come.set()
    sys.unraisablehook = _repeat_if_swallowed
    raise KeyboardInterrupt


def _repeat_if_swallowed(unraisable: Any) -> None:
    if unraisable.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, _thread.interrupt_main).start()
