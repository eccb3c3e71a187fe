"""Register the model as a new version."""

from lotcast.models.model import FittedModel, Identity
from lotcast.operations.launch import Launch
from lotcast.operations.tracking import registry
from lotcast.tasks import stage
from lotcast.tasks.track import Tracking


@stage
def register(launch: Launch, tracking: Tracking, model: FittedModel) -> Identity:
    launch.progress.stage("registering")
    identity = registry.register(model, launch.intake.problem.name, tracking.run)
    tags = {"version": identity.version, "ensemble": model.card.method}
    tracking.run.log(tags=tags | {"mlflow.runName": f"{identity.name} v{identity.version}"})
    if threshold := model.ensemble.threshold:
        tracking.run.log(metrics={"threshold": threshold.probability})
    return identity
