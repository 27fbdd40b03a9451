"""Run batches of points on this machine's threads, or on a Dask cluster."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeVar

from orthoecho.core.threads import in_threads

Job = TypeVar("Job")
Tag = TypeVar("Tag")
Batch = TypeVar("Batch")
Result = TypeVar("Result")

_BATCHES_A_THREAD = 3
# A batch that kills its worker this often is given up.
_RETRIES = 3


def run_batches(
    work: Callable[[Job, Batch], Result],
    job: Job,
    batches: Iterator[tuple[Tag, Batch]],
    scheduler: str | None,
) -> Iterator[tuple[Tag, Result]]:
    """For each (tag, batch), yield (tag, work(job, batch)), in any order and a few at a time."""
    if scheduler is None:
        return in_threads(lambda pair: (pair[0], work(job, pair[1])), batches)
    return _on_cluster(work, job, batches, scheduler)


def _first(items: list[Job]) -> Job:
    return items[0]


def _on_cluster(
    work: Callable[[Job, Batch], Result],
    job: Job,
    batches: Iterator[tuple[Tag, Batch]],
    address: str,
) -> Iterator[tuple[Tag, Result]]:
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise ImportError("A cluster needs Dask: run `pip install 'dask[distributed]'`.") from error
    try:
        client = Client(address, set_as_default=False, timeout=10)
    except OSError as error:
        raise OSError(f"No Dask scheduler answers at {address}: check the address.") from error
    with client:
        # A task, unlike scattered data, is made again if the worker that holds it dies.
        shared, running = client.submit(_first, [job], pure=False), as_completed(loop=client.loop)
        tags: dict[object, Tag] = {}

        def top_up() -> None:
            room = _BATCHES_A_THREAD * max(2, sum(client.nthreads().values())) - len(tags)
            for tag, batch in islice(batches, max(room, 0)):
                future = client.submit(work, shared, batch, pure=False, retries=_RETRIES)
                tags[future.key] = tag
                running.add(future)

        top_up()
        for future in running:
            yield tags.pop(future.key), future.result()
            top_up()
