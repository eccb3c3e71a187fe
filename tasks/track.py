"""The MLflow run of a training, and the journal that makes it resumable."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version

import yaml
from prefect.runtime import flow_run

from lotcast.launch import Launch
from lotcast.tracking.run import Run, open_run
from lotcast.tracking.trial_log import TrialLog
from lotcast.training.trials import Journal


@dataclass(frozen=True)
class Tracking:
    run: Run
    trials: TrialLog
    journal: Journal


@contextmanager
def track_training(launch: Launch) -> Iterator[Tracking]:
    problem = launch.intake.problem
    recipe = problem.resolved_recipe | {"budget": launch.budget.seconds}
    tags = {"kind": "training", "data_digest": problem.digest, "prefect_flow_run": flow_run.id}
    identity = json.dumps([problem.digest, recipe, version("lotcast")], sort_keys=True)
    key = hashlib.sha256(identity.encode()).hexdigest()[:24]
    journal = Journal(launch.workspace.folder("trials") / key)
    with open_run(problem.name, problem.name, tags) as run:
        shape = {"rows": len(problem.truth), "features": len(problem.roles.features)}
        run.log(params=recipe | shape | {"fold_plan": launch.intake.plan.kind})
        with run.artifacts() as folder:
            text = yaml.safe_dump(recipe, allow_unicode=True, sort_keys=False)
            (folder / "recipe.yaml").write_text(text, encoding="utf-8")
        trials = TrialLog(run)
        try:
            yield Tracking(run, trials, journal)
        except BaseException:
            trials.close("KILLED")
            raise
        trials.close()
    journal.clear()
