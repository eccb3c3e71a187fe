"""The model being served, which follows its alias in the registry."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd

from lotcast.models.feed import Feed
from lotcast.models.model import Encoded, FittedModel, Identity
from lotcast.operations.loading import load, names_folder
from lotcast.operations.tracking.lookup import resolve
from lotcast.operations.workspace.home import Workspace

POLL_SECONDS = 0.5
_RETRY_SECONDS = 30

_log = logging.getLogger(__name__)


class LiveModel:
    """The model being served, with the rows that it has been given."""

    def __init__(self, reference: str) -> None:
        self.reference = reference
        self._feed = self._feed_of(_warmed(load(reference)))
        #: Held while a history takes rows or changes hands, so that no row is lost in between.
        self._turn = threading.Lock()
        #: Why the version that the registry names is not the one being served.
        self.problem: str | None = None
        self._broken: tuple[Identity, float] | None = None

    @property
    def model(self) -> FittedModel:
        """The version being served."""
        return self._feed.model

    @contextmanager
    def feed(self) -> Iterator[Feed]:
        """What answers one request. A swap never disturbs it."""
        if (feed := self._feed).model.history is None:
            yield feed
            return
        with self._turn:
            yield self._feed

    def _feed_of(self, model: FittedModel) -> Feed:
        if model.history is None:
            return Feed(model)
        # By what was asked for, so that a challenger on trial does not feed the champion.
        asked = self.reference.removesuffix("@champion")
        asked = str(Path(asked).expanduser().resolve()) if names_folder(asked) else asked
        return Feed(
            model, Workspace.current().folder("live") / f"{quote(asked, safe='')[-200:]}.db"
        )

    @contextmanager
    def following(self) -> Iterator[None]:
        """Refresh in the background. A model folder stays as it was loaded."""
        stop = threading.Event()

        def follow() -> None:
            while not stop.wait(POLL_SECONDS):
                self.refresh()

        if not names_folder(self.reference):
            threading.Thread(target=follow, daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def refresh(self) -> None:
        """Switch to the version that the registry now names. On any failure the old one stays."""
        try:
            self._swap()
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            if problem != self.problem:
                _log.warning("Still serving %s. %s", describe(self.model), problem)
            self.problem = problem

    def _swap(self) -> None:
        wanted, _ = resolve(self.reference)
        if wanted != self.model.identity:
            if self._broken and self._broken[0] == wanted and time.monotonic() < self._broken[1]:
                return
            self._broken = (wanted, time.monotonic() + _RETRY_SECONDS)
            model = _warmed(load(f"{wanted.name}/{wanted.version}"))
            with self._turn:
                former, self._feed = self._feed, self._feed_of(model)
            former.close()
            _log.info("Now serving %s.", describe(self.model))
        self.problem = self._broken = None


def describe(model: FittedModel) -> str:
    """The model's name and version, for messages."""
    identity = model.identity
    return f"{identity.name} version {identity.version}" if identity else "an unregistered model"


def _warmed(model: FittedModel) -> FittedModel:
    """Predict once, so that no client waits for lazy set-up or meets a model that cannot."""
    features = model.findings.domain.sample[:2].copy()
    dead = np.zeros(features.shape, bool)
    dead[1, np.flatnonzero(~np.isnan(features[1]))[:1]] = True
    features[dead] = np.nan
    predicted, _ = model.predict_encoded(Encoded(features, dead, {}), intervals=True)
    if not np.isfinite(predicted).all():
        raise RuntimeError(f"{describe(model)} predicts values that are not numbers.")
    blank = pd.DataFrame(np.nan, index=range(bool(model.history)), columns=list(model.kinds))
    model.predict_frame(model.extend(blank))
    return model
