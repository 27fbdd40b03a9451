"""Start a command sooner. This changes the whole process, so only the program itself does it."""

import atexit
import gc
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any

_STATS = "scipy.stats"
_NEED_NO_MODEL = {"--help", "-h", "--version"}


class _DeferredStats(ModuleType):
    """Stands for ``scipy.stats``, which it imports once something is asked of it."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self.withdraw()
        return getattr(import_module(_STATS), name)

    def rankdata(self, *arguments: Any, **options: Any) -> Any:
        """scikit-learn imports this one by name."""
        return self.__getattr__("rankdata")(*arguments, **options)

    def withdraw(self) -> None:
        """Let later imports find the real module."""
        if sys.modules.get(_STATS) is self:
            del sys.modules[_STATS]


def hasten(arguments: Sequence[str]) -> None:
    """Halve the time before a command's work begins."""
    # Imports make a million objects and no garbage, so collecting during them or at exit is waste.
    gc.set_threshold(300_000)
    atexit.register(gc.freeze)
    if not arguments or _NEED_NO_MODEL.intersection(arguments):
        return
    # scikit-learn imports scipy.stats, which takes half a second, and our commands never call.
    sys.modules.setdefault(_STATS, stand_in := _DeferredStats(_STATS))
    with suppress(ImportError):  # It is then imported in the usual way.
        import_module("sklearn.model_selection" if arguments[0] in ("fit", "sweep") else "sklearn")
    stand_in.withdraw()
