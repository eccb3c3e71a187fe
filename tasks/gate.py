"""Decide whether the new version becomes the champion."""

from lotcast.gate import Decision, judge_first
from lotcast.launch import Launch
from lotcast.model import Model
from lotcast.tasks import stage
from lotcast.tasks.track import Tracking
from lotcast.tracking import registry
from lotcast.tracking.store import client
from lotcast.training.evaluation import Evaluation
from lotcast.training.selection import Choice


@stage
def gate(
    launch: Launch, tracking: Tracking, model: Model, choices: list[Choice], evaluation: Evaluation
) -> Decision:
    assert model.identity is not None
    name, version = model.identity.name, str(model.identity.version)
    with launch.workspace.lock(f"promote-{name}"):
        if registry.CHAMPION in registry.aliases(name):
            decision = Decision(False, "There is a champion already.")
        else:
            decision = judge_first(model, evaluation.held_out)
        client().set_model_version_tag(name, version, "gate_reason", decision.reason)
        alias = registry.CHAMPION if decision.promoted else registry.CHALLENGER
        client().set_registered_model_alias(name, alias, version)
    return decision
