"""The MLflow run of a training, and what is logged to it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pandas as pd
import yaml

from lotcast.analysis.report import GateOutcome, write_report
from lotcast.analysis.report.training_plots import training_plots
from lotcast.models.model import FittedModel
from lotcast.operations.tracking.markdown import direction
from lotcast.operations.tracking.pages import add_views
from lotcast.operations.tracking.promotion import Promotion
from lotcast.operations.tracking.run import Run, open_run
from lotcast.operations.tracking.standing import awaits_approval, finding
from lotcast.operations.tracking.store import client
from lotcast.operations.tracking.trial_log import TrialLog
from lotcast.operations.workspace.claims import resumable_folder
from lotcast.operations.workspace.home import Workspace
from lotcast.tables import write_table
from lotcast.training.evaluation import Evaluation
from lotcast.training.ingestion.stages import Prepared
from lotcast.training.learner_comparison import compare_models, comparison_chart
from lotcast.training.tuning.trials import Journal


@dataclass(frozen=True)
class Tracking:
    """Where a training's trials and results go."""

    run: Run
    trials: TrialLog
    #: Lets the same command resume an interrupted search.
    journal: Journal


def start_mlflow_run(prepared: Prepared, training: ExitStack) -> Tracking:
    """Open the run and log the recipe. The run ends when `training` does."""
    return training.enter_context(_tracking(prepared))


@contextmanager
def _tracking(prepared: Prepared) -> Iterator[Tracking]:
    problem, fingerprint = prepared.problem, prepared.fingerprint
    recipe = problem.resolved_recipe | {"budget": problem.budget_seconds}
    tags = {"kind": "training", "data_digest": problem.digest, "fingerprint": fingerprint}
    with resumable_folder(Workspace.current(), "trials", fingerprint) as folder:
        journal = Journal(folder)
        with open_run(problem.name, problem.name, tags) as run, TrialLog(run) as trials:
            add_views(client().get_experiment(run.experiment))
            shape = {"rows": len(problem.truth), "features": len(problem.roles.features)}
            run.log(params=recipe | shape | {"fold_plan": prepared.plan.kind})
            run.log_table(problem.name, problem.digest)
            with run.artifacts() as artifacts:
                text = yaml.safe_dump(recipe, allow_unicode=True, sort_keys=False)
                (artifacts / "recipe.yaml").write_text(text, encoding="utf-8")
            yield Tracking(run, trials, journal)
        journal.clear()


def log_results(model: FittedModel, evaluation: Evaluation, tracking: Tracking) -> None:
    """Log the trials, the scores, the leaderboard and the plots."""
    tracking.trials.finish()
    score = model.card.score
    metrics = score.others | dict(zip(("score_lower", "score_upper"), score.interval, strict=True))
    metrics |= {"score": score.value, "baseline_score": score.baseline, "scored_rows": score.rows}
    if threshold := model.ensemble.threshold:
        metrics["threshold"] = threshold.probability
    metric = f"{score.metric} ({direction(score.metric)})"
    tracking.run.log(metrics=metrics, tags={"ensemble": model.card.method, "metric": metric})
    plots = training_plots(model, evaluation.choices)
    with tracking.run.artifacts() as folder:
        write_table([pd.DataFrame(model.card.leaderboard)], folder / "leaderboard.csv")
        if (comparison := compare_models(evaluation)) is not None:
            write_table([comparison], folder / "comparison.csv")
            plots["comparison"] = comparison_chart(comparison)
        (folder / "plots").mkdir()
        for name, picture in plots.items():
            # MLflow's Compare page shows only top-level files, and scripts look in plots/.
            for place in (folder, folder / "plots"):
                (place / f"{name}.svg").write_text(picture, encoding="utf-8")


def log_report(model: FittedModel, promotion: Promotion, run: Run) -> None:
    """Log the model's report, with the gate's decision."""
    reason = promotion.reason
    if awaits_approval(reason):
        reason = f"{finding(reason)} The registry shows whether it has been approved since."
    with run.artifacts() as folder:
        write_report(model, folder / "report.html", GateOutcome(promotion.promoted, reason))
