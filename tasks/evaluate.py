"""Score on held-out rows."""

from lotcast.operations.launch import Launch
from lotcast.tasks import stage
from lotcast.tasks.track import Tracking
from lotcast.training.evaluation import Evaluation, evaluate_held_out
from lotcast.training.fitting.refit import Refits


@stage
def evaluate(launch: Launch, tracking: Tracking, refits: Refits) -> Evaluation:
    launch.progress.stage("scoring")
    ensembles = [(split, pending.result()) for split, pending in refits.held_out]
    evaluation = evaluate_held_out(launch.intake.prepared, ensembles)
    score = evaluation.score
    bounds = dict(zip(("score_lower", "score_upper"), score.interval, strict=True))
    summary = {"score": score.value, "baseline_score": score.baseline, "scored_rows": score.rows}
    tracking.run.log(metrics=score.others | summary | bounds)
    return evaluation
