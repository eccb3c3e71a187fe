"""What a schedule runs. It is checked now, while somebody is there to read the answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lotcast.core.errors import UserError, counted
from lotcast.core.settings import check
from lotcast.recipes.recipe import Recipe, load_recipe
from lotcast.tables import ReadOptions, check_output, check_url, find_files, is_url, table_format

_NAME = re.compile(r"\w[\w.-]{0,99}")
_NAME_ENDINGS = {"training": "", "prediction": "-predict", "monitoring": "-monitor"}


@dataclass(frozen=True)
class ScheduledJob:
    """A checked training, prediction or monitoring job, ready to be scheduled."""

    kind: str
    model: str
    #: For the flow. Paths are absolute, and no secret is among them.
    parameters: dict[str, Any]
    notes: list[str]

    def schedule_name(self, given: str | None) -> str:
        """The `given` name if it is valid, or by default one made from the model's."""
        name = given or self.model + _NAME_ENDINGS[self.kind]
        if not _NAME.fullmatch(name):
            raise UserError(
                f"{name!r} cannot name a schedule. Give --as up to 100 letters, digits, '_', '.' "
                "and '-'."
            )
        return name


def training(
    recipe: str, data: str | None, budget: float | None, settings: dict[str, Any]
) -> ScheduledJob:
    """Check a recipe and its data, and return the job that trains with it."""
    from lotcast.training.ingestion.stages import ingest
    from lotcast.training.pipeline import prepare

    source = _source(data) if data else None
    if "traces" in settings:
        settings = settings | {"traces": list(map(_source, settings["traces"]))}
    resolved = _recipe(recipe, data=source, budget=budget, **settings)
    assert resolved.data is not None
    # A database is left alone: its password need only be where `lotcast up` runs.
    if any(map(is_url, (resolved.data, *resolved.traces))):
        model = resolved.model_name(resolved.target or "model")
    else:
        model = prepare(ingest(resolved)).problem.name
    parameters = {"recipe": _file(recipe), "data": source, "budget": budget, "settings": settings}
    return _job("training", model, parameters, resolved.data)


def prediction(
    model: str,
    data: str | None,
    output: str | None,
    per_lot: bool,
    lot: str | None,
    reading: dict[str, Any],
    traces: Sequence[str] = (),
) -> ScheduledJob:
    """Check a model, its data and the output path, and return the job that predicts."""
    parameters = _model_and_data(model, data, reading, traces)
    if output is None:
        raise UserError("Give -o, the file for the predictions, such as 'out/{date}.csv'.")
    path = Path(output).expanduser().resolve()
    table_format(path)
    check_output(path, [parameters["data"], *parameters["traces"]])
    parameters |= {"output": str(path), "per_lot": per_lot, "lot": lot}
    return _job("prediction", model_name(parameters["model"]), parameters, parameters["data"])


def monitoring(
    model: str,
    data: str | None,
    retrain: str | None,
    reading: dict[str, Any],
    traces: Sequence[str] = (),
) -> ScheduledJob:
    """Check a model, its data and any recipe to retrain with, and return the job that monitors."""
    parameters = _model_and_data(model, data, reading, traces)
    if retrain is not None:
        _recipe(retrain)
        parameters["retrain"] = _file(retrain)
    return _job("monitoring", model_name(parameters["model"]), parameters, parameters["data"])


def model_name(reference: str) -> str:
    """The model's name in NAME@alias or NAME/3, or the last part of a folder's path."""
    if Path(reference).is_absolute():
        return Path(reference).name
    return re.split("[@/]", reference.removeprefix("models:/"))[0]


def _job(kind: str, model: str, parameters: dict[str, Any], source: str) -> ScheduledJob:
    variables = re.findall(r"\$\{(\w+)\}", source) if is_url(source) else []
    notes = [f"{name} must be set where `lotcast up` runs." for name in variables]
    if not is_url(source) and not find_files(source):
        notes.append(f"There is no data at {source} yet. A run that finds none fails.")
    return ScheduledJob(
        kind, model, {key: value for key, value in parameters.items() if value}, notes
    )


def _recipe(recipe: str, **flags: Any) -> Recipe:
    resolved = load_recipe(recipe, **flags)
    if resolved.data is None:
        raise UserError(f"The recipe {recipe} names no table. Add `data` to it.")
    if not (resolved.target or resolved.labels):
        raise UserError(f"The recipe {recipe} names no column to predict. Add `target` to it.")
    for location in filter(None, (resolved.data, resolved.labels, *resolved.traces)):
        _source(location)
    _require_query(resolved.data, resolved.query)
    return resolved


def _model_and_data(
    model: str, data: str | None, reading: dict[str, Any], traces: Sequence[str]
) -> dict[str, Any]:
    from lotcast.models.folder import find_model_folder
    from lotcast.operations.loading import load

    if data is None:
        raise UserError("Give --data: the file, folder, glob or database URL with the new rows.")
    source = _source(data)
    _require_query(source, check(ReadOptions, reading, "the flags").query)
    if len(traces) != (wanted := len(load(model).traces)) and (traces or wanted > 1):
        raise UserError(
            f"{model} takes {counted(wanted, 'source')} of --traces, not {len(traces)}."
        )
    folder = Path(model).expanduser().resolve()
    reference = str(folder) if find_model_folder(folder) else model
    return {
        "model": reference,
        "data": source,
        "reading": reading,
        "traces": list(map(_source, traces)),
    }


def _require_query(source: str, query: str | None) -> None:
    if is_url(source) and not query:
        raise UserError("A database needs a query. Give --query, or `query` in the recipe.")


def _source(location: str) -> str:
    """Runs start in another folder, and Prefect stores and shows their parameters."""
    if not is_url(location):
        return str(Path(location).expanduser().absolute())
    check_url(location)
    if re.match(r"sqlite[\w+]*:///(?![/$]|\w:)", location):
        raise UserError(
            f"{location} is relative to a folder that a scheduled run does not start in. "
            "Give the whole path, as in sqlite:////srv/line.db."
        )
    return location


def _file(recipe: str) -> str:
    """A built-in recipe keeps its name."""
    path = Path(recipe).expanduser()
    return str(path.resolve()) if path.is_file() else recipe
