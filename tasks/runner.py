"""Run a stage as a Prefect task, linked in the graph to the stages whose results it takes."""

import logging
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import is_dataclass
from functools import partial
from typing import Any

from prefect import State, task
from prefect.cache_policies import NO_CACHE

from lotcast.operations.faults import is_transient
from lotcast.training.pipeline import Arguments, Result

#: The waits before a task that met a transient fault is tried again.
RETRY_SECONDS = [0.5, 2.0]

_IS_OURS = ContextVar("is_lotcast_task", default=False)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """The graph shows how each task ended, and the flow run's own ending states any error."""
    is_ending = record.levelno >= logging.ERROR or str(record.msg).startswith("Finished in state")
    return not (is_ending and _IS_OURS.get())


logging.getLogger("prefect.task_runs").addFilter(_is_worth_logging)


class _Handle:
    """What Prefect sees of a result. It would walk through a model or a table item by item."""

    def __init__(self, inputs: "list[_Handle]") -> None:
        self.upstream: set[_Handle] = set(inputs).union(*(handle.upstream for handle in inputs))


def _met_transient_fault(task: object, run: object, state: State[Any]) -> bool:
    return isinstance(state.data, BaseException) and is_transient(state.data)


class Tasks:
    """The `StageRunner` of a flow. Results stay in memory, and are neither hashed nor stored."""

    def __init__(self) -> None:
        self._handles: dict[int, _Handle] = {}

    def __call__(
        self, stage: Callable[Arguments, Result], name: str | None = None
    ) -> Callable[Arguments, Result]:
        """Wrap a stage for one call."""
        return partial(self._run, stage, name or stage.__name__.replace("_", " "), [])

    def retrying(self, stage: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        """Wrap a stage that talks to a server. It must be safe to repeat."""
        return partial(self._run, stage, stage.__name__.replace("_", " "), RETRY_SECONDS)

    def _run(
        self, stage: Callable[..., Any], name: str, waits: list[float], /, *args: Any, **kwargs: Any
    ) -> Any:
        # Emptied afterwards, since Prefect may keep the task, and with it a large table.
        held: dict[str, Any] = {"call": partial(stage, *args, **kwargs)}

        taken = [self._handles[id(arg)] for arg in args if id(arg) in self._handles]
        # An arrow that a longer path implies would only clutter the graph.
        nearest = [handle for handle in taken if not any(handle in o.upstream for o in taken)]

        def work(inputs: list[_Handle]) -> _Handle:
            held["result"] = held["call"]()
            return _Handle(nearest)

        as_task = task(
            name=name,
            task_run_name=name,
            description=(stage.__doc__ or "").partition("\n")[0],
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(waits),
            retry_delay_seconds=waits or 0,
            retry_condition_fn=_met_transient_fault,
        )(work)
        token = _IS_OURS.set(True)
        try:
            handle = as_task(nearest)
            result = held["result"]
        finally:
            _IS_OURS.reset(token)
            held.clear()
        if is_dataclass(result):
            self._handles[id(result)] = handle
            weakref.finalize(result, self._handles.pop, id(result), None)
        return result
