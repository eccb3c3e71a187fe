"""A model that remembers the rows it is given, as readings and lab results arrive."""

import threading
from pathlib import Path

import pandas as pd

from lotcast.core.errors import UserError, counted
from lotcast.history.log import Log
from lotcast.models.history import Tracks
from lotcast.models.journal import Journal
from lotcast.models.model import FittedModel, with_notes
from lotcast.models.row_reader import Input
from lotcast.models.segments import MAX_SEGMENTS
from lotcast.models.traces import TraceInput
from lotcast.models.unusual import UnusualTally


class Feed:
    """Answers each row as `predict` would on a table of all the rows given so far.

    Args:
        model: Without a history, it has nothing to remember, and answers as usual.
        state: A file that keeps the rows for a restart, or for the next version of the model.
    """

    def __init__(self, model: FittedModel, state: str | Path | None = None) -> None:
        self.model, self._lock = model, threading.Lock()
        self._journal: Journal | None = None
        self._tracks: Tracks = {}
        if model.history and state is not None:
            version = f"{model.card.trained} {model.card.data_digest} {model.card.score.value!r}"
            self._journal = Journal(Path(state).expanduser(), model.history, version)
            self._tracks = self._journal.replay()

    def predict(self, rows: Input, *, traces: TraceInput = None) -> pd.DataFrame:
        """Take in new rows, and predict them.

        Args:
            rows: As for `Model.predict`. A lab result may come with its row, with the same row sent
                again, or on its own with the row's time and segment.
            traces: As for `Model.predict`.

        Example:
            >>> feed = lotcast.load("column").live("column.state")
            >>> feed.predict({"time": "2027-01-04 08:00", "feed": 41.2, "steam": 3.1})
            >>> feed.predict({"time": "2027-01-04 06:00", "purity": 98.7})
        """
        frame, notes = self.model.read_rows(rows, traces=traces)
        predictions, more = self.answer(frame)
        return with_notes(predictions, notes + more)

    def answer(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """`predict` for a frame whose columns are spelt as in training, with its notes."""
        added: list[int] = []

        def keep(segment: str, log: Log) -> None:
            if segment not in self._tracks and len(self._tracks) >= MAX_SEGMENTS:
                raise UserError(
                    f"The rows have named over {MAX_SEGMENTS:,} segments, the limit. "
                    "Check the segment columns: each value gets a history of its own."
                )
            added.append(len(log))
            if self._journal:
                self._journal.add(segment, log)

        with self._lock:
            frame = self.model.extend(frame, tracks=self._tracks, on_added=keep)
            if self._journal:
                self._journal.trim(self._tracks)
        predictions, reasons = self.model.predict_frame(frame)
        notes = UnusualTally.of(reasons).notes
        if self.model.history and (lost := len(frame) - sum(added)):
            notes.append(
                f"Answered but not remembered: {counted(lost, 'row')} with no time, or from "
                "too long before the newest rows."
            )
        return predictions, notes

    def close(self) -> None:
        """Close the state's file. The feed goes on in memory."""
        with self._lock:
            if self._journal:
                self._journal.close()
            self._journal = None
