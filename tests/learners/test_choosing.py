"""Naming learners, tuning them, stacking under them, and plugging in one's own."""

import sys

import numpy as np
import pytest
from awkward_tables import rare_class, table
from support import fit, lotcast_json, prepare, process_table, run_lotcast

from lotcast.core.errors import UserError
from lotcast.learners import built_in_learners, get_learner, get_spec
from lotcast.learners.base import Control
from lotcast.models.ensemble import Stack
from lotcast.models.folder import load_model

ONCE = {"holdout": 0.3, "folds": 2}
PLUGIN = """
from dataclasses import dataclass

import numpy as np

from lotcast.storage import stored

SPEC = {
    "views": ["standardize"],
    "defaults": {"penalty": 1.0},
    "space": {"penalty": {"low": 0.1, "high": 10.0, "log": True}},
}


@stored(__name__)
@dataclass(frozen=True)
class Plane:
    weights: np.ndarray

    def predict(self, features):
        return features.astype(float) @ self.weights


def fit(train, params, control):
    x = train.features
    gram = x.T @ x + params["penalty"] * np.eye(train.width)
    return Plane(np.linalg.solve(gram, x.T @ train.target_matrix))
"""


def prepared(frame, **settings):
    return prepare(frame, **settings)


def tried(result):
    return [trial.config for trial in result.evaluation.choices.search.trials]


def test_other_spellings_name_the_same_learners():
    names = "Logistic,ridge,random-forest"
    portfolio = prepared(
        process_table(), learners=names, configs={"ridge": {"defaults": {"penalty": 7}}}
    ).portfolio
    assert list(portfolio.specs) == ["linear", "random_forest"]
    assert portfolio.specs["linear"].defaults["penalty"] == 7


def test_grades_and_late_measurements_bring_their_learners():
    frame, special = process_table(classes=3), {"ordinal", "two_stage", "distribution"}
    assert not special & prepared(frame).portfolio.specs.keys()
    graded = prepared(frame, grades=sorted(set(frame.y)), late="x2")
    assert special <= graded.portfolio.specs.keys()


def test_a_learner_past_its_limit_is_left_out_with_the_reason():
    frame, reason = process_table(classes=15), "svm takes at most 12 classes, and the table has 15"
    both = prepared(frame, learners="svm,linear")
    assert list(both.portfolio.specs) == ["linear"]
    assert any(reason in note for note in both.notes)
    with pytest.raises(UserError, match=reason):
        prepared(frame, learners="svm")


@pytest.mark.parametrize("learner", ["knn", "svm"])
def test_a_large_table_is_sampled_and_keeps_its_rare_class(learner):
    data = rare_class(table(25_000, classes=3))
    data = data.with_features(data.features[:, :2].repeat(200, axis=1))
    fitted = get_learner(learner).fit(data, get_spec(learner).defaults, Control())
    assert fitted.anchors.size <= 402_000
    predicted = fitted.predict(data.features[:300])
    assert predicted.shape == (300, 3)
    assert (predicted.argmax(axis=1) == data.target[:300]).mean() > 0.85


@pytest.mark.parametrize(
    "settings",
    [
        {"configs": {"knn": {"defaults": {"neighbors": 3}}}},
        {"configs": {"knn": {"space": {"neighbors": [3, 5]}}}},
        {"stacker": "knn", "stacker_params": {"neighbors": 3}},
    ],
)
def test_a_misspelt_parameter_is_refused(settings):
    with pytest.raises(UserError, match="Did you mean 'neighbours'"):
        prepared(process_table(), **settings)


def test_tuning_off_tries_the_starts_alone():
    result = fit(process_table(200), learners="knn", tuning="off", max_trials=50, **ONCE)
    assert [config.params for config in tried(result)] == [get_spec("knn").defaults]


def test_a_grid_tries_every_point_once_and_ships_the_best():
    space = {"neighbours": {"low": 1, "high": 100, "log": True}, "by_distance": [True, False]}
    grid = {"tuning": "grid", "configs": {"knn": {"space": space}}, "ensemble": "best"}
    result = fit(process_table(400), learners="knn", max_trials=50, **grid, **ONCE)
    points = sorted((c.params["neighbours"], c.params["by_distance"]) for c in tried(result))
    assert points == [(count, flag) for count in (1, 10, 100) for flag in (False, True)]
    assert result.model.ensemble.members[0][0].config.params["neighbours"] == 10


