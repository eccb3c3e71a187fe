"""The honest score, with its interval and a naive baseline."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Predictions, Rows
from lotcast.metrics.held_out import HeldOut
from lotcast.metrics.losses import signed_errors
from lotcast.metrics.scores import LabelledPredictions
from lotcast.metrics.tails import heavy_tail_rmse
from lotcast.models.card import Score
from lotcast.models.ensemble import Ensemble, choose
from lotcast.models.scoring import naive_predictions, summarise
from lotcast.models.wording import figure
from lotcast.training.context import RunContext
from lotcast.training.ensembling.out_of_fold import OutOfFold
from lotcast.training.ensembling.selection import Choices
from lotcast.training.ingestion.folds import Split
from lotcast.training.ingestion.stages import Prepared
from lotcast.training.learning_curve import for_shipped_model, model_share
from lotcast.training.refit.pending import Refit
from lotcast.training.refit.refits import fit_held_out

#: A note says so if rows that the table lacks may raise the RMSE by this factor.
_RARE_ROWS = 1.25


@dataclass(frozen=True)
class Evaluation:
    """How the choices did on rows that had no part in choosing or fitting them."""

    choices: Choices
    score: Score
    held_out: HeldOut
    #: Where the held-out rows are in the training table, outer split after outer split.
    rows: Rows
    #: For the first few outer splits, an ensemble that never saw its test rows.
    ensembles: list[tuple[Split, Ensemble]]
    #: Likewise for the splits on which the gate walks forward.
    walked: list[tuple[Split, Ensemble]]
    notes: list[str]

    @property
    def prepared(self) -> Prepared:
        """The rows that were trained on."""
        return self.choices.search.plan.prepared

    @property
    def inspected(self) -> HeldOut:
        """The held-out rows that `ensembles` predict, which come first."""
        return self.held_out.take(np.arange(sum(len(split.test) for split, _ in self.ensembles)))


def predict_held_out(
    prepared: Prepared,
    ensembles: list[tuple[Split, Ensemble]],
    known: list[tuple[Split, Ensemble, Predictions]] | None = None,
) -> tuple[LabelledPredictions, LabelledPredictions]:
    """Each ensemble's predictions for its split's test rows, and the naive baseline's.

    Predictions that are `known` already follow them.
    """
    problem, features, parts, naive = prepared.problem, prepared.data.features, [], []
    made = [(split, fit, fit.predict(features[split.test])) for split, fit in ensembles]
    for split, ensemble, predicted in made + (known or []):
        truth, learnt = problem.truth[split.test], problem.truth[split.train]
        chosen = choose(predicted, ensemble.threshold)
        parts.append(LabelledPredictions(truth, predicted, chosen, problem.target.positive))
        history = problem.history
        rivals = history.baselines(problem.frame.iloc[split.test]) if history else []
        naive.append(naive_predictions(problem.target, problem.metric.name, learnt, truth, rivals))
    return LabelledPredictions.join(parts), LabelledPredictions.join(naive)


def evaluate(choices: Choices, context: RunContext, shipped: Refit | None = None) -> Evaluation:
    """Score on held-out rows. On a large table the fits are sized by the `shipped` one."""
    prepared, refits = choices.search.plan.prepared, fit_held_out(choices, context, shipped)
    problem, plan = prepared.problem, prepared.plan
    fitted = [(split, refit.ensemble) for split, refit in refits]
    ensembles, walked, known = fitted[: plan.inspected], fitted[plan.inspected :], []
    for split, choice in list(zip(plan.outer, choices.held_out, strict=True))[plan.inspected :]:
        # The trials have predicted these rows already, so no further fit is needed.
        _, own = OutOfFold(choices.search.plan).divide(split.test)
        ensemble, features = choice.ensemble([]), prepared.data.features[split.test]
        known.append((split, ensemble, ensemble.combine(own.predictions(choice.trials), features)))
    rows = np.concatenate([split.test for split in plan.outer])
    predictions, baseline = predict_held_out(prepared, ensembles, known)
    held_out = HeldOut(problem.keys[rows], plan.units(rows), predictions, baseline)
    score, notes = _score(prepared, ensembles, held_out, rows)
    notes = [note for _, refit in refits for note in refit.notes] + notes
    return Evaluation(choices, score, held_out, rows, ensembles, walked, notes)


def _score(
    prepared: Prepared, ensembles: list[tuple[Split, Ensemble]], held_out: HeldOut, rows: Rows
) -> tuple[Score, list[str]]:
    """The score to report, and notes on how to read it."""
    problem, plan, data, notes = prepared.problem, prepared.plan, prepared.data, []
    metric, predictions, baseline = problem.metric, held_out.predictions, held_out.baseline
    units = plan.independent_units(rows, signed_errors(predictions.truth, predictions.predicted))
    if name := problem.structure and problem.structure.doubtful:
        notes.append(
            f"The table cannot say whether the values of {name!r} come back, so the score is for "
            f"new ones. For known ones, {metric.name} is {figure(metric(predictions))}. "
            "If they come back, list it under --keep, and if they never do, give --lot."
        )
        column, as_new = prepared.preprocessor.sources.index(name), []
        for split, ensemble in ensembles:
            features = data.features[split.test]
            features[:, column] = np.nan
            as_new.append((split, ensemble, ensemble.predict(features)))
        predictions, baseline = predict_held_out(prepared, [], as_new)
        units = data.features[rows[: len(predictions.truth)], column]
    costs = problem.recipe.costs
    score = summarise(problem.target, metric.name, predictions, baseline, units, costs)
    if plan.is_cross_validated:
        unseen = 1 - float(np.mean([len(split.train) for split in plan.outer])) / len(plan.rows)
        share = model_share(data, *ensembles[0], rows, held_out.predictions.predicted)
        score = for_shipped_model(score, metric, share * unseen)
    if metric.name == "rmse" and (heavy_tail_rmse(predictions) or 0) > _RARE_ROWS * score.value:
        notes.append(
            f"{problem.target.name!r} has a heavy tail, so its RMSE rests on rare large values, "
            f"of which the table has few. On new rows it may be as high as "
            f"{figure(score.interval[1])}. For a steadier score, give --metric mae."
        )
    return score, notes
