import numpy as np
import pytest
from dependent_tables import wander
from sklearn import metrics as reference

from lotcast.metrics.scores import METRICS, LabelledPredictions, all_scores
from lotcast.metrics.tails import heavy_tail_rmse
from lotcast.metrics.uncertainty import independent_stretches, score_interval


def classified(classes, seed, rows=300):
    random = np.random.default_rng(seed)
    truth = random.integers(0, classes, rows)
    # Rounded, so that there are ties.
    odds = np.round(random.random((rows, classes)) + 0.5 * np.eye(classes)[truth], 1) + 0.1
    predicted = odds / odds.sum(axis=1, keepdims=True)
    return LabelledPredictions(
        truth, predicted, predicted.argmax(axis=1), 1 if classes == 2 else None
    )


@pytest.mark.parametrize("classes", [2, 4])
def test_classification_scores_match_scikit_learn(classes):
    p, average = classified(classes, 0), "binary" if classes == 2 else "macro"
    chances = p.predicted[:, 1] if classes == 2 else p.predicted
    assert all_scores(p, ordered=True) == pytest.approx(
        {
            "log_loss": reference.log_loss(p.truth, p.predicted),
            "accuracy": reference.accuracy_score(p.truth, p.chosen),
            "f1": reference.f1_score(p.truth, p.chosen, average=average),
            "precision": reference.precision_score(p.truth, p.chosen, average=average),
            "recall": reference.recall_score(p.truth, p.chosen, average=average),
            "roc_auc": reference.roc_auc_score(p.truth, chances, multi_class="ovr"),
            "quadratic_kappa": reference.cohen_kappa_score(p.truth, p.chosen, weights="quadratic"),
        }
    )


def test_regression_scores_match_scikit_learn():
    truth, predicted = 1e6 + np.random.default_rng(0).normal(size=(2, 200)).cumsum(axis=0)
    assert all_scores(LabelledPredictions(truth, predicted[:, None], predicted)) == pytest.approx(
        {
            "rmse": reference.root_mean_squared_error(truth, predicted),
            "mae": reference.mean_absolute_error(truth, predicted),
            "r2": reference.r2_score(truth, predicted),
        }
    )


@pytest.mark.parametrize("lot_size", [1, 20])
def test_the_interval_covers_the_true_score(lot_size):
    random, covered = np.random.default_rng(0), 0
    units = np.arange(600) // lot_size
    for _ in range(100):
        errors = random.normal(size=units.max() + 1)[units]
        predictions = LabelledPredictions(np.zeros(600), errors[:, None], errors)
        lower, upper = score_interval(METRICS["mae"], predictions, units)
        covered += lower < np.sqrt(2 / np.pi) < upper
    assert 89 <= covered <= 99


def test_stretches_are_joined_only_if_errors_are_slow():
    stretches = np.arange(1_200) // 30
    errors = [wander(np.random.default_rng(0), (1_200, 1), memory) for memory in (0, 0.99)]
    assert [independent_stretches(e, stretches).max() + 1 for e in errors] == [40, 10]


def test_the_interval_allows_for_the_rare_rows_of_a_heavy_tail():
    random, covered = np.random.default_rng(0), 0
    for _ in range(40):
        predicted = np.exp(1.3 * random.normal(size=400))
        truth = predicted * (1 + 0.2 * random.normal(size=400))
        predictions = LabelledPredictions(truth, predicted[:, None], predicted)
        lower, upper = score_interval(METRICS["rmse"], predictions, np.arange(400))
        covered += lower < 0.2 * np.exp(1.3**2) < upper
    assert covered >= 37


@pytest.mark.parametrize("rows", [400, 4_000])
@pytest.mark.parametrize("share, size", [(0, 1), (0.2, 5), (0.03, 20)])
def test_a_second_cluster_of_errors_is_no_heavy_tail(rows, share, size):
    random = np.random.default_rng(0)
    truth = random.normal(size=rows) * np.where(random.random(rows) < share, size, 1)
    assert heavy_tail_rmse(LabelledPredictions(truth, np.zeros((rows, 1)), 0 * truth)) is None
