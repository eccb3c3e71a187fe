"""The MLflow run of a training, and the journal that makes it resumable."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import yaml

from lotcast.operations.launch import Launch
from lotcast.operations.tracking.run import Run, open_run
from lotcast.operations.tracking.trial_log import TrialLog
from lotcast.operations.workspace.claims import resumable_folder
from lotcast.training.tuning.trials import Journal


@dataclass(frozen=True)
class Tracking:
    run: Run
    trials: TrialLog
    journal: Journal


@contextmanager
def track_training(launch: Launch) -> Iterator[Tracking]:
    problem = launch.intake.problem
    recipe = problem.resolved_recipe | {"budget": launch.budget.seconds}
    tags = {"kind": "training", "data_digest": problem.digest, "fingerprint": launch.fingerprint}
    with resumable_folder(launch.workspace, "trials", launch.fingerprint) as folder:
        journal = Journal(folder)
        with open_run(problem.name, problem.name, tags) as run:
            shape = {"rows": len(problem.truth), "features": len(problem.roles.features)}
            run.log(params=recipe | shape | {"fold_plan": launch.intake.plan.kind})
            run.log_table(problem.name, problem.digest)
            with run.artifacts() as artifacts:
                text = yaml.safe_dump(recipe, allow_unicode=True, sort_keys=False)
                (artifacts / "recipe.yaml").write_text(text, encoding="utf-8")
            trials = TrialLog(run)
            try:
                yield Tracking(run, trials, journal)
            except BaseException:
                trials.abandon()
                raise
            trials.close()
        journal.clear()
