"""Register versions, and find them again by name, alias or number."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import requests
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from lotcast.core import private_api
from lotcast.core.errors import UserError, listing, suggestion
from lotcast.models.folder import IDENTITY, INSIDE_MLFLOW
from lotcast.models.model import FittedModel, Identity
from lotcast.operations.tracking.references import CHAMPION, MODEL_FOLDER, parse_reference
from lotcast.operations.tracking.run import Run
from lotcast.operations.tracking.standing import RANK, awaits_approval, finding, promoted_by_hand
from lotcast.operations.tracking.store import client, has_store
from lotcast.operations.workspace.home import Workspace

CHALLENGER = "challenger"
#: Versions that agree in these tags are the same model, but for chance.
ORIGIN_TAGS = ("data_digest", "recipe_digest")
_INCIDENTAL_KEYS = ("data", "labels", "traces", "seed", "budget", "approval", "floors")


def register(model: FittedModel, name: str, run: Run) -> Identity:
    """Log the model as the next version of `name`. It gets no alias here."""
    from lotcast.operations.tracking.packaging import write_mlflow_model

    with run.artifacts() as folder:
        write_mlflow_model(model, folder / MODEL_FOLDER)
    try:
        client().create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    score = model.card.score
    tags = {
        "target": model.target.name,
        "metric": score.metric,
        "score": score.value,
        "score_interval": json.dumps(score.interval),
        "baseline_score": score.baseline,
        "rows": model.card.rows,
        "split": model.card.split,
        "data_digest": model.card.data_digest,
        "recipe_digest": _recipe_digest(model),
    }
    source = f"{client().get_run(run.id).info.artifact_uri}/{MODEL_FOLDER}"
    with Workspace.current().lock("mlflow-create-version"):
        # A repeated call finds the version that an earlier one made but never heard of.
        made = client().search_model_versions(f"run_id = '{run.id}'")
        version = made[0] if made else client().create_model_version(name, source, run.id, tags)
    # MLflow's table of runs looks up the version only of a run that has this tag.
    logged = {"run_id": run.id, "artifact_path": MODEL_FOLDER, "flavors": {"python_function": {}}}
    history = [logged | {"utc_time_created": model.card.trained}]
    run.log(tags={"mlflow.log-model.history": json.dumps(history)})
    model.identity = Identity(name, int(version.version), run.id)
    # The number is known only now, and MLflow's own loader finds nothing but the files.
    with run.artifacts(f"{MODEL_FOLDER}/{INSIDE_MLFLOW.as_posix()}") as folder:
        (folder / IDENTITY).write_text(json.dumps(asdict(model.identity)))
    return model.identity


def _recipe_digest(model: FittedModel) -> str:
    recipe = {key: value for key, value in model.card.recipe.items() if key not in _INCIDENTAL_KEYS}
    return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:32]


def registered_model(name: str) -> RegisteredModel:
    """The registry's entry for `name`. If there is none, the error suggests a similar name."""
    if has_store():
        try:
            return client().get_registered_model(name)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
        if known := [model.name for model in client().search_registered_models()]:
            raise UserError(f"There is no model {name!r}. {suggestion(name, known)}")
    raise UserError(
        f"There is no model {name!r}: the workspace {Workspace.current().home} holds none. "
        "Train one with `lotcast train`, or point LOTCAST_HOME at another workspace."
    )


def aliases(name: str) -> dict[str, int]:
    """A model's aliases, each with its version number."""
    return {alias: int(version) for alias, version in registered_model(name).aliases.items()}


def versions(name: str) -> list[ModelVersion]:
    """A model's versions, oldest first. The champion's tags are true even after a move by hand."""
    known = aliases(name)
    return [_as_it_stands(version, known) for version in stored_versions(name)]


def _as_it_stands(version: ModelVersion, known: dict[str, int]) -> ModelVersion:
    # Not written back, since whoever only reads may not be allowed to write.
    if int(version.version) == known.get(CHAMPION):
        version.tags.update(promoted_by_hand(version.tags))
    return version


def stored_versions(name: str) -> list[ModelVersion]:
    """A model's versions as MLflow has them, oldest first."""
    query = f"name = '{registered_model(name).name}'"
    found = page = client().search_model_versions(query)
    while page.token:
        page = client().search_model_versions(query, page_token=page.token)
        found += page
    return sorted(found, key=lambda version: int(version.version))


def find_version(reference: str) -> ModelVersion:
    """Resolve NAME (its champion), NAME@alias or NAME/3."""
    name, alias, number = parse_reference(reference)
    known = aliases(name)
    if number is None and alias not in known:
        raise _no_alias(name, alias, known)
    try:
        found = client().get_model_version(name, str(known[alias] if number is None else number))
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        numbers = [version.version for version in reversed(versions(name))]
        raise UserError(f"{name!r} has no version {number}. It has {listing(numbers)}.") from error
    return _as_it_stands(found, known)


def _no_alias(name: str, alias: str, known: dict[str, int]) -> UserError:
    if not (existing := versions(name)):
        return UserError(f"{name!r} has no versions. Train one with `lotcast train`.")
    newest = existing[-1]
    if alias != CHAMPION:
        hint = suggestion(alias, known) if known else f"Use a version: {name}/{newest.version}."
        return UserError(f"{name!r} has no alias {alias!r}. {hint}")
    best = next((version for version in existing if version.tags.get(RANK) == "1"), newest)
    number, reason = best.version, best.tags.get("gate_reason", "")
    if awaits_approval(reason) or best.tags.get("gate_decision") == "promoted":
        return UserError(
            f"{name!r} has no champion, but version {number} has passed the gate. "
            f"{finding(reason)} To approve the best version, run `lotcast promote {name}`."
        )
    return UserError(
        f"{name!r} has no champion. {reason or 'No version has the alias.'} Train again, use the "
        f"best version as {name}/{number}, or run "
        f"`lotcast promote {name} --version {number} --force`."
    )


@contextmanager
def run_folder(run_id: str, path: str) -> Iterator[Path]:
    """A run's artifact folder on this machine, downloaded if it lies elsewhere."""
    try:
        artifacts = client().get_run(run_id).info.artifact_uri
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        raise UserError(f"The run {run_id} has been removed from MLflow. Train again.") from error
    if (folder := private_api.mlflow_local_folder(artifacts)) is not None:
        yield folder / path
    else:
        with tempfile.TemporaryDirectory() as scratch:
            yield _download(run_id, path, scratch)


def _download(run_id: str, path: str, scratch: str) -> Path:
    # A failed download hides its cause, so files count as lost only if the store lists none.
    try:
        if not client().list_artifacts(run_id, path):
            raise UserError(f"The run {run_id} has lost its {path!r} files. Train again.")
        return Path(client().download_artifacts(run_id, path, scratch))
    except (MlflowException, requests.RequestException) as error:
        raise ConnectionError(
            f"MLflow's artifact store did not deliver the {path!r} files of the run {run_id}. "
            "Check that it works, and try again."
        ) from error


def identity_of(version: ModelVersion) -> Identity:
    """A version's name, number and run. One that has no run is refused."""
    if not version.run_id:
        raise UserError(f"{version.name}/{version.version} was not registered by Lotcast.")
    return Identity(version.name, int(version.version), version.run_id)
