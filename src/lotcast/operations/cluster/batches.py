"""Work through a stream of rows partition by partition, in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing
from typing import Any, TypeVar

import pandas as pd

from lotcast.models.model import FittedModel
from lotcast.operations.cluster.connection import connect
from lotcast.operations.cluster.job_queue import Bulky, JobQueue, Shared

Result = TypeVar("Result")


def map_on_cluster(
    address: str,
    function: Callable[[FittedModel, pd.DataFrame], Result],
    model: FittedModel,
    frames: Iterable[pd.DataFrame],
) -> Iterator[tuple[pd.DataFrame, Result]]:
    """Each frame with its result. No more than two frames per thread are held at a time."""
    shared = Shared("model", model)
    with connect(address) as client, closing(JobQueue(client)) as pool:
        running: deque[tuple[pd.DataFrame, Future[Any]]] = deque()

        def oldest() -> tuple[pd.DataFrame, Result]:
            frame, future = running.popleft()
            try:
                return frame, future.result()
            except BrokenExecutor:
                return frame, pool.submit(function, shared, Bulky(frame)).result()

        for frame in frames:
            running.append((frame, pool.submit(function, shared, Bulky(frame))))
            while len(running) >= 2 * pool.count:
                yield oldest()
        while running:
            yield oldest()
