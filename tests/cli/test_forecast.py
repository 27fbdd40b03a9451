import json

import numpy as np


def test_santafe(run, public):
    path = public("santafe/santafe_laser.txt")
    result = json.loads(run("forecast", path, "--horizon", 100, "--json").out)
    errors = result["one_step_nmse"]
    assert errors["model"] < 0.01 < errors["linear"] < errors["naive"]
    assert len(result["forecast"]) == 100
    assert np.ptp(result["forecast"]) > 20
