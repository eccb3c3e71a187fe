"""What a training needs that cannot be a flow parameter: data, a clock, workers, a display."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from lotcast.operations.cluster.connection import connect
from lotcast.operations.progress import Progress
from lotcast.operations.workspace.claims import scratch_folder
from lotcast.operations.workspace.home import Workspace
from lotcast.recipes.recipe import Recipe
from lotcast.training.budget import Budget, default_seconds
from lotcast.training.fitting.workers import LocalWorkers, Workers
from lotcast.training.ingestion.steps import Intake

if TYPE_CHECKING:
    from distributed import Client

    from lotcast.operations.cluster.whole_table import WholeTableWorkers

_ELSEWHERE = ("data", "labels", "cluster")
_DECISIVE_LIBRARIES = ("lotcast", "numpy", "scikit-learn")
_HANDED_OVER: ContextVar["Launch | None"] = ContextVar("launch", default=None)


class Launch(ExitStack):
    """Each part starts when first used, and stops when the `with` block ends."""

    def __init__(
        self,
        recipe: Recipe,
        frame: pd.DataFrame | None = None,
        started: float | None = None,
        quiet: bool = False,
    ) -> None:
        super().__init__()
        self._recipe, self._frame = recipe, frame
        self.workspace = Workspace.current()
        self._started = time.monotonic() if started is None else started
        self._quiet = quiet

    @cached_property
    def _cluster(self) -> "Client | None":
        address = self._recipe.cluster
        return None if address is None else self.enter_context(connect(address))

    @cached_property
    def intake(self) -> Intake:
        if self._cluster is not None:
            from lotcast.operations.cluster.sampling import sampled_intake

            if sampled := sampled_intake(self._recipe, self._cluster):
                return sampled
        return Intake(self._recipe, self._frame, lambda: self._scratch)

    @cached_property
    def whole_table(self) -> "WholeTableWorkers | None":
        """The workers, if the intake holds only a sample of the table."""
        if self._cluster is None:
            return None
        from lotcast.operations.cluster.whole_table import whole_table_workers

        return self.enter_context(whole_table_workers(self._cluster, self.intake, self.budget))

    def leave_out(self, seconds: float) -> None:
        """Time spent waiting for another run is not this one's. Call it before `budget` is read."""
        self._started += seconds

    @cached_property
    def fingerprint(self) -> str:
        """Equal only for the same rows, settings and code, wherever the files lie."""
        prepared = self.intake.prepared
        problem = prepared.problem
        recipe = problem.resolved_recipe | {"budget": self.budget.seconds}
        settings = [
            {key: value for key, value in recipe.items() if key not in _ELSEWHERE},
            {name: spec.model_dump(mode="json") for name, spec in prepared.portfolio.specs.items()},
            list(problem.frame.columns),
            list(problem.roles.features),
            [version(library) for library in _DECISIVE_LIBRARIES],
        ]
        text = problem.digest + json.dumps(settings, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:24]

    @cached_property
    def budget(self) -> Budget:
        seconds = self.intake.recipe.budget or default_seconds(*self.intake.table.frame.shape)
        return Budget(seconds, self._started, self.intake.table.frame.shape[1])

    @cached_property
    def progress(self) -> Progress:
        return self.enter_context(Progress(self.budget, self._quiet))

    @cached_property
    def _scratch(self) -> Path:
        return self.enter_context(scratch_folder(self.workspace))

    @cached_property
    def workers(self) -> Workers:
        if self._cluster is not None:
            from lotcast.operations.cluster.workers import ClusterWorkers

            return self.whole_table or self.enter_context(closing(ClusterWorkers(self._cluster)))
        workers = LocalWorkers(self._scratch)
        self.callback(workers.close)
        return workers

    @contextmanager
    def handed_over(self) -> Iterator[None]:
        """The training flow called inside takes this launch, with the work already done."""
        token = _HANDED_OVER.set(self)
        try:
            yield
        finally:
            _HANDED_OVER.reset(token)

    @staticmethod
    def waiting() -> "Launch | None":
        return _HANDED_OVER.get()
