"""The command line as a process of its own."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import orthoecho as oe

ROOT = Path(__file__).parents[2]
PROGRAM = "import sys, orthoecho.cli as cli; status = cli.main(); {}"


def command(*arguments, then="sys.exit(status)"):
    return [sys.executable, "-c", PROGRAM.format(then), *arguments]


@pytest.fixture
def table(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(rng.random((300, 2)), columns=["a", "b"]).eval("y = a * b")
    frame.to_csv("t.csv", index=False)
    return frame


def test_help_imports_nothing_heavy():
    output = subprocess.check_output(command("--help", then="sys.exit('numpy' in sys.modules)"))
    assert b"forecast" in output


def test_a_pipe_works(table):
    text = Path("t.csv").read_text().encode("utf-16")
    subprocess.run(command("fit", "-", "--target", "y", "-o", "m"), input=text, check=True)
    output = subprocess.check_output(command("predict", "m", "-"), input=text)
    np.testing.assert_allclose([*map(float, output.split()[1:])], table.y, atol=1e-9)


@pytest.mark.parametrize(
    "arguments",
    [
        "fit t.csv --target y --model reservoir --tune --trials 9999 -o old",
        "fit t.csv --target y --model reservoir --folds 100 --set n_nodes=1500 -o old",
        "forecast t.csv --column y --horizon 5 --tune --trials 9999 -o old",
        "study -o .",
    ],
)
def test_ctrl_c_stops_long_work_and_spoils_no_file(table, arguments):
    Path("old").write_text("kept")
    # A process started in the background inherits SIGINT as ignored.
    begin = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    program = begin + PROGRAM.replace("status =", "print(flush=True); status =").format(
        "sys.exit(status)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, *arguments.split()], **pipes) as process:
        process.stdout.readline()
        time.sleep(3)
        process.send_signal(signal.SIGINT)
        try:
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert (process.returncode, errors.splitlines()[-1]) == (130, b"error: Interrupted.")
    assert b"Traceback" not in errors
    assert {path.name: path.read_text()[:4] for path in Path().iterdir()} == {
        "t.csv": "a,b,",
        "old": "kept",
    }


def test_the_wheel_is_whole_and_writes_nothing_into_its_install(table, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT / "src", source / "src", ignore=shutil.ignore_patterns("*.egg-info", "__pycache__")
    )
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source)
    install = [
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
        "site",
    ]
    subprocess.run([sys.executable, "-m", "pip", *install, source], check=True)
    installed = set(Path("site").rglob("*"))
    nowhere = str(tmp_path / "t.csv/cache")  # Not even root can write beneath a file.
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], nowhere)
    environment = os.environ | places | {"PYTHONPATH": "site", "PYTHONDONTWRITEBYTECODE": "1"}
    then = "assert 'site' in cli.__file__.split('/'); sys.exit(status)"
    for arguments in "fit t.csv --target y -o m", "export m -o m.c", "study greedy -o report":
        subprocess.run(command(*arguments.split(), then=then), env=environment, check=True)
    assert set(Path("site").rglob("*")) == installed


@pytest.mark.parametrize("model", ["polynomial", "reservoir", "classifier"])
def test_predict_show_and_export_need_no_scikit_learn(model, run):
    folder = ROOT / "tests/store/released/2/command"
    oe.save(oe.load(folder / f"{model}.npz"), "new")
    lines = [f"predict {{}} {folder / 'table.csv'}", "show {}", "export {} -o m.c"]
    lines = [
        line.format(path).split() for line in lines for path in ("new", folder / f"{model}.npz")
    ]
    program = f"""
import sys, orthoecho.cli as cli
assert not any(cli.main(line) for line in {lines})
assert not {{"sklearn", "scipy.stats"}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


# The signals come midway through the writing of a file, and again as it is being removed.
SIGNALLED = """
import os, pathlib, signal, sys, time
import orthoecho.cli as cli

number, unlink = signal.{name}, pathlib.Path.unlink
signal.signal(signal.SIGINT, signal.SIG_IGN)  # As in a background job.
signal.signal(number, signal.{inherited})

class Swallower:
    def __del__(self):
        signal.raise_signal(number)

def unlink_when_signalled(path, **options):
    signal.raise_signal(number)
    unlink(path, **options)

@cli.app.command
def write():
    from orthoecho.core.files import atomic_write

    pathlib.Path.unlink = unlink_when_signalled
    with atomic_write("old") as file:
        file.write(b"new")
        {action}

sys.exit(cli.main())
"""


def write_with_signal(folder, name, action="signal.raise_signal(number)", inherited="SIG_DFL"):
    """The exit status, the errors, and what the folder then holds."""
    (folder / "old").write_text("kept")
    program = SIGNALLED.format(name=name, action=action, inherited=inherited)
    done = subprocess.run([sys.executable, "-c", program, "write"], cwd=folder, capture_output=True)
    files = {path.name: path.read_text() for path in folder.iterdir()}
    return done.returncode, done.stderr.decode(), files


@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGHUP", 129)])
def test_a_signal_to_stop_leaves_no_partial_file(tmp_path, name, status):
    expected = status, f"error: Stopped by {name}.\n", {"old": "kept"}
    assert write_with_signal(tmp_path, name) == expected


def test_a_signal_that_a_destructor_swallows_comes_again(tmp_path):
    action = "Swallower(); [time.sleep(0.01) for _ in range(3000)]"
    assert write_with_signal(tmp_path, "SIGTERM", action)[::2] == (143, {"old": "kept"})


def test_a_hang_up_needs_no_terminal_to_report_to(tmp_path):
    action = "ends = os.openpty(); os.dup2(ends[1], 2); os.close(ends[0]); os.kill(os.getpid(), 1)"
    assert write_with_signal(tmp_path, "SIGHUP", action) == (129, "", {"old": "kept"})


def test_nohup_is_respected(tmp_path):
    assert write_with_signal(tmp_path, "SIGHUP", inherited="SIG_IGN") == (0, "", {"old": "new"})


def test_a_user_s_program_keeps_its_own_signal_handlers(run):
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    before = [*map(signal.getsignal, numbers)]
    run("sweep", "--task", "narma10", "--reservoir", "classic", "--grid", "beta=0.5")
    assert [*map(signal.getsignal, numbers)] == before


def test_an_interruption_that_is_swallowed_comes_again():
    program = """
import contextlib, signal, time
from orthoecho.cli import interrupts
signal.signal(signal.SIGINT, signal.default_int_handler)
interrupts._PATIENCE_SECONDS = 0.2
interrupts.watch()
with contextlib.suppress(KeyboardInterrupt):
    signal.raise_signal(signal.SIGINT)
try:
    for _ in range(3000):
        time.sleep(0.01)
except KeyboardInterrupt:
    print(interrupts.ending()[1])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "130\n"
