"""Free what old trainings left behind. Registered versions go only if that is asked for."""

import shutil
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mlflow.entities import Experiment, Run, ViewType
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from lotcast.core import private_api
from lotcast.core.errors import UserError
from lotcast.operations.tracking.champions import champions
from lotcast.operations.tracking.orphans import PARENT, is_ours
from lotcast.operations.tracking.references import MODEL_FOLDER, RECORD_FOLDER
from lotcast.operations.tracking.registry import aliases, stored_versions
from lotcast.operations.tracking.standing import REJECTED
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
    #: Models that were never registered, or whose version has been deleted.
    unregistered_models: int = 0
    versions: int = 0
    flow_runs: int = 0
    bytes: int = 0


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


class Cleanup:
    """The work of `lotcast gc`: removes history and leftovers older than `days`."""

    def __init__(self, workspace: Workspace, days: float, dry_run: bool, versions: bool) -> None:
        self._workspace, self._dry_run, self._versions = workspace, dry_run, versions
        self._before = time.time() - days * _DAY_SECONDS
        self._freed = Freed()

    def run(self) -> Freed:
        """Remove them, or in a dry run only count them."""
        if self._workspace.home.exists():
            self._workspace.require_writable()
            if self._workspace.is_full and not self._dry_run:
                self._workspace.reserve.unlink(missing_ok=True)
            for folder in abandoned(self._workspace, "scratch"):
                self._remove(folder)
            for folder in abandoned(self._workspace, "trials"):
                if max(path.stat().st_mtime for path in (folder, *folder.iterdir())) < self._before:
                    self._freed.journals += 1
                    self._remove(folder)
        # Files first, since deleting rows takes space.
        by_experiment = {found.experiment_id: self._clean_files(found) for found in _experiments()}
        if self._workspace.prefect_database.exists():
            self._clean_prefect()
        for experiment, trainings in by_experiment.items():
            if trainings:
                self._clean_trials(experiment, trainings)
        if self._freed.trial_runs and not self._dry_run and outside_uri() is None:
            self._shrink(self._workspace.tracking_database)
        return self._freed

    def _remove(self, folder: Path) -> None:
        self._freed.bytes += _size(folder)
        if not self._dry_run:
            # Windows keeps a file that a program still has open. A later clean-up takes it.
            shutil.rmtree(folder, ignore_errors=True)

    def _clean_prefect(self) -> None:
        path = self._workspace.prefect_database
        with closing(sqlite3.connect(path, timeout=60)) as database:
            runs = private_api.prefect_erase_history(database, self._before, self._dry_run)
        self._freed.flow_runs = runs
        if runs and not self._dry_run:
            self._shrink(path)

    def _old(self, experiment: str, kind: str, view_type: int) -> list[Run]:
        # A run that is still open has no end time.
        ended = f"tags.kind = '{kind}' and attributes.end_time < {int(self._before * 1_000)}"
        return list(find_runs(experiment, ended, view_type))

    def _clean_files(self, experiment: Experiment) -> set[str]:
        """Free the unused files of an experiment's old trainings, and return their runs' ids."""
        found = filter(is_ours, self._old(experiment.experiment_id, "training", ViewType.ALL))
        trainings = {run.info.run_id: run for run in found}
        has_candidates = self._versions and trainings
        unused = self._unused_versions(experiment.name, trainings) if has_candidates else set()
        # One search for all of them, where a year of trainings would take one each.
        kept: set[str] = set()
        with suppress(UserError):
            versions = stored_versions(experiment.name) if trainings else []
            kept = {str(version.run_id) for version in versions} - unused
        for run_id, training in trainings.items():
            self._remove_unused_files(training, run_id in unused, run_id in kept)
        return set(trainings)

    def _clean_trials(self, experiment: str, trainings: set[str]) -> None:
        view_type = ViewType.ALL if outside_uri() is None else ViewType.ACTIVE_ONLY
        # Learner runs stay and grow many, so only those of old trials are read.
        training_of = cache(_parent_of)
        for trial in self._old(experiment, "trial", view_type):
            run_id, learner = trial.info.run_id, trial.data.tags.get(PARENT)
            if learner and training_of(learner) in trainings and not _versions_of(run_id):
                self._delete_run(run_id)

    def _delete_run(self, run_id: str) -> None:
        self._freed.trial_runs += 1
        if self._dry_run:
            return
        if outside_uri() is None:
            private_api.mlflow_erase_run(client(), run_id)
        else:
            client().delete_run(run_id)

    def _unused_versions(self, name: str, trainings: dict[str, Run]) -> set[str]:
        """Delete these trainings' versions, but for those still needed. Returns their runs."""
        runs: set[str] = set()
        # An experiment need not have a model, nor a champion an earlier one.
        with suppress(UserError), champions(name) as model:
            needed = {*aliases(name).values(), max(model.versions, default=0)}
            with suppress(UserError):
                needed.add(model.previous())
            for number, version in model.versions.items():
                # The gate remembers a rejection by its version.
                is_needed = number in needed or REJECTED in version.tags
                if is_needed or version.run_id not in trainings:
                    continue
                # "Promote model" in MLflow's UI makes another version of the same files.
                if len(_versions_of(version.run_id)) == 1:
                    runs.add(version.run_id)
                    if not self._dry_run:
                        client().delete_model_version(name, str(number))
        self._freed.versions += len(runs)
        return runs

    def _remove_unused_files(self, training: Run, lost_version: bool, is_kept: bool) -> None:
        """Without a version a training loses its model, and if it failed or was deleted, all."""
        info = training.info
        if (folder := private_api.mlflow_local_folder(info.artifact_uri)) is None:
            return
        for partial in folder.glob(".partial-*"):
            self._remove(partial)
        if is_kept:
            return
        is_shown = info.status == "FINISHED" and info.lifecycle_stage == "active"
        parts = [folder / MODEL_FOLDER, folder / RECORD_FOLDER] if is_shown else [folder]
        if any(map(Path.exists, parts)) and (lost_version or not _versions_of(info.run_id)):
            self._freed.unregistered_models += (folder / MODEL_FOLDER).exists() and not lost_version
            for part in parts:
                self._remove(part)

    def _shrink(self, database: Path) -> None:
        size = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
        # A store that is busy, or has no room for a copy, keeps its size and reuses it.
        with closing(sqlite3.connect(database)) as store, suppress(sqlite3.OperationalError):
            before = store.execute(size).fetchall()[0][0]
            store.execute("VACUUM")
            self._freed.bytes += max(before - store.execute(size).fetchall()[0][0], 0)
            store.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _experiments() -> list[Experiment]:
    if not has_store():
        return []
    found = page = client().search_experiments(ViewType.ALL)
    while page.token:
        page = client().search_experiments(ViewType.ALL, page_token=page.token)
        found += page
    return list(found)


def _parent_of(run_id: str) -> str | None:
    # The run may have been erased.
    with suppress(MlflowException):
        return client().get_run(run_id).data.tags.get(PARENT)
    return None


def _versions_of(run_id: str) -> list[ModelVersion]:
    """Up to two of the versions that use a run's files."""
    return list(client().search_model_versions(f"run_id = '{run_id}'", max_results=2))
