import sys
import types

import numpy as np
import pandas as pd
import pytest
from support import QUICK, fit, prepare, process_table, run_context
from support import search as run_search

from lotcast.core.errors import UserError
from lotcast.learners import linear
from lotcast.metrics.losses import from_margins, outcomes
from lotcast.models.ensemble import Blend, LinearStacker
from lotcast.training.ensembling.selection import stack_or_blend
from lotcast.training.ensembling.stacking import fit_linear_stacker
from lotcast.training.tuning.blending import Blender
from lotcast.training.tuning.trials import Journal


def tune(folder, rows=400, noise=0.3, **keys):
    keys = QUICK | {"holdout": 0.2, "tuning": "tpe"} | keys
    return run_search(prepare(process_table(rows, noise=noise), **keys), journal=Journal(folder))


def test_optuna_follows_the_starts_and_prunes_weak_trials(tmp_path):
    search = tune(tmp_path, learners="lightgbm", max_trials=22, seed=1)
    assert search.trials[0].start == search.plan.prepared.portfolio.candidates[0].key
    tuned = [trial for trial in search.trials if trial.start is None]
    assert len({repr(trial.config) for trial in tuned}) == len(tuned) > 10
    assert any(t.state == "pruned" and len(t.fold_losses) < 5 for t in tuned)
    assert search.best.loss < search.trials[0].loss


def test_a_small_noisy_table_is_not_tuned_on_its_luck(tmp_path):
    search = tune(tmp_path, 300, noise=3, learners="lightgbm", folds=2, max_trials=None)
    assert 40 < len(search.trials) < 60


def test_a_search_that_stops_improving_ends_early(tmp_path):
    assert len(tune(tmp_path, learners="linear", max_trials=500).trials) < 50


def test_a_search_resumes_without_repeating_trials(tmp_path):
    first, second = tune(tmp_path, max_trials=4), tune(tmp_path, max_trials=9)
    assert second.resumed == len(first.trials) == 4
    assert len({repr(trial.config) for trial in second.trials}) == 9


def test_no_time_at_all_still_gives_one_model_and_says_so(tmp_path):
    search = tune(tmp_path, budget=0.01)
    assert len(search.complete) == 1
    assert "too small for start-up" in search.notes[-1]


def test_one_failing_learner_does_not_fail_the_run(tmp_path, monkeypatch):
    def broken(*_):
        raise ArithmeticError("no luck")

    monkeypatch.setitem(sys.modules, "broken", types.SimpleNamespace(fit=broken))
    search = tune(tmp_path / "some", learners="broken,linear")
    assert [trial.config.learner for trial in search.complete] == ["linear"]
    assert "broken failed" in search.notes[0] and "no luck" in search.notes[0]
    with pytest.raises(UserError, match=r"Every learner failed.*no luck"):
        tune(tmp_path / "all", learners="broken")


def test_a_member_that_fails_in_its_refit_is_left_out(monkeypatch):
    def fails_without_validation_rows(train, params, control):
        assert control.valid is not None, "no luck"
        return linear.fit(train, {"penalty": 0.1}, control)

    plugin = types.SimpleNamespace(fit=fails_without_validation_rows)
    monkeypatch.setitem(sys.modules, "fickle", plugin)
    frame = process_table(300).drop(columns="tool").assign(y=lambda rows: rows.y + 3 * rows.x3)
    model = fit(frame, learners="lightgbm,fickle", holdout=0.3).model
    assert [fits[0].config.learner for fits in model.ensemble.members] == ["lightgbm"]
    assert any("Refitting fickle failed" in note for note in model.card.notes)
    assert model.card.score.others["r2"] > 0.8


def test_a_very_wide_table_is_learnt_from_a_shortlist():
    frame = process_table(400)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(400, 1_200))).add_prefix("n")
    model = fit(pd.concat([noise, frame], axis=1), holdout=0.3).model
    kept = model.ensemble.members[0][0].steps[0].transformer.kept
    assert {"x1", "x2", "tool"} < {model.preprocessor.sources[index] for index in kept}
    assert model.card.score.others["r2"] > 0.6


def test_the_blend_finds_complementary_members_and_ignores_noise():
    random = np.random.default_rng(0)
    errors = random.normal(size=(3, 5_000)) * [[1], [1], [9]]
    np.testing.assert_allclose(Blender(errors, False).bagged_weights(), [0.5, 0.5, 0], atol=0.05)


def test_calibration_undoes_overconfidence():
    random = np.random.default_rng(0)
    margins = random.normal(size=20_000)
    truth = (random.random(20_000) < from_margins(margins, 2)[:, 1]).astype(int)
    overconfident = from_margins(2 * margins + 1, 2)
    pool = fit_linear_stacker(overconfident[None], truth, np.ones(1))
    assert pool.weights[0] == pytest.approx(0.5, abs=0.03)
    fixed = outcomes(truth, pool.combine(overconfident[None]))
    np.testing.assert_allclose(fixed, outcomes(truth, from_margins(margins, 2)), atol=0.02)


@pytest.mark.parametrize(
    ("ensemble", "kind"), [("blend", Blend), ("stack", LinearStacker), ("best", Blend)]
)
def test_the_recipe_can_choose_the_ensemble(ensemble, kind):
    model = fit(process_table(), ensemble=ensemble, holdout=0.2).model
    assert (model.card.method, type(model.ensemble.combiner)) == (ensemble, kind)


def test_auto_keeps_the_better_of_blend_and_stack():
    losses = {}
    for kind in ("blend", "stack", "auto"):
        trained = fit(process_table(classes=3), holdout=0.2, ensemble=kind)
        choice = stack_or_blend(run_context(), trained.evaluation.choices.search).shipped
        losses[kind] = choice.validation.loss(choice.predicted)
    assert losses["blend"] != losses["stack"]
    assert losses["auto"] == min(losses["blend"], losses["stack"])


def test_f1_on_a_rare_class_gets_a_threshold_that_helps():
    frame = process_table(6_000, noise=2.0)
    frame["y"] = np.where(frame.y > frame.y.quantile(0.93), "fail", "pass")
    plain, tuned = fit(frame).model, fit(frame, metric="f1").model
    assert plain.ensemble.threshold is None
    assert tuned.ensemble.threshold.probability < 0.4
    assert tuned.card.score.value > plain.card.score.others["f1"] + 0.05


def test_refit_folds_ships_the_fold_models():
    model = fit(process_table(), refit="folds", folds=4, holdout=0.2).model
    assert {len(fits) for fits in model.ensemble.members} == {4}


def test_the_recipes_defaults_beat_the_built_in_starts():
    configs = {"lightgbm": {"defaults": {"num_leaves": 3}}}
    candidates = prepare(process_table(), learners="lightgbm", configs=configs).portfolio.candidates
    assert len(candidates) > 1
    assert {candidate.config.params["num_leaves"] for candidate in candidates} == {3}
