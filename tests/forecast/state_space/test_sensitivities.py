import numpy as np
import pytest

from orthoecho.forecast.state_space.free_run import FreeRun
from orthoecho.forecast.state_space.sensitivities import jacobians, parameters_of, with_parameters
from orthoecho.forecast.state_space.stretches import cut
from tests.stages.test_state_space import SHAPES, example


def assert_jacobian_matches_differences(model, runs, rng):
    parameters = parameters_of(model)
    jacobian = np.concatenate([block.copy() for block in jacobians(model, runs)])

    def predictions(step):
        moved = with_parameters(model, parameters + step)
        out = np.concatenate([moved.compile().apply(rows) for rows in runs])
        return np.ravel(out / model.scale[: model.n_outputs])

    step = 1e-7 * rng.normal(size=len(parameters))
    differences = (predictions(step) - predictions(-step)) / 2
    np.testing.assert_allclose(jacobian[:, : len(step)] @ step, differences, 1e-5, 1e-12)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_jacobian_across_blocks_and_stretches(shape, rng):
    model, rows = example(rng, *shape, n_rows=601)
    assert_jacobian_matches_differences(model, [rows, rows[290:333]], rng)


def test_the_pull_is_the_gradient_of_the_penalised_loss(rng):
    model, _ = example(rng, 3, 2, 2, 2)
    problem = FreeRun(model, cut([rng.normal(size=(300, 4))], 2, 300), decay=0.5)
    parameters = parameters_of(model)
    differences = [
        (problem.at(parameters - step).loss - problem.at(parameters + step).loss) / 4e-6
        for step in 1e-6 * np.eye(len(parameters))
    ]
    np.testing.assert_allclose(problem.linearise(problem.at(parameters)).pull, differences, 0, 1e-4)
