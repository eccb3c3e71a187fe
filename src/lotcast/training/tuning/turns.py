"""Let the learners' studies take turns at one search, each in a thread of its own."""

import threading
from concurrent.futures import CancelledError

from lotcast.training.tuning.context import Steps
from lotcast.training.tuning.search_result import SearchResult


class Turns:
    """One study at a time advances the steps, so they need no locks and keep their order."""

    def __init__(self, steps: Steps, first: str) -> None:
        self._steps, self._turn = steps, first
        self._changed = threading.Condition()
        self._ending: SearchResult | BaseException | None = None

    def take(self, learner: str) -> SearchResult:
        """Do this learner's steps until the search ends. What fails one study fails them all."""
        try:
            while self._wait_for(learner):
                if (turn := next(self._steps) or learner) != learner:
                    with self._changed:
                        self._turn = turn
                        self._changed.notify_all()
        except BaseException as ending:
            self.stop(ending.value if isinstance(ending, StopIteration) else ending)
        if isinstance(self._ending, SearchResult):
            return self._ending
        raise self._ending or AssertionError

    def stop(self, ending: SearchResult | BaseException | None = None) -> None:
        """End every study after the present step."""
        with self._changed:
            self._ending = self._ending or ending or CancelledError("The search was cut short.")
            self._changed.notify_all()

    def _wait_for(self, learner: str) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._ending or self._turn == learner)
            return self._ending is None
