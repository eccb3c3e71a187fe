"""Progress of a training, on standard error."""

from collections.abc import Callable
from types import TracebackType

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from lotcast.core.errors import counted
from lotcast.training.budget import Clock

_LINE_SECONDS = 10


class Progress:
    """A live panel on a terminal, and now and then a line anywhere else."""

    def __init__(
        self, clock: Clock, quiet: bool = False, log: Callable[[str], None] | None = None
    ) -> None:
        """`log` gets every note too, and a line for each trial."""
        self._clock, self._log = clock, log or (lambda line: None)
        #: The budget, once the table has settled it.
        self.seconds: float | None = None
        self._console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False
        )
        self._stage = "Starting"
        self._loss_name = ""
        self._learners: dict[str, tuple[int, float | None]] = {}
        self._last_line = 0.0
        #: The second at which each stage began.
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

    def note(self, *lines: str) -> None:
        """Tell the user something about this training."""
        for line in lines:
            self._log(line)
            self._console.print(line, soft_wrap=not self._live.is_started)

    def stage(self, name: str) -> None:
        """Show that a stage begins."""
        self._stage = name.capitalize()
        self.timings[name] = round(self._clock.elapsed, 2)

    def trial(self, learner: str, outcome: str, loss_name: str, loss: float | None) -> None:
        """Count a finished trial. `loss` is None if it was pruned or failed."""
        self._loss_name = loss_name
        count, best = self._learners.get(learner, (0, None))
        best = min((value for value in (best, loss) if value is not None), default=None)
        self._learners = self._learners | {learner: (count + 1, best)}
        scored = "" if loss is None else f", {loss_name} {loss:.5g}"
        so_far = "" if best is None else f", best {best:.5g}"
        self._log(f"{outcome}{scored}. So far {counted(count + 1, 'trial')}{so_far}.")
        if not self._live.is_started and self._clock.elapsed - self._last_line > _LINE_SECONDS:
            self._last_line = self._clock.elapsed
            self._console.print(f"{self._time_left()}. {self._bests()}", soft_wrap=True)

    @property
    def share_done(self) -> float:
        """The share of the budget that is spent, and 1 once the training is done."""
        if "done" in self.timings:
            return 1.0
        return min(self._clock.elapsed / self.seconds, 0.99) if self.seconds else 0.0

    def summary(self) -> str:
        """The stage, the trials so far and each learner's best loss, in one line."""
        trials = counted(sum(count for count, _ in self._learners.values()), "trial")
        left = "" if "done" in self.timings else f", {self._time_left()}"
        return f"{self._stage}{left}. {trials}." + (f" {self._bests()}." if self._learners else "")

    def _bests(self) -> str:
        bests = [f"{name} {b:.5g}" for name, (_, b) in self._learners.items() if b is not None]
        return f"Best {self._loss_name}: {', '.join(bests)}"

    def _time_left(self) -> str:
        return f"{max(self.seconds - self._clock.elapsed, 0):.0f} s left" if self.seconds else ""

    def _panel(self) -> RenderableType:
        grid = Table.grid(padding=(0, 2))
        bar = ProgressBar(self.seconds, self._clock.elapsed, width=24)
        grid.add_row(self._stage, bar, self._time_left())
        for learner, (count, best) in self._learners.items():
            shown = "" if best is None else f"best {self._loss_name} {best:.5g}"
            grid.add_row(f"  {learner}", shown, counted(count, "trial"))
        return grid
