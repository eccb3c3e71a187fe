import numpy as np
import pandas as pd
import pytest
from shared_data import SHARED_DATA, needs_shared
from support import fit, lotcast_json, process_table

import lotcast
from lotcast.operations.tracking.store import client
from lotcast.training.learner_comparison import compare_models

SEVEN = {"linear", "knn", "svm", "decision_tree", "random_forest", "adaboost", "gradient_boosting"}


@pytest.mark.servers
@needs_shared
@pytest.mark.usefixtures("shared_prefect")
def test_the_workpiece_recipe_writes_the_competitions_layout(tmp_path, name):
    folder = SHARED_DATA / "workpiece"
    rows = pd.read_csv(folder / "first_round_training_data.csv").head(1_500)
    quick = {"max_trials": 1, "folds": 2, "holdout": 0.2, "budget": 600}
    result = lotcast.train(rows, recipe="workpiece", name=name, quiet=True, **quick)
    assert result.score < result.baseline_score - 0.1
    assert result.model.roles.features == [f"Parameter{number}" for number in range(6, 11)]
    assert result.model.roles.late == [f"Attribute{number}" for number in range(4, 11)]

    predict = ("predict", f"{name}/1", folder / "first_round_testing_data.csv", "-o")
    lotcast_json(*predict, tmp_path / "lots.csv", "--per-lot")
    lots, example = pd.read_csv(tmp_path / "lots.csv"), pd.read_csv(folder / "submit_example.csv")
    assert list(lots) == list(example)
    assert lots.Group.tolist() == example.Group.tolist() == list(range(120))
    parts = 50 * lots.drop(columns="Group")
    np.testing.assert_allclose(parts, parts.round(), atol=1e-6)

    lotcast_json(*predict, tmp_path / "rows.csv", "--measurements")
    predicted = pd.read_csv(tmp_path / "rows.csv")
    assert (predicted.lower_Attribute4 < predicted.upper_Attribute4).all()
    assert predicted.prediction.count() == predicted.expected_Attribute10.count() == 6_000


@pytest.mark.servers
@pytest.mark.usefixtures("shared_prefect")
def test_the_steel_colour_recipe_stacks_seven_learners_and_logs_their_comparison(tmp_path, name):
    frame = process_table(200, classes=2)
    frame.loc[::9, "x3"] = np.nan
    result = lotcast.train(frame, "y", recipe="steel-colour", name=name, quiet=True, budget=600)
    ensemble = result.model.ensemble
    assert {fits[0].config.learner: len(fits) for fits in ensemble.members} == dict.fromkeys(
        SEVEN, 5
    )
    assert ensemble.combiner.learner.config.learner == "xgboost"
    assert result.model.card.score.rows == 60

    client().download_artifacts(result.run_id, "", str(tmp_path))
    table = pd.read_csv(tmp_path / "comparison.csv", index_col="model")
    assert set(table.index) == SEVEN | {"ensemble"}
    for metric in ("accuracy", "precision", "recall", "f1"):
        assert table[metric]["ensemble"] == pytest.approx(result.scores[metric], abs=1e-5)
    assert (table.accuracy > 0.65).all()
    chart = (tmp_path / "plots" / "comparison.svg").read_text(encoding="utf-8")
    assert all(word in chart for word in ("knn", "adaboost", "ensemble", "precision"))


def test_a_lone_learner_scores_the_same_as_its_ensemble_over_all_outer_folds():
    result = fit(process_table(200), learners="knn", ensemble="best")
    assert len(result.evaluation.ensembles) > 1
    alone, whole = compare_models(result.evaluation).rmse
    assert alone == pytest.approx(whole) == result.model.card.score.value
