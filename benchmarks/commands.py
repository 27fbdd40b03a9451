"""Every command from start to exit, beside a script that does its work with the peers."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import SIZES, duration, growth_table, heading, in_new_process, ratio, row
from orthoecho.data.public import locate

_READ = 'import pandas as pd; X = pd.read_csv("{0}.csv"); y = X.pop("y")\n'
_RCLIB = _READ + "X, y = X.to_numpy(), y.to_numpy(); from benchmarks.echo_peers import Rclib\n"
_FIT = """
import joblib
from sklearn import linear_model, model_selection, pipeline, preprocessing
model = pipeline.make_pipeline(preprocessing.PolynomialFeatures(3), linear_model.LassoCV())
model_selection.cross_val_score(model, X, y)
joblib.dump(model.fit(X, y), "peer")
"""
_PREDICT = 'import joblib; pd.Series(joblib.load("peer").predict(X)).to_csv("out.csv", index=False)'
_FIT_RESERVOIR = """
step = len(y) // 6
for cut in range(step, 5 * step + 1, step):
    Rclib(400).fit(X[:cut], y[:cut]).predict(X[cut : cut + step])
Rclib(400).fit(X, y)
"""
_FORECAST = """
from statsforecast.models import AutoETS
for part in y[: len(y) * 4 // 5], y:
    AutoETS().forecast(part.to_numpy(), 50, level=[90])
"""
_SWEEP = """
cut = len(y) * 3 // 4
for radius in range(1, 9):
    Rclib(50, radius / 10).fit(X[:cut], y[:cut]).predict(X[cut:])
"""
_DETECT = """
import wfdb, wfdb.processing
signal = wfdb.read_record({!r}, layout="uniform").signals.values[:, 0]
wfdb.processing.xqrs_detect(signal, 360, verbose=False)
"""
_ON_TABLES = {
    "`fit`": ("fit {0}.csv --target y -o model", "scikit-learn", _READ + _FIT),
    "`predict`": ("predict model {0}.csv -o out.csv", "scikit-learn", _READ + _PREDICT),
    "`fit --model reservoir`": (
        "fit {0}.csv --target y --model reservoir",
        "rclib",
        _RCLIB + _FIT_RESERVOIR,
    ),
    "`forecast`": ("forecast {0}.csv --column y --horizon 50", "StatsForecast", _READ + _FORECAST),
    "`sweep`, 8 points": (
        "sweep {0}.csv --target y --reservoir classic --grid beta=0.1:0.9:8 --store store",
        "rclib",
        _RCLIB + _SWEEP,
    ),
    "`capacity`": ("capacity {0}.csv", None, None),
}


def _cost(folder, work, n_rows=None, **environment):
    """Seconds and peak megabytes of a command line, or of a script of several lines."""
    work = work.format(n_rows) if n_rows else work
    arguments = ["-c", work] if "\n" in work else ["-m", "orthoecho", *work.split()]
    program = f"""
import pathlib, resource, subprocess, time
times = []
while len(times) < {1 if environment else 3} and sum(times) < 6:
    pathlib.Path("store").unlink(missing_ok=True)
    started = time.perf_counter()
    subprocess.run({[sys.executable, *arguments]}, capture_output=True, check=True)
    times.append(time.perf_counter() - started)
print(min(times), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""
    environment |= {"PYTHONPATH": str(Path(__file__).parents[1])}
    return in_new_process(program, cwd=folder, env=os.environ | environment)


def _write_table(folder, n_rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-1, 1, (n_rows, 8)), columns=list("abcdefgh"))
    frame["y"] = np.sin(2 * frame.a) + frame.b * frame.c + np.roll(frame.a, 1) / 9
    frame.round(6).to_csv(Path(folder, f"{n_rows}.csv"), index=False)


def on_tables():
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in SIZES:
            _write_table(folder, n_rows)
        title = "Commands on 8 inputs, with start-up: time, and peak memory"
        growth_table(title, _ON_TABLES, partial(_cost, folder))


def others():
    mitdb = locate("mitdb")
    lines = {
        "`--help`": "--help",
        "`fit`, 1,000 rows": "fit 1000.csv --target y -o model",
        "`fit --model reservoir`, 1,000 rows": "fit 1000.csv --target y --model reservoir",
        "`forecast`, 1,000 rows": "forecast 1000.csv --column y --horizon 50",
        "`show`": "show model",
        "`export`": "export model -o model.c",
        "`demo`": "demo",
        "`capacity`, 400 simulated nodes": "capacity",
        "`ecg train`, 2 records": "ecg train --records 106 208 -o beats",
        "`ecg train`, 22 records": "ecg train --records DS1 -o beats",
        "`ecg score`, 2 records": "ecg score --records 106 208 --model beats",
        "`ecg score`, 22 records": "ecg score --records DS1 --model beats",
        "`ecg label`, with its plot": f"ecg label {mitdb / '208'} --model beats",
    }
    heading("Other commands, and first runs", "", "time", "the first run ever, which compiles")
    with tempfile.TemporaryDirectory() as folder:
        _write_table(folder, 1000)
        for name, line in lines.items():
            first = _cost(folder, line, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))[0]
            row(name, duration(seconds := _cost(folder, line)[0]), duration(first))
        theirs = _cost(folder, _DETECT.format(str(mitdb / "208")))[0]
        row("… wfdb, detection alone", f"{duration(theirs)}: {ratio(theirs, seconds)}", "")


MEASURES = [on_tables, others]
