"""Run a sweep's batches on a Dask cluster, whose workers may die, be absent, or differ."""

import logging
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import islice
from typing import Any

from orthoecho.core.sources import source_digest
from orthoecho.search.batches import Batch, Job, run_batch
from orthoecho.search.results import Outcome, libraries

# Takes a batch, its outcomes, and whether the store should keep them.
type Finish = Callable[[Batch, Sequence[Outcome], bool], None]
# A worker's address; then, if it has this orthoecho, its libraries and the outcomes.
type _Reply = tuple[str, tuple[list[str], list[Outcome]] | None]

_BATCHES_A_THREAD = 3
_SECONDS_BETWEEN_COUNTS = 1.0
_DIED = "Each worker died that ran this point: see their logs, for it may need more memory."

# Unless the program has set up logging, warnings go to standard error.
_log = logging.getLogger(__name__)


def run_on_cluster(job: Job, batches: Iterator[Batch], finish: Finish, address: str) -> None:
    """Hand each point's outcome to ``finish``, in any order."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("A cluster needs Dask: run `pip install 'dask[distributed]'`.") from error
    try:
        client = Client(address, set_as_default=False, timeout=10)
    except OSError as error:
        raise OSError(f"No Dask scheduler answers at {address}: check the address.") from error
    with client:
        try:
            _Cluster(client, address, job, finish).run(batches)
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            _close_quietly(client)
            raise OSError(
                f"The Dask scheduler at {address} has gone, or has cancelled the work: "
                "see that it runs, and sweep again."
            ) from error


def _close_quietly(client: Any) -> None:
    """A client that is closed as it tries to reconnect logs tracebacks, which tell nothing."""
    logger, silence = logging.getLogger("distributed.client"), lambda record: False
    logger.addFilter(silence)
    try:
        client.close()
    finally:
        logger.removeFilter(silence)


class _Cluster:
    """One sweep's use of a client."""

    def __init__(self, client: Any, address: str, job: Job, finish: Finish) -> None:
        self._client, self._address, self._finish = client, address, finish
        # A task, unlike scattered data, is made again if the worker that holds it dies.
        self._job = client.submit(bytes, _packed(job), pure=False)
        self._work, self._n_threads = _checked_work(), sum(client.nthreads().values())
        self._told_of: set[str] = set()

    def run(self, batches: Iterator[Batch]) -> None:
        is_over = threading.Event()
        threading.Thread(target=self._count_threads, args=[is_over], daemon=True).start()
        try:
            # Dask blames a death on all that the worker had been given. Only a point that runs
            # with nothing else on the cluster can be told from its neighbours.
            for suspect in self._run_together(batches):
                for point in suspect.singly():
                    if self._run_together(iter([point])):
                        self._finish(point, [(None, _DIED)], False)
        finally:
            is_over.set()

    def _run_together(self, batches: Iterator[Batch]) -> list[Batch]:
        """Finish the batches, but for those whose workers kept dying, which are returned."""
        from distributed import KilledWorker, as_completed

        running, suspects = as_completed(loop=self._client.loop), []
        sent: dict[str, Batch] = {}

        def top_up() -> None:
            room = _BATCHES_A_THREAD * max(2, self._n_threads) - len(sent)
            for batch in islice(batches, max(room, 0)):
                future = self._client.submit(self._work, self._job, _packed(batch), pure=False)
                sent[future.key] = batch
                running.add(future)

        top_up()
        for future in running:
            batch = sent.pop(future.key)
            try:
                self._accept(batch, future.result())
            except KilledWorker as error:
                if error.task == self._job.key:
                    raise OSError(
                        "The workers die as they receive the data: see their logs, "
                        "for they may need more memory."
                    ) from error
                suspects.append(batch)
            top_up()
        return suspects

    def _accept(self, batch: Batch, reply: _Reply) -> None:
        worker, answer = reply
        if answer is None:
            raise ValueError(
                f"The worker at {worker} has another orthoecho, or none: "
                "install the same version as here, and start the worker again."
            )
        theirs, outcomes = answer
        others = ", ".join(library for library in theirs if library not in libraries())
        if others and others not in self._told_of:
            self._told_of.add(others)
            _log.warning(
                f"Scores from workers with {others}, such as {worker}, are not stored: "
                f"to let the sweep resume, install {', '.join(libraries())} there, as here."
            )
        self._finish(batch, outcomes, not others)

    def _count_threads(self, is_over: threading.Event) -> None:
        """Keep the count fresh, and say when it stays at 0, as it does not for a restart."""
        n_empty = int(self._n_threads == 0)
        with suppress(Exception):  # The sweep's own thread reports a lost scheduler.
            while not is_over.wait(_SECONDS_BETWEEN_COUNTS):
                self._n_threads = sum(self._client.nthreads().values())
                n_empty = 0 if self._n_threads else n_empty + 1
                if n_empty == 3:
                    _log.warning(
                        "Waiting for a worker, since the scheduler has none: "
                        f"start one with `dask worker {self._address}`."
                    )


def _packed(value: Job | Batch) -> bytes:
    """Bytes, which a scheduler or worker can receive whatever orthoecho it has."""
    import cloudpickle

    return cloudpickle.dumps(value)


def _checked_work() -> Callable[[bytes, bytes], _Reply]:
    """What a worker runs. Every batch checks its worker, so one that joins late is checked too."""
    expected = source_digest()

    # A nested function travels as code. Until the check it must use nothing of orthoecho's, not
    # even a global or a type's name.
    def sweep_batch(job: bytes, batch: bytes) -> Any:
        from distributed import get_worker

        try:
            from orthoecho.core.sources import source_digest
        except ImportError:
            return get_worker().address, None
        if source_digest() != expected:
            return get_worker().address, None
        from orthoecho.search.cluster import _answer

        return get_worker().address, _answer(job, batch)

    return sweep_batch


def _answer(job: bytes, batch: bytes) -> tuple[list[str], list[Outcome]]:
    return libraries(), run_batch(pickle.loads(job), pickle.loads(batch))