def test_tpe_stays_in_the_space_and_improves_on_a_poor_start():
    poor = {"knn": {"defaults": {"neighbours": 100}}}
    result = fit(
        process_table(400), learners="knn", tuning="tpe", max_trials=8, configs=poor, **ONCE
    )
    trials = result.evaluation.choices.search.complete
    assert all(2 <= config.params["neighbours"] <= 100 for config in tried(result))
    assert min(trial.loss for trial in trials) < 0.7 * trials[0].loss


def test_a_huge_grid_is_refused():
    space = {name: list(range(100)) for name in "abc"}
    with pytest.raises(UserError, match="1,000,000 points"):
        prepared(process_table(), tuning="grid", configs={"lightgbm": {"space": space}})


@pytest.mark.parametrize(
    "stacker", [n for n in built_in_learners() if n != "forecast" and not get_spec(n).when.late]
)
def test_any_learner_can_be_the_second_level(stacker, tmp_path):
    frame = process_table(300, classes=3)
    short = {"max_rounds": 25} if get_spec(stacker).boosted or stacker == "adaboost" else {}
    short |= {key: 10 for key in ("trees", "steps") if key in get_spec(stacker).defaults}
    stacking = {"ensemble": "stack", "stacker": stacker, "stacker_params": short}
    grades = sorted(set(frame.y))
    model = fit(frame, learners="knn,decision_tree", grades=grades, **stacking, **ONCE).model
    assert isinstance(model.ensemble.combiner, Stack)
    assert model.ensemble.combiner.learner.config.learner == stacker
    assert model.card.score.value < 0.9 * model.card.score.baseline
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(
        load_model(tmp_path / "model").predict_array(frame), model.predict_array(frame)
    )


@pytest.mark.parametrize(("stacker", "lack"), [("ordinal", "grades"), ("two_stage", "late")])
def test_an_unfit_second_level_is_refused_before_training(stacker, lack):
    with pytest.raises(UserError, match=f"cannot be the second level.*{lack}"):
        prepared(process_table(), stacker=stacker, late="x2")


@pytest.fixture
def plugin(tmp_path, monkeypatch, name):
    """A module in the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    path = tmp_path / f"{name.replace('-', '_')}.py"
    path.write_text(PLUGIN)
    return path


def test_a_plugin_in_the_working_folder_is_tuned_and_stacks(plugin):
    settings = {"tuning": "tpe", "max_trials": 4, "ensemble": "stack", "stacker": plugin.stem}
    result = fit(process_table(), learners=plugin.stem, **settings, **ONCE)
    assert len({config.params["penalty"] for config in tried(result)}) == 4
    assert result.model.card.score.value < 0.8 * result.model.card.score.baseline


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def fit(:", "SyntaxError"),
        ("x = 1", "lacks a `fit`"),
        ("fit = print\nSPEC = {'default': {}}", "Did you mean 'defaults'"),
        ("def fit(*_): raise OSError('no licence')", "Every learner failed.*no licence"),
    ],
)
def test_a_faulty_plugin_is_named_with_its_fault(plugin, source, message):
    plugin.write_text(source)
    with pytest.raises(UserError, match=message):
        fit(process_table(100), learners=plugin.stem, **ONCE)


@pytest.mark.servers
@pytest.mark.usefixtures("shared_prefect")
def test_a_plugin_beside_the_recipe_reaches_the_workers(plugin, tmp_path, name):
    process_table(200).to_csv(tmp_path / "rows.csv", index=False)
    recipe, elsewhere = tmp_path / "recipe.yaml", tmp_path / "elsewhere"
    recipe.write_text(
        f"data: rows.csv\ntarget: y\nlearners: [{plugin.stem}]\ntuning: off\nholdout: 0.3\n"
    )
    elsewhere.mkdir()
    trained = lotcast_json("train", "--recipe", recipe, "--name", name, cwd=elsewhere)
    assert [row["learner"] for row in trained["leaderboard"]] == [plugin.stem]
    predict = ("predict", f"{name}/1", tmp_path / "rows.csv", "-o", tmp_path / "out.csv")
    assert plugin.stem in run_lotcast(*predict, cwd=elsewhere, status=2).stderr
    assert lotcast_json(*predict, cwd=tmp_path)["rows"] == 200
