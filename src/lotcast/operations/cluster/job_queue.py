"""A queue in this process that feeds each thread of a cluster, whichever workers come and go.

Dask's own placement would copy shared data to a worker again whenever its memory manager had
dropped the replica. Here each worker has a copy of its own, sent when it first needs it.
"""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from lotcast.core.errors import UserError

if TYPE_CHECKING:
    import distributed

_POLL_SECONDS = 0.5
_DESERTED_SECONDS = 60
#: Else data that kills each worker it is sent to would go round for ever.
_MOST_FAILED_SENDS = 5


@dataclass(frozen=True)
class Shared:
    """An argument that each worker is sent once, and keeps under this name."""

    name: Hashable
    value: Any


@dataclass(frozen=True)
class Bulky:
    """An argument for one call, which the scheduler should pass on and not keep."""

    value: Any


@dataclass
class _Call:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    #: On this machine's clock, which no worker needs to share.
    latest_start: float
    future: "Future[Any]" = field(default_factory=Future)
    failed_sends: int = 0


@dataclass
class _Worker:
    address: str
    copies: dict[Hashable, "distributed.Future[Any]"] = field(default_factory=dict)
    sending: threading.Lock = field(default_factory=threading.Lock)
    gone: bool = False


class JobQueue:
    """A call whose worker dies under it fails with `BrokenExecutor`. No other call is affected."""

    def __init__(self, client: "distributed.Client") -> None:
        self._client = client
        self._calls: SimpleQueue[_Call] = SimpleQueue()
        self._workers: dict[str, _Worker] = {}
        self._closed = threading.Event()
        self.count = 1
        self._take_roll()
        threading.Thread(target=self._watch, daemon=True).start()

    def submit(
        self, function: Callable[..., Any], *arguments: Any, latest_start: float = float("inf")
    ) -> "Future[Any]":
        """The result is None if no thread was free before `latest_start`, a `time.time`."""
        call = _Call(function, arguments, latest_start)
        self._calls.put(call)
        return call.future

    def drop_waiting(self, error: Exception) -> None:
        with suppress(Empty):
            while True:
                self._calls.get_nowait().future.set_exception(error)

    def close(self) -> None:
        self._closed.set()
        self._workers = {}

    def _take_roll(self) -> bool:
        """Follow the scheduler's list of workers, and say whether there is any."""
        threads: dict[str, int] = self._client.nthreads()
        for address, worker in self._workers.items():
            worker.gone |= address not in threads
        self._workers = {a: worker for a, worker in self._workers.items() if not worker.gone}
        for address in threads.keys() - self._workers.keys():
            worker = self._workers[address] = _Worker(address)
            for _ in range(threads[address]):
                threading.Thread(target=self._feed, args=[worker], daemon=True).start()
        self.count = max(sum(threads.values()), 1)
        return bool(threads)

    def _watch(self) -> None:
        last_seen = time.monotonic()
        while not self._closed.wait(_POLL_SECONDS):
            # A client that has lost its scheduler fails in many ways, which all mean the same.
            with suppress(Exception):
                if self._take_roll():
                    last_seen = time.monotonic()
            if self._client.status == "closed" or time.monotonic() > last_seen + _DESERTED_SECONDS:
                self.drop_waiting(
                    UserError(
                        "The cluster has lost its scheduler or all its workers. Start them and "
                        "run the command again: a training resumes after its finished trials."
                    )
                )

    def _feed(self, worker: _Worker) -> None:
        while not (worker.gone or self._closed.is_set()):
            try:
                call = self._calls.get(timeout=_POLL_SECONDS)
            except Empty:
                continue
            try:
                call.future.set_result(self._run(call, worker))
            except _Unreachable:
                worker.gone = True
                self._calls.put(call)
            except Exception as error:
                call.future.set_exception(error)

    def _run(self, call: _Call, worker: _Worker) -> Any:
        from distributed import KilledWorker

        if time.time() > call.latest_start:
            return None
        if worker.gone or self._client.status != "running":
            raise _Unreachable
        try:
            arguments = [self._on_worker(argument, worker) for argument in call.arguments]
        # The KeyError is the scheduler's, for an address that it no longer knows.
        except (OSError, KeyError) as error:
            call.failed_sends += 1
            if call.failed_sends < _MOST_FAILED_SENDS:
                raise _Unreachable from error
            raise BrokenExecutor("No worker could take the data.") from error
        try:
            return self._client.submit(
                call.function,
                *arguments,
                workers=[worker.address],
                # Else a call would wait for ever for a worker that has been retired.
                allow_other_workers=True,
                pure=False,
            ).result()
        except (CancelledError, KilledWorker) as error:
            worker.gone = True
            raise BrokenExecutor(f"The worker {worker.address} died.") from error

    def _on_worker(self, argument: Any, worker: _Worker) -> Any:
        if isinstance(argument, Bulky):
            return send(self._client, argument.value, worker.address)
        if not isinstance(argument, Shared):
            return argument
        with worker.sending:
            if argument.name not in worker.copies:
                worker.copies[argument.name] = send(self._client, argument.value, worker.address)
        if worker.copies[argument.name].status != "finished":
            raise _Unreachable
        return worker.copies[argument.name]


class _Unreachable(Exception):
    """The worker was gone before the call began, so the call is not to blame."""


def send(client: "distributed.Client", value: Any, address: str) -> "distributed.Future[Any]":
    """Put a value in one worker's memory, for as long as the future is held."""
    [future] = client.scatter([value], workers=[address], hash=False, direct=False)
    return future  # type: ignore[no-any-return]
