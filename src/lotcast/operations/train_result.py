"""What a training hands back."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from lotcast.analysis.model import Model
from lotcast.models.contents import describe_contents
from lotcast.training.gate.rule import Cause
from lotcast.training.pipeline import Trained


@dataclass(frozen=True)
class TrainResult:
    """The version that a training registered, its score, and the gate's decision."""

    name: str
    version: int
    run_id: str
    #: Labelled rows used.
    rows: int
    task: str
    metric: str
    score: float
    #: The 95% interval.
    score_interval: list[float]
    baseline_score: float
    promoted: bool
    #: What holds it back: see docs/promotion.md. None if it is promoted.
    cause: Cause | None
    #: Why it was or was not promoted.
    reason: str
    resumed_trials: int
    trials: int
    split: str
    ensemble: str
    #: The chance from which a class is predicted, if that is not simply the likeliest.
    threshold: float | None
    scores: dict[str, float] = field(repr=False)
    leaks: list[str] = field(repr=False)
    notes: list[str] = field(repr=False)
    #: What the model holds of the training rows, in words.
    holds: str = field(repr=False)
    leaderboard: list[dict[str, Any]] = field(repr=False)
    #: Each segment's held-out rows, score, baseline and drivers.
    segments: list[dict[str, Any]] = field(repr=False)
    #: Each clear sensor's dead time and smoothing, in seconds or in the time column's unit.
    delays: list[dict[str, Any]] = field(repr=False)
    #: Seconds into the command at which each stage began.
    timings: dict[str, float] = field(repr=False)
    model: Model = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        """What `lotcast train --json` prints: every field but the model."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "model"}


def train_result(
    trained: Trained, cause: Cause | None, reason: str, timings: dict[str, float]
) -> TrainResult:
    """The result of a training whose model has been registered."""
    model, search = trained.model, trained.evaluation.choices.search
    assert model.identity is not None
    card, score = model.card, model.card.score
    return TrainResult(
        name=model.identity.name,
        version=model.identity.version,
        run_id=model.identity.run_id,
        rows=card.rows,
        task=model.target.task,
        metric=score.metric,
        score=score.value,
        score_interval=score.interval,
        baseline_score=score.baseline,
        promoted=cause is None,
        cause=cause,
        reason=reason,
        resumed_trials=search.resumed,
        trials=len(search.trials),
        split=card.split,
        ensemble=card.method,
        threshold=threshold.probability if (threshold := model.ensemble.threshold) else None,
        scores=score.others,
        leaks=card.leaks,
        notes=card.notes,
        holds=describe_contents(model),
        leaderboard=card.leaderboard,
        segments=list(map(asdict, model.findings.segments)),
        delays=list(map(asdict, model.history.delays if model.history else [])),
        timings=timings,
        model=Model.of(model),
    )
