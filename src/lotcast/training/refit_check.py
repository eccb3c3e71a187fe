"""Check that the ensemble to ship is as good as those that gave its score."""

from dataclasses import replace

import numpy as np

from lotcast.metrics.scores import METRICS
from lotcast.metrics.uncertainty import relative_advantage
from lotcast.training.evaluation import Evaluation
from lotcast.training.ingestion.folds import sampled
from lotcast.training.refit.pending import Refit

_MOST_ROWS = 1_000
#: A refit fails if it loses this share of the score, with this much confidence.
_MARGIN, _CONFIDENCE = 0.02, 0.99


def check_refit(shipped: Refit, evaluation: Evaluation) -> Refit:
    """Keep the refit, or else ship an ensemble that was scored.

    The refit has learnt from the held-out rows, so it must predict them no worse than ensembles
    that had not. If it does, the score is not its own.
    """
    data = evaluation.prepared.data
    at = sampled(np.arange(len(evaluation.rows)), _MOST_ROWS)
    held_out, loss = evaluation.held_out.take(at), METRICS["log_loss" if data.classes else "rmse"]
    predicted = shipped.ensemble.predict(data.features[evaluation.rows[at]])
    own = replace(held_out.predictions, predicted=predicted)
    gain = relative_advantage(loss, own, held_out.predictions, held_out.units)
    if gain.bound(_CONFIDENCE) >= -_MARGIN:
        return shipped
    split, scored = evaluation.ensembles[0]
    note = (
        f"The fit on all rows went wrong: its {loss.name} is {loss(own):.4g} on rows that it "
        f"learnt from, against {loss(held_out.predictions):.4g} for fits that had not seen them. "
        f"The model is one of those instead, which learnt from {len(split.train):,} rows."
    )
    return Refit(scored, evaluation.choices.held_out[0], [note])
