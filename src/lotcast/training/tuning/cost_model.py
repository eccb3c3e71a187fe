"""What it will cost to fit trials again once the search is over, in core seconds."""

from collections.abc import Iterable

from lotcast.training.ingestion.folds import Split
from lotcast.training.tuning.planning import SearchPlan
from lotcast.training.tuning.trials import Trial


def row_ratios(plan: SearchPlan, splits: list[Split]) -> list[float]:
    """Per split, its training rows as a multiple of a trial's."""
    return [len(split.train) / plan.fit_rows for split in splits]


def refit_seconds(
    plan: SearchPlan, trials: Iterable[Trial], splits: list[Split] | None = None
) -> float:
    """The time to fit these trials on `splits`, by default on all that the plan needs."""
    total, ratios = 0.0, row_ratios(plan, splits or plan.refits)
    transformers: dict[tuple[str, ...], float] = {}
    for trial in trials:
        growth = plan.prepared.portfolio.specs[trial.config.learner].growth
        # The constant covers building the predictor and sending it back.
        total += sum(0.01 + 1.1 * trial.fit_seconds * ratio**growth for ratio in ratios)
        transformers[tuple(trial.config.transformers)] = trial.transform_seconds * sum(ratios)
    return total + sum(transformers.values())
