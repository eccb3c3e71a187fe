"""What a training shows in Prefect's UI: its progress while it runs, and then its summary."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Any

from prefect import get_client
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    update_progress_artifact,
)
from prefect.runtime import flow_run
from prefect.settings import get_current_settings

from lotcast.models.model import FittedModel
from lotcast.operations.servers import mlflow_address
from lotcast.operations.tracking import pages
from lotcast.operations.tracking.markdown import direction, escape, table
from lotcast.operations.tracking.promotion import Promotion
from lotcast.operations.tracking.run import Run
from lotcast.operations.workspace.home import Workspace
from lotcast.tasks.endings import verdict_state
from lotcast.training.progress import Progress

_UPDATE_SECONDS = 4
#: Prefect stores an event for each update.
_MOST_UPDATES = 100


@contextmanager
def live_progress(progress: Progress) -> Iterator[None]:
    """Keep a progress artifact up to date. No training waits for it, or fails with it."""
    stop = threading.Event()

    def publish() -> None:
        artifact: Any = None
        has_ended = False
        while not has_ended:
            has_ended = stop.wait(max(_UPDATE_SECONDS, (progress.seconds or 0) / _MOST_UPDATES))
            percent, text = 100 * progress.share_done, escape(progress.summary())
            with suppress(Exception):
                if artifact is not None:
                    update_progress_artifact(artifact, percent, text)
                elif not has_ended:
                    artifact = create_progress_artifact(percent, "progress", text)

    thread = threading.Thread(target=copy_context().run, args=[publish], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(_UPDATE_SECONDS)


def publish_summary(model: FittedModel, promotion: Promotion, run: Run) -> None:
    """Show the score, the leaderboard, the gate's decision and the way to MLflow."""
    score, leaders = model.card.score, model.card.leaderboard
    verdict = verdict_state(promotion.version, promotion.cause, promotion.reason).message
    header = ("Trial", f"Validation {leaders[0]['metric']}", "Weight in the model")
    parts = [
        f"**{score.metric} {score.value:.4g}** on {score.rows:,} held-out rows "
        f"({direction(score.metric)}). The 95% interval is {score.interval[0]:.4g} to "
        f"{score.interval[1]:.4g}, and the naive baseline scores {score.baseline:.4g}.",
        escape(str(verdict)),
        _links(promotion.name, run),
        table(header, ((r["trial"], f"{r['loss']:.4g}", f"{r['weight']:.0%}") for r in leaders)),
    ]
    key = re.sub("[^a-z0-9]+", "-", f"summary {promotion.name}".lower()).strip("-")
    title = f"{promotion.name} v{promotion.version}, {score.metric} {score.value:.4g}"
    create_markdown_artifact("\n\n".join(parts), key, escape(title))
    with get_client(sync_client=True) as client:
        client.update_flow_run(flow_run.id, name=title)


def _links(name: str, run: Run) -> str:
    workspace = Workspace.current()
    if (uri := workspace.outside_tracking_uri) is not None:
        address = mlflow_address.ui_address(uri)
    elif get_current_settings().home == workspace.prefect_home:
        address = mlflow_address.FORWARDED_PATH
    else:
        address = f"{mlflow_address.last_address(workspace).geturl()}/"
    if address is None:
        return f"Its MLflow run is {run.id}."
    targets = {
        "Report": pages.run_page(run.experiment, run.id, "report.html"),
        "MLflow run": pages.run_page(run.experiment, run.id),
        "Compare trainings": pages.trainings_page(run.experiment),
        "Versions": pages.model_page(name),
    }
    return " · ".join(f"[{label}]({address}{page})" for label, page in targets.items())
