"""Run every benchmark, or those named, and print Markdown tables."""

import importlib
import os
import platform
import sys
from pathlib import Path

SUITES = [
    "reservoir",
    "polynomial",
    "tables",
    "masks",
    "classification",
    "timeseries",
    "forecasts",
    "competitions",
    "sweeps",
    "scaling",
    "commands",
]


def processor():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor()


print(f"{processor()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for name in sys.argv[1:] or SUITES:
    suite, _, part = name.partition(":")
    module = importlib.import_module(f"benchmarks.{suite}")
    for measure in module.MEASURES:
        if part in measure.__name__:
            try:
                measure()
            except FileNotFoundError as error:
                print(f"\n{measure.__name__} was skipped: {error}")
