import os
import subprocess
import sys

PROGRAM = """
import orthoecho as oe
from numba.core import event
with event.install_recorder("numba:compile") as record:
    X, y = oe.narma10(200, 0)
    oe.ReservoirRegressor(oe.DelayReservoir(20)).fit(X, y).stream().step(0.1)
print(len(record.buffer))
"""


def test_a_second_process_compiles_nothing(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        int(subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment))
        for _ in range(2)
    )
    assert first > 0
    assert second == 0
