"""While `lotcast up` runs, keep the registry's words true when an alias is moved by hand."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lotcast.operations.tracking.orphans import is_ours
from lotcast.operations.tracking.references import CHAMPION
from lotcast.operations.tracking.store import client

_POLL_SECONDS = 3


@contextmanager
def watching_aliases() -> Iterator[None]:
    """Watch in the background while the block runs."""
    stop, seen = threading.Event(), dict[str, str | None]()

    def watch() -> None:
        while not stop.wait(_POLL_SECONDS):
            # A store that is away is asked again, and the next promotion catches up as well.
            with suppress(Exception):
                _look(seen)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _look(seen: dict[str, str | None]) -> None:
    from lotcast.operations.tracking.promotion import refresh

    for model in client().search_registered_models(max_results=1_000):
        champion = model.aliases.get(CHAMPION)
        if model.name in seen and seen[model.name] == champion:
            continue
        with suppress(Exception):
            # Another workspace's model is changed under that workspace's lock.
            runs = [version.run_id for version in model.latest_versions or [] if version.run_id]
            if any(is_ours(client().get_run(run)) for run in runs):
                refresh(model.name)
            seen[model.name] = champion
