"""The pages of MLflow's UI that Lotcast links to, and the saved views of a model's runs."""

import json
from urllib.parse import quote

from mlflow.entities import Experiment

from lotcast.operations.tracking.store import client, outside_uri

#: Without it, MLflow opens on its pages for language models.
_MODE = "workflowType=machine_learning"
EXPERIMENTS_PAGE = f"#/experiments?{_MODE}"
_VIEW_TAG = "mlflow.sharedViewState."
_COLUMN_PIXELS = 170
_VIEWS = {
    "trainings": (
        "training",
        ["metrics.`score`", "tags.`metric`", "tags.`status`", "attributes.`Models`"],
    ),
    "trials": ("trial", ["metrics.`validation_rmse`", "metrics.`validation_log_loss`"]),
}


def trainings_page(experiment: str) -> str:
    """A model's trainings with their scores, without the trials."""
    return f"#/experiments/{experiment}/runs?{_MODE}&viewStateShareKey=trainings"


def run_page(experiment: str, run_id: str, artifact: str | None = None) -> str:
    """A run, or one of its files."""
    file = f"/artifacts/{artifact}" if artifact else ""
    return f"#/experiments/{experiment}/runs/{run_id}{file}?{_MODE}"


def model_page(name: str, version: int | None = None) -> str:
    """A model in the registry, or one of its versions."""
    return f"#/models/{quote(name, safe='')}{f'/versions/{version}' if version else ''}?{_MODE}"


def add_views(experiment: Experiment) -> None:
    """Make the experiment open on its runs, and give it the views. What a user changed stays."""
    tags = {"mlflow.experimentKind": "custom_model_development"}
    for view, (kind, shown) in _VIEWS.items():
        state = {
            "searchFilter": f"tags.kind = '{kind}'",
            "selectedColumns": shown,
            "columnOrder": shown,
            "columnWidths": dict.fromkeys(shown, _COLUMN_PIXELS),
        }
        saved = {"name": view.capitalize(), "createdAt": experiment.creation_time or 0}
        tags[_VIEW_TAG + view] = json.dumps(saved | {"state": json.dumps(state)})
    for key in tags.keys() - experiment.tags.keys():
        client().set_experiment_tag(experiment.experiment_id, key, tags[key])


def trainings_pages() -> dict[str, str]:
    """The page of trainings by model, the model that was trained last coming first."""
    pages = {}
    for model in client().search_registered_models(order_by=["last_updated_timestamp DESC"]):
        experiment = client().get_experiment_by_name(model.name)
        if experiment is None or experiment.lifecycle_stage == "deleted":
            continue
        # A shared store holds other people's experiments too.
        if outside_uri() is None or f"{_VIEW_TAG}trainings" in experiment.tags:
            add_views(experiment)
            pages[model.name] = trainings_page(experiment.experiment_id)
    return pages
