"""Each learner alone beside the ensemble, on the rows of the honest score."""

import numpy as np
import pandas as pd

from lotcast.core.arrays import Matrix, Predictions
from lotcast.core.charts import Axis, Series, plane
from lotcast.metrics.scores import METRICS, LabelledPredictions
from lotcast.models.ensemble import Ensemble, choose
from lotcast.training.evaluation import Evaluation

#: Every member predicts the held-out rows once more, which must stay cheap.
_MOST_ROWS = 5_000
_CLASS_METRICS = ["accuracy", "precision", "recall", "f1", "log_loss"]
_REGRESSION_METRICS = ["rmse", "mae", "r2"]


def _by_learner(ensemble: Ensemble, features: Matrix) -> dict[str, Predictions]:
    """Several members of one learner are averaged."""
    learners = np.array([fits[0].config.learner for fits in ensemble.members])
    predicted = ensemble.member_predictions(features)
    return {str(name): predicted[learners == name].mean(axis=0) for name in learners}


def compare_models(evaluation: Evaluation) -> pd.DataFrame | None:
    """One row per learner that every outer split's ensemble has, and last the ensemble's."""
    whole, features = evaluation.inspected.predictions, evaluation.prepared.data.features
    if len(whole.truth) > _MOST_ROWS:
        return None
    parts = [_by_learner(model, features[split.test]) for split, model in evaluation.ensembles]
    rivals = []
    for name in parts[0]:
        if all(name in part for part in parts):
            predicted = np.concatenate([part[name] for part in parts])
            alone = LabelledPredictions(
                whole.truth, predicted, choose(predicted, None), whole.positive
            )
            rivals.append((name, alone))
    metrics = _CLASS_METRICS if whole.predicted.shape[1] > 1 else _REGRESSION_METRICS
    return pd.DataFrame(
        {"model": name, **{metric: METRICS[metric](predictions) for metric in metrics}}
        for name, predictions in [*rivals, ("ensemble", whole)]
    )


def comparison_chart(table: pd.DataFrame) -> str:
    """The table of `compare_models`, as SVG."""
    # Only the metrics that share a scale, side by side so that equal scores all show.
    metrics = [name for name in table.columns if name not in ("model", "log_loss", "r2")]
    offsets = 0.12 * (np.arange(len(metrics)) - (len(metrics) - 1) / 2)
    series = [
        Series(np.arange(len(table)) + offset, table[metric].to_numpy(), metric, "dots")
        for metric, offset in zip(metrics, offsets, strict=True)
    ]
    return plane(
        series,
        Axis("Model", categories=table["model"].tolist()),
        Axis("Held-out score", percent="accuracy" in metrics),
        title="Single models and the ensemble",
    )
