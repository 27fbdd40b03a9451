"""Convert the inputs of a model that takes one recording or several."""

from orthoecho.core.arrays import Data, Floats, is_frame
from orthoecho.core.recordings import as_table
from orthoecho.estimator.base import Estimator


def learn_recordings(estimator: Estimator, recordings: Data) -> list[Floats]:
    """``learn_inputs`` for several recordings, which must have the same columns."""
    tables = [*map(as_table, recordings)]
    if all(map(is_frame, recordings)):
        from orthoecho.estimator.encoding import plan_for_frames

        estimator.use_encoding(plan_for_frames(tables, in_time_order=True))
    else:
        estimator.learn_inputs(tables[0], in_time_order=True, name="Recording 0 of X")
    return recording_inputs(estimator, tables)


def recording_inputs(estimator: Estimator, recordings: Data) -> list[Floats]:
    """``inputs`` for each of several recordings."""
    return [
        estimator.inputs(as_table(rows), name=f"Recording {index} of X")
        for index, rows in enumerate(recordings)
    ]
