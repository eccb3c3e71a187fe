"""Free what old trainings left behind. Registered versions and their runs stay as they are."""

import shutil
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from mlflow.entities import Run, ViewType

from lotcast.core import private_api
from lotcast.operations.tracking.orphans import PARENT, is_ours
from lotcast.operations.tracking.references import MODEL_FOLDER
from lotcast.operations.tracking.store import client, find_runs, has_store, outside_uri
from lotcast.operations.workspace.claims import abandoned
from lotcast.operations.workspace.home import Workspace

_DAY_SECONDS = 86_400


@dataclass
class Freed:
    """What a clean-up removed, or would remove."""

    #: The saved trials of interrupted trainings, which can then no longer resume.
    journals: int = 0
    trial_runs: int = 0
    #: Models that an interrupted training wrote but never registered.
    unregistered_models: int = 0
    bytes: int = 0


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


class Cleanup:
    """The work of `lotcast gc`: removes trial data and leftovers older than `days`."""

    def __init__(self, workspace: Workspace, days: float, dry_run: bool) -> None:
        self._workspace, self._dry_run = workspace, dry_run
        self._before = time.time() - days * _DAY_SECONDS
        self._freed = Freed()

    def run(self) -> Freed:
        """Remove them, or in a dry run only count them."""
        if self._workspace.home.exists():
            for folder in abandoned(self._workspace, "scratch"):
                self._remove(folder)
            for folder in abandoned(self._workspace, "trials"):
                if max(path.stat().st_mtime for path in (folder, *folder.iterdir())) < self._before:
                    self._freed.journals += 1
                    self._remove(folder)
        if has_store():
            experiments = page = client().search_experiments()
            while page.token:
                page = client().search_experiments(page_token=page.token)
                experiments += page
            for experiment in experiments:
                self._clean(experiment.experiment_id)
            if self._freed.trial_runs and not self._dry_run and outside_uri() is None:
                self._shrink_store()
        return self._freed

    def _remove(self, folder: Path) -> None:
        self._freed.bytes += _size(folder)
        if not self._dry_run:
            shutil.rmtree(folder)

    def _clean(self, experiment: str) -> None:
        # A run that is still open has no end time.
        ended = f"tags.kind = 'training' and attributes.end_time < {int(self._before * 1_000)}"
        trainings = {run.info.run_id: run for run in find_runs(experiment, ended) if is_ours(run)}
        if not trainings:
            return
        learners = {
            run.info.run_id
            for run in find_runs(experiment, "tags.kind = 'learner'")
            if run.data.tags.get(PARENT) in trainings
        }
        view_type = ViewType.ALL if outside_uri() is None else ViewType.ACTIVE_ONLY
        trials = [
            run.info.run_id
            for run in find_runs(experiment, "tags.kind = 'trial'", view_type)
            if run.data.tags.get(PARENT) in learners
        ]
        for trial in trials:
            if not _has_version(trial):
                self._delete_run(trial)
        for training in trainings.values():
            self._remove_unregistered_model(training)

    def _delete_run(self, run_id: str) -> None:
        self._freed.trial_runs += 1
        if self._dry_run:
            return
        if outside_uri() is None:
            private_api.mlflow_erase_run(client(), run_id)
        else:
            client().delete_run(run_id)

    def _remove_unregistered_model(self, training: Run) -> None:
        folder = private_api.mlflow_local_folder(training.info.artifact_uri)
        if training.info.status == "FINISHED" or folder is None:
            return
        if (folder / MODEL_FOLDER).exists() and not _has_version(training.info.run_id):
            self._freed.unregistered_models += 1
            self._remove(folder / MODEL_FOLDER)
        for partial in folder.glob(".partial-*"):
            self._remove(partial)

    def _shrink_store(self) -> None:
        database = self._workspace.tracking_database
        size = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
        # A busy store keeps its size, and fills the freed pages later.
        with closing(sqlite3.connect(database)) as store, suppress(sqlite3.OperationalError):
            before = store.execute(size).fetchall()[0][0]
            store.execute("VACUUM")
            self._freed.bytes += max(before - store.execute(size).fetchall()[0][0], 0)
            store.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _has_version(run_id: str) -> bool:
    return bool(client().search_model_versions(f"run_id = '{run_id}'", max_results=1))
