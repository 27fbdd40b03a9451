"""Timing and printing."""

import subprocess
import sys
import time

SIZES = 1000, 100_000, 1_000_000
_BUDGET_SECONDS = 1.5
# A peer that takes longer is not given ten times the rows.
_MOST_PEER_SECONDS = 10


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


def growth_table(title, contenders, cost):
    """Print ``cost(work, n_rows)`` at each size, for each name's (work, peer, peer's work)."""
    heading(title, "", *(f"{n_rows:,} rows" for n_rows in SIZES))
    for name, (work, peer, their_work) in contenders.items():
        ours, theirs, seconds = [], [], 0
        for n_rows in SIZES:
            own_seconds, megabytes = cost(work, n_rows)
            ours.append(f"{duration(own_seconds)}, {megabytes:.0f} MB")
            if peer and seconds < _MOST_PEER_SECONDS:
                seconds, megabytes = cost(their_work, n_rows)
                theirs.append(
                    f"{duration(seconds)}, {megabytes:.0f} MB: {ratio(seconds, own_seconds)}"
                )
        row(name, *ours)
        if peer:
            row(f"… {peer}", *theirs, *["not run"] * (len(SIZES) - len(theirs)))


def in_new_process(program, **options):
    """Run a program, and return the numbers that it prints."""
    output = subprocess.check_output([sys.executable, "-c", program], text=True, **options)
    return [float(word) for word in output.split()]


def time_and_memory(setup, work, most_runs=1):
    """Seconds, and megabytes above what the set-up holds, in a process of its own. Linux only."""
    return in_new_process(f"""
import time, numpy as np, orthoecho as oe
def megabytes(field):
    return int(open("/proc/self/status").read().split(field)[1].split()[0]) / 1024
{setup}
open("/proc/self/clear_refs", "w").write("5")
before, times = megabytes("VmRSS:"), []
while len(times) < {most_runs} and sum(times) < {_BUDGET_SECONDS}:
    started = time.perf_counter()
    {work}
    times.append(time.perf_counter() - started)
print(min(times), megabytes("VmHWM:") - before)
""")
