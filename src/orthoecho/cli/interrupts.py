"""Make Ctrl-C, SIGTERM and SIGHUP end a command cleanly, wherever they strike.

Each becomes a KeyboardInterrupt. A library may turn that into another error, swallow it in a
destructor, or leave half-built objects that complain as they go.
"""

import _thread
import math
import signal
import sys
import threading
import time
from typing import Any

# Windows has no SIGHUP.
_WATCHED = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
# `timeout` and a closing terminal both signal twice, and the echo must not cut the cleaning short.
_ECHO_SECONDS = 2.0
# A command that still runs after this long has caught the interruption as some other error.
_PATIENCE_SECONDS = 15.0

received: list[signal.Signals] = []
_deaf_until, _is_ending = -math.inf, False


def watch() -> None:
    """Note each signal in ``received``, but for those that this process ignores or handles."""
    for number in _WATCHED:
        if signal.getsignal(number) in (signal.default_int_handler, signal.SIG_DFL):
            signal.signal(number, _interrupt)


def ending() -> tuple[str, int]:
    """What to say of an interruption, and the exit status that shells give for its signal."""
    global _is_ending
    _is_ending = True
    first = received[0] if received else signal.SIGINT
    return "Interrupted." if first == signal.SIGINT else f"Stopped by {first.name}.", 128 + first


def _interrupt(number: int, frame: Any) -> None:
    global _deaf_until
    if number != signal.SIGINT and time.monotonic() < _deaf_until:
        return
    _deaf_until = time.monotonic() + _ECHO_SECONDS
    received.append(signal.Signals(number))
    sys.unraisablehook = _repeat_if_swallowed
    reminder = threading.Timer(_PATIENCE_SECONDS, _repeat_if_ignored)
    reminder.daemon = True
    reminder.start()
    raise KeyboardInterrupt


def _repeat_if_ignored() -> None:
    if received and not _is_ending:
        _thread.interrupt_main(received[0])


def _repeat_if_swallowed(unraisable: Any) -> None:
    global _deaf_until
    if unraisable.exc_type is KeyboardInterrupt:
        _deaf_until = -math.inf
        threading.Timer(0.05, _thread.interrupt_main, received[:1]).start()
