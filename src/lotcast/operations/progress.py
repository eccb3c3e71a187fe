"""Progress of a training, on standard error."""

import time
from types import TracebackType

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from lotcast.core.errors import counted
from lotcast.training.budget import Budget

_LINE_SECONDS = 10


class Progress:
    """A live panel on a terminal, and now and then a line anywhere else."""

    def __init__(self, budget: Budget, quiet: bool = False) -> None:
        self._budget = budget
        self._console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False
        )
        self._stage = "Starting"
        self._loss_name = ""
        self._learners: dict[str, tuple[int, float | None]] = {}
        self._last_line = time.monotonic()
        self.timings: dict[str, float] = {}
        self._live = Live(
            console=self._console,
            get_renderable=self._panel,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
        )

    def __enter__(self) -> "Progress":
        if self._console.is_terminal or self._console.is_jupyter:
            self._live.start()
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._live.stop()

    def note(self, text: str) -> None:
        self._console.print(text, soft_wrap=not self._live.is_started)

    def stage(self, name: str) -> None:
        self._stage = name.capitalize()
        self.timings[name] = round(self._budget.spent, 2)

    def trial(self, learner: str, loss_name: str, loss: float | None) -> None:
        count, best = self._learners.get(learner, (0, None))
        known = [value for value in (best, loss) if value is not None]
        self._learners = self._learners | {learner: (count + 1, min(known, default=None))}
        self._loss_name = loss_name
        if not self._live.is_started and time.monotonic() - self._last_line > _LINE_SECONDS:
            self._last_line = time.monotonic()
            bests = [f"{name} {b:.5g}" for name, (_, b) in self._learners.items() if b is not None]
            self.note(f"{self._time_left()}. Best {loss_name}: {', '.join(bests)}")

    def _time_left(self) -> str:
        return f"{max(self._budget.left, 0):.0f} s left"

    def _panel(self) -> RenderableType:
        grid = Table.grid(padding=(0, 2))
        bar = ProgressBar(self._budget.seconds, self._budget.spent, width=24)
        grid.add_row(self._stage, bar, self._time_left())
        for learner, (count, best) in self._learners.items():
            shown = "" if best is None else f"best {self._loss_name} {best:.5g}"
            grid.add_row(f"  {learner}", shown, counted(count, "trial"))
        return grid
