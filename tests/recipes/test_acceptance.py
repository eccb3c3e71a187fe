from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support import QUICK, fit, process_table

from lotcast.core.errors import UserError
from lotcast.metrics.scores import LabelledPredictions
from lotcast.metrics.uncertainty import rate_interval
from lotcast.models.acceptance import Costs
from lotcast.models.costs import cost_scores
from lotcast.models.target import Target
from lotcast.training.ensembling.post_processing import _cross_choose, _with_least_cost

COSTS = {"escape": 9, "false_reject": 1}


def pass_fail(rows, seed):
    table = process_table(rows, seed, noise=1)
    return table.assign(y=np.where(table.y > 2.5, "scrap", "fine"))


@pytest.fixture(scope="module")
def trained():
    return fit(pass_fail(2_500, 0), costs=COSTS)


@pytest.mark.parametrize(
    ("classes", "settings", "message"),
    [
        (0, {"spec": {}}, "give `lower`, `upper` or both"),
        (0, {"spec": {"lower": 2, "upper": 1}}, "must lie below"),
        (0, {"spec": {"uper": 1}}, "Did you mean 'upper'"),
        (2, {"spec": {"upper": 1}}, "--task regression"),
        (0, {"costs": COSTS}, "needs a pass/fail target"),
        (2, {"costs": COSTS | {"escape": 0}}, "greater than 0"),
        (3, {"costs": COSTS}, "Name it as `reject`"),
        (2, {"costs": COSTS | {"reject": "class 7"}}, "no class of 'y'"),
        (2, {"lot_rates": {"columns": {"A": "rate_class0"}}}, "Did you mean 'rate_class 0'"),
    ],
)
def test_sections_that_cannot_work_are_refused(classes, settings, message):
    with pytest.raises(UserError, match=message):
        fit(process_table(60, classes=classes), **settings)


@pytest.mark.parametrize(
    ("target", "reject", "bad"),
    [
        (Target("y", [0, 1], positive=1), None, 1),
        (Target("y", [0, 1], positive=1), "0", 0),
        (Target("y", ["NG", "OK"], positive=1), None, 0),
        (Target("y", ["C", "B", "A"], ordered=True), None, 0),
    ],
)
def test_which_class_is_bad(target, reject, bad):
    assert Costs(**COSTS, reject=reject).bad_class(target) == bad


def test_both_rates_and_the_cost():
    truth, chosen = np.array([1, 1, 0, 0, 0, 0]), np.array([1, 0, 1, 0, 0, 0])
    target, predictions = Target("y", [0, 1], positive=1), LabelledPredictions(truth, None, chosen)
    scores = cost_scores(Costs(**COSTS), target, predictions, np.arange(6))
    assert (scores["escape_rate"], scores["false_reject_rate"]) == (0.5, 0.25)
    assert scores["cost_per_part"] == 10 / 6
    interval = scores["false_reject_rate_lower"], scores["false_reject_rate_upper"]
    assert interval == pytest.approx(stats.binomtest(1, 4).proportion_ci())


def test_no_escape_among_few_bad_parts_proves_little():
    assert rate_interval(np.zeros(12, bool), np.arange(12)) == pytest.approx((0, 0.265), abs=1e-3)


def test_a_rates_interval_holds_when_lots_err_together():
    random, lots = np.random.default_rng(0), np.repeat(np.arange(40), 20)
    tables = (random.random(800) < random.beta(1, 4, 40)[lots] for _ in range(300))
    held = [low < 0.2 < high for low, high in (rate_interval(wrong, lots) for wrong in tables)]
    assert np.mean(held) == pytest.approx(0.95, abs=0.035)


def test_threshold_selection_keeps_lots_whole():
    parts = pass_fail(800, 0).assign(lot=np.random.default_rng(0).integers(40, size=800))
    choices = fit(parts, lot="lot", costs=COSTS).evaluation.choices
    for validation in (choice.validation for choice in [choices.shipped, *choices.held_out]):
        lots, is_bad = parts.lot.to_numpy()[validation.rows], validation.truth == 1
        # Each lot has a chance of its own, which shows the lots that each search has seen.
        chances = np.column_stack([1 - lots / 40, lots / 40])
        searched = []

        def merit(predictions, searched=searched):
            searched.append(frozenset(np.round(40 * predictions.predicted[:, 1])))
            return 0.0

        _cross_choose(validation, merit, LabelledPredictions(is_bad, chances, is_bad), 1)
        decided = [set(lots[validation.parts == part]) for part in np.unique(validation.parts)]
        assert [set(lots) - seen for seen in dict.fromkeys(searched)] == decided


def test_the_threshold_costs_about_the_least_on_new_parts(trained):
    parts = pass_fail(20_000, 1)
    told, is_bad = trained.model.predict(parts), parts.y == "scrap"

    def cost(is_rejected):
        return (9 * (is_bad & ~is_rejected) + (is_rejected & ~is_bad)).mean()

    paid = cost(told.prediction == "scrap")
    assert paid < 1.05 * min(cost(told.p_scrap >= cut) for cut in np.linspace(0.01, 0.9, 90))
    assert paid < 0.7 * cost(told.p_scrap >= 0.5)
    assert trained.model.card.score.others["cost_per_part"] == pytest.approx(paid, rel=0.3)


def test_a_searched_threshold_takes_over_if_the_probabilities_are_off(trained):
    choice = trained.evaluation.choices.shipped
    too_low = choice.predicted[:, 1] / 10
    skewed = replace(choice, predicted=np.c_[1 - too_low, too_low])
    assert 0.004 < _with_least_cost(skewed, Costs(**COSTS)).threshold.probability < 0.025


@pytest.mark.servers
def test_a_training_reports_the_threshold_and_both_rates(name):
    import lotcast
    from lotcast.cli.commands.train import describe
    from lotcast.operations.tracking.store import client

    result = lotcast.train(pass_fail(300, 0), "y", quiet=True, name=name, costs=COSTS, **QUICK)
    logged = client().get_run(result.run_id).data.metrics
    assert logged["threshold"] == result.to_json()["threshold"] == pytest.approx(0.1)
    for rate in ("escape_rate", "false_reject_rate"):
        assert logged[rate] == result.scores[rate]
    assert "rejected once its chance of 'scrap' reaches 0.1." in "\n".join(describe(result))
