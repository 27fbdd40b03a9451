"""Timing and printing."""

import subprocess
import sys
import time

_BUDGET_SECONDS = 1.5


def timed(work, most_runs=15):
    """The best time of several runs, and the result. Work that takes over 5 s runs once."""
    time.sleep(0.2)  # Lets the previous contender's spinning threads go to sleep.
    times = []
    while len(times) < most_runs and (sum(times[1:]) < _BUDGET_SECONDS and min(times or [0]) < 5):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def duration(seconds):
    for unit, size in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def ratio(theirs, ours):
    value = theirs / ours
    return f"{value:.1f}×" if value >= 1 else f"{value:.2f}× (a loss)"


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    texts = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("| " + " | ".join(texts) + " |", flush=True)


def in_new_process(program, **options):
    """Run a program, and return the numbers that it prints."""
    output = subprocess.check_output([sys.executable, "-c", program], text=True, **options)
    return [float(word) for word in output.split()]


def time_and_memory(setup, work):
    """Seconds, and megabytes above what the set-up holds, in a process of its own. Linux only."""
    return in_new_process(f"""
import time, numpy as np, orthoecho as oe
def megabytes(field):
    return int(open("/proc/self/status").read().split(field)[1].split()[0]) / 1024
{setup}
open("/proc/self/clear_refs", "w").write("5")
before, started = megabytes("VmRSS:"), time.perf_counter()
{work}
print(time.perf_counter() - started, megabytes("VmHWM:") - before)
""")
