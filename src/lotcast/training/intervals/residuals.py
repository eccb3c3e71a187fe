"""Every prediction that a training made for rows that the predicting members had not seen."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix, Predictions, Rows
from lotcast.training.evaluation import Evaluation
from lotcast.training.learning_curve import model_share

_MOST_ROWS = 20_000
_FEWEST_ROWS = 2_000
_MOST_FEATURE_VALUES = 1_500_000
_MOST_SCORES = 150_000


@dataclass(frozen=True)
class Residuals:
    """Held-out and validation predictions together, so a row may occur twice."""

    rows: Rows
    features: Matrix
    cardinalities: Array
    truth: Array
    predicted: Predictions
    #: Shared by predictions from the same fitted members.
    fold: Array
    is_held_out: Array
    #: How many different rows there were before sampling.
    available: int
    #: Roughly how much of the squared error is the model's own, rather than the process's noise.
    model_share: float
    #: The rows that the predicting members had learnt from, as a share of all.
    learnt_from: float
    #: Whether a member learns the target's logarithm, which suggests errors that grow with it.
    are_relative: bool

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def repeats(self) -> float:
        """How often a row occurs, on average."""
        return len(self.rows) / len(np.unique(self.rows))

    def levels(self, column: int) -> int:
        """How many categories a feature has. A number has none, nor has the prediction."""
        return int(self.cardinalities[column]) if column >= 0 else 0


def collect_residuals(evaluation: Evaluation) -> Residuals:
    """The held-out predictions, and the search's own if those are for other rows."""
    data, plan, choice = (
        evaluation.prepared.data,
        evaluation.prepared.plan,
        evaluation.choices.shipped,
    )
    splits, predicted = list(plan.outer), evaluation.held_out.predictions.predicted
    if not plan.is_cross_validated:
        splits = [evaluation.ensembles[0][0], *choice.validation.plan.folds]
        predicted = np.concatenate([predicted, choice.predicted])
    rows = np.concatenate([split.test for split in splits])
    fold = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
    most = min(_MOST_FEATURE_VALUES // data.width, _MOST_SCORES // predicted.shape[1])
    most = min(max(most, _FEWEST_ROWS), _MOST_ROWS)
    kept = np.sort(np.random.default_rng(0).permutation(len(rows))[:most])
    learnt = np.array([len(split.train) for split in splits])[fold].mean()
    return Residuals(
        rows=rows[kept],
        features=data.features[rows[kept]],
        cardinalities=data.cardinalities,
        truth=data.target[rows[kept]],
        predicted=predicted[kept].astype(np.float64),
        fold=fold[kept],
        is_held_out=kept < len(evaluation.rows),
        available=int(np.count_nonzero(np.bincount(rows))),
        model_share=model_share(data, *evaluation.ensembles[0], rows[kept], predicted[kept]),
        learnt_from=float(learnt / len(data)),
        are_relative=any(trial.config.takes_logarithm for trial in choice.trials),
    )
