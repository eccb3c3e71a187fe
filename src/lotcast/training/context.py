"""What the stages of a training share. It holds no data: that passes from stage to stage."""

from dataclasses import dataclass
from pathlib import Path

from lotcast.training.budget import Budget, Clock
from lotcast.training.fitting.workers import Workers
from lotcast.training.ingestion.problem import Problem
from lotcast.training.progress import Progress


@dataclass(frozen=True)
class RunContext:
    """The clock, the workers and the progress display of one training."""

    clock: Clock
    workers: Workers
    progress: Progress
    #: A folder in which a large table's matrix may lie.
    scratch: Path | None = None

    def budget(self, problem: Problem) -> Budget:
        """The problem's time limit, on this run's clock."""
        return Budget(problem.budget_seconds, self.clock, problem.frame.shape[1])
