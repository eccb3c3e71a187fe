"""A finished trial, and the journal that lets an interrupted search resume."""

import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

from lotcast import storage
from lotcast.core.arrays import Predictions
from lotcast.core.files import atomic
from lotcast.models.member import Config


@storage.stored("trial", transform_seconds="view_seconds", predicted="scores")
@dataclass(frozen=True)
class Trial:
    """One configuration, and how it did on the folds of the search."""

    number: int
    config: Config
    #: The portfolio's key, or None if Optuna proposed it.
    start: str | None
    #: "complete", "pruned" or "failed".
    state: str
    #: Out-of-fold predictions, fold after fold. Only a complete trial has them.
    predicted: Predictions | None
    loss: float | None
    fold_losses: list[float]
    #: The round count that is best over all folds, or 0 for a learner without rounds.
    rounds: int
    #: Pairs of round count and validation loss.
    curve: list[list[float]]
    #: What one fit of `rounds` rounds takes, and what its transformers take.
    fit_seconds: float
    transform_seconds: float
    busy_seconds: float
    #: On the clock of `time.time`.
    started: float
    ended: float
    error: str | None = None
    #: What the predictions were multiplied by, if they come from the target's logarithm.
    factor: float = 1.0

    @property
    def label(self) -> str:
        """Its name in the leaderboard and in MLflow."""
        return f"{self.config.learner}-{self.number}"


@dataclass(frozen=True)
class Journal:
    """Finished trials on disk. The folder's name must cover the data and every setting."""

    folder: Path

    def __len__(self) -> int:
        return len(list(self.folder.glob("[0-9]*")))

    def read(self) -> list[Trial]:
        """The finished trials, in order."""
        trials = []
        for path in sorted(self.folder.glob("[0-9]*")):
            try:
                trials.append(storage.read(path / "trial"))
            except (FileNotFoundError, EOFError, ValueError, TypeError, zipfile.BadZipFile):
                # A power cut can tear what was written last. That trial runs again.
                shutil.rmtree(path)
        return trials

    def add(self, trial: Trial) -> None:
        """Write one trial, whole or not at all."""
        with atomic(self.folder / f"{trial.number:06}") as scratch:
            scratch.mkdir()
            storage.write(trial, scratch / "trial")

    def clear(self) -> None:
        """Delete the journal."""
        shutil.rmtree(self.folder, ignore_errors=True)
