"""Work through a stream of rows partition by partition, in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing
from typing import Any, TypeVar

from lotcast.operations.cluster.connection import connect
from lotcast.operations.cluster.job_queue import Bulky, JobQueue, Shared
from lotcast.traces.summarizer import Mapper

Fixed = TypeVar("Fixed")
Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_cluster(
    address: str,
    function: Callable[[Fixed, Item], Result],
    fixed: Fixed,
    items: Iterable[Item],
) -> Iterator[tuple[Item, Result]]:
    """Each item with its result. No more than two items per thread are held at a time."""
    shared = Shared("fixed", fixed)
    with connect(address) as client, closing(JobQueue(client)) as pool:
        running: deque[tuple[Item, Future[Any]]] = deque()

        def oldest() -> tuple[Item, Result]:
            item, future = running.popleft()
            try:
                return item, future.result()
            except BrokenExecutor:
                return item, pool.submit(function, shared, Bulky(item)).result()

        for item in items:
            running.append((item, pool.submit(function, shared, Bulky(item))))
            while len(running) >= 2 * pool.count:
                yield oldest()
        while running:
            yield oldest()


def mapper_at(address: str) -> Mapper:
    """Has the cluster at `address` summarise the partitions of traces."""
    return lambda *work: (result for _, result in map_on_cluster(address, *work))
