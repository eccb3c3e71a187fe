import itertools
import json

import numpy as np
import pandas as pd
import pytest
from support import fit, lotcast_json, process_table
from typer.testing import CliRunner

from lotcast import UserError
from lotcast.analysis.recommendation import advice
from lotcast.cli import app
from lotcast.cli.commands.recommend import describe_advice
from lotcast.simulate import (
    BONDING_SETTINGS,
    GRADES,
    bonding_line,
    gained_share,
    is_unexplored,
    production_line,
    true_strength,
)

CURRENT = {"oven_c": 180.03, "cure_min": 30, "press_bar": 5.4, "glue_g": 11, "primer": "A"}


@pytest.fixture(autouse=True)
def ample_time(monkeypatch):
    """The same search on a busy machine."""
    monkeypatch.setattr(advice, "_SECONDS", 600)


@pytest.fixture(scope="module")
def bond():
    runs = bonding_line().assign(peel_test=lambda rows: rows.strength + rows.noise_1)
    return fit(runs, "strength", late="peel_test", spec={"lower": 41, "upper": 45}).model


@pytest.fixture(scope="module")
def moulding():
    return fit(production_line(), "grade", grades=GRADES, late="measured_*").model


def ask(model, **request):
    return model.recommend(**{"vary": BONDING_SETTINGS, "candidates": 1} | request)


def truth(found, humidity=50):
    return true_strength(found.to_frame().assign(humidity_pct=humidity))


@pytest.mark.parametrize("seed", range(3))
def test_the_best_gains_nearly_all_and_none_leaves_the_data(seed):
    model = fit(bonding_line(seed=seed), "strength", holdout=0.25, folds=3).model
    found = ask(model, maximize=True, candidates=3)
    table = found.to_frame()
    assert gained_share(table)[0] >= 0.9
    assert len(table) == 3
    assert not is_unexplored(table).any()
    assert ((table.lower < truth(found)) & (truth(found) < table.upper)).all()
    scaled = table[BONDING_SETTINGS[:4]].to_numpy() / (10, 5, 1.2, 2.3)
    for first, second in itertools.combinations(range(3), 2):
        apart = np.abs(scaled[first] - scaled[second]).max() > 0.35
        assert apart or table.primer[first] != table.primer[second]


def test_an_optimum_that_the_model_extrapolates_to_is_not_offered():
    random = np.random.default_rng(0)
    a = random.uniform(0, 10, 800)
    b = a + random.uniform(-1, 1, 800)
    frame = pd.DataFrame({"a": a, "b": b, "y": a - b + random.normal(0, 0.1, 800)})
    table = fit(frame, learners="linear").model.recommend(maximize=True).to_frame()
    assert (table.a - table.b).between(0.9, 1.2).all()


def test_a_combination_of_levels_that_was_never_run_is_not_offered():
    runs = [run for run in itertools.product([100, 120], [1, 2], "pq") if run != (120, 2, "q")]
    frame = pd.DataFrame(runs * 30, columns=["heat", "passes", "tool"])
    frame["y"] = frame.heat / 5 + 2 * frame.passes + (frame.tool == "q") + np.sin(frame.index) / 9
    best = fit(frame, learners="linear", split="random").model.recommend(maximize=True)
    assert best.candidates[0].settings == {"heat": 120, "passes": 2, "tool": "p"}


def test_bounds_steps_and_categories_are_honoured(bond):
    bounds = {"oven_c": (None, 178), "glue_g": "13:15", "primer": ["a", "C"]}
    steps = {"oven_c": 5, "press_bar": 0.25}
    table = ask(bond, maximize=True, bounds=bounds, steps=steps, candidates=3).to_frame()
    assert table.oven_c[0] == 175
    assert set(table.oven_c) <= {165, 170, 175}
    assert (table.press_bar % 0.25 == 0).all()
    assert table.glue_g.between(13, 15).all()
    assert table.glue_g.equals(table.glue_g.round(1))
    assert set(table.primer) <= {"A", "C"}


def test_an_aim_is_hit_in_the_fixed_context(bond):
    found = ask(bond, aim=42, fix={"Humidity_pct": 65})
    assert found.candidates[0].predicted == pytest.approx(42, abs=0.15)
    assert truth(found, humidity=65)[0] == pytest.approx(42, abs=bond.card.score.value)
    assert found.fixed == {"humidity_pct": 65}


def test_intervals_include_what_the_free_columns_add(bond):
    usual = ask(bond, maximize=True, vary="noise_1")
    low, high = np.quantile(bonding_line().strength, [0.05, 0.95])
    for result in (usual.reference, usual.candidates[0]):
        assert result.upper - result.lower == pytest.approx(high - low, rel=0.15)
    assert "may not be real" in usual.notes[0]


@pytest.mark.parametrize(("origin", "unit"), [(0, 1e-9), (1e9, 1e-2), (0, 1e7)])
def test_settings_keep_their_digits_at_any_scale(origin, unit):
    frame = process_table(300).assign(x1=lambda rows: origin + unit * rows.x1)
    model = fit(frame.assign(y=frame.y - 0.5 * frame.x2**2), learners="linear").model
    best = model.recommend(aim=0.7, vary="x1", fix={"tool": "a"}, candidates=1).candidates[0]
    assert (best.settings["x1"] - origin) / unit == pytest.approx(0.7, abs=0.15)


def test_minimize(bond):
    assert truth(ask(bond, minimize=True))[0] < np.quantile(true_strength(bonding_line()), 0.02)


def test_in_spec_centres_the_result_where_it_is_quiet(bond):
    found = ask(bond, in_spec=True)
    best = found.candidates[0]
    assert truth(found)[0] == pytest.approx(43, abs=bond.card.score.value)
    assert found.reference.upper < best.lower < best.predicted < best.upper


def test_the_smallest_change_touches_only_what_it_must(bond):
    now = true_strength(pd.DataFrame([CURRENT]).assign(humidity_pct=50))[0]
    found = bond.recommend(maximize=True, current=CURRENT, enough=now + 2)
    best = found.candidates[0]
    assert len(best.changed) == 1
    assert {
        n: v for n, v in best.settings.items() if n not in best.changed
    }.items() <= CURRENT.items()
    assert best.predicted >= now + 2
    assert found.reference.predicted == pytest.approx(now, abs=1)


def test_settings_that_are_good_enough_stay(bond):
    row = bonding_line().head(1).assign(**CURRENT)
    best = ask(bond, maximize=True, current=row, enough=30).candidates[0]
    assert (best.settings, best.changed) == (CURRENT, [])
    assert best.predicted == pytest.approx(bond.predict(row).prediction[0])
    assert best.upper == pytest.approx(bond.predict(row).upper[0])


def test_a_result_out_of_reach_is_said_to_be(bond):
    found = ask(bond, maximize=True, current=CURRENT, enough=99)
    assert "sure to reach 99" in found.notes[0]
    assert gained_share(found.to_frame())[0] > 0.85


def test_an_aim_out_of_reach_is_said_to_be(bond):
    found = ask(bond, aim=99)
    assert found.notes[0].startswith("The aim of 99 is out of reach")
    assert float(found.notes[0].split()[-1][:-1]) == pytest.approx(truth(found)[0], abs=1.5)
    assert ask(bond, aim=42).notes == []


def test_a_probe_moves_with_its_set_point(bond):
    row = bonding_line().head(1).assign(**CURRENT).assign(oven_c=170, oven_probe_c=166)
    found = ask(bond, maximize=True, vary="oven_c", current=row)
    oven = found.candidates[0].settings["oven_c"]
    assert oven > 178
    moved = bond.predict(row.assign(oven_c=oven, oven_probe_c=oven - 4)).prediction[0]
    assert found.candidates[0].predicted == pytest.approx(moved, abs=0.2)
    assert found.notes[0].startswith("'oven_probe_c' followed")
    assert found.fixed["cure_min"] == 30
    held = ask(bond, maximize=True, vary="oven_c", current=row, fix={"oven_probe_c": 166})
    assert held.candidates[0].settings["oven_c"] < 176


def test_few_rows_promise_no_certainty_and_extrapolation_is_named():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(size=(78, 6))).add_prefix("x")
    frame["y"] = frame.sum(axis=1) + random.normal(0, 0.05, 78)
    model = fit(frame, learners="linear", spec={"lower": 2}).model
    found = model.recommend(in_spec=True, candidates=1)
    best = found.candidates[0]
    assert best.predicted == pytest.approx(79 / 80, abs=0.005)
    assert 0.94 <= best.lower <= 0.97
    assert "outside all that training saw" in model.recommend(maximize=True).notes[-1]
    notes = model.recommend(aim=3.5, vary="x0,x1", fix={"x5": 1.05}).notes
    assert notes[0].startswith("'x5' is 1.05, but training ran from 0.0")


@pytest.mark.parametrize("goal", [{"grade": "excellent"}, {"maximize": True}])
def test_grades_get_better_settings_and_never_a_late_measurement(moulding, goal):
    found = moulding.recommend(**goal, vary="*", candidates=1)
    best = found.candidates[0]
    assert list(best.settings) == moulding.roles.features
    assert best.settings["hold_pressure_bar"] == pytest.approx(92, abs=5)
    assert best.settings["melt_temp_c"] == pytest.approx(228, abs=6)
    assert best.lower <= best.predicted <= best.upper
    assert best.predicted > 0.9 > 0.35 > found.reference.predicted
    assert "chance of Excellent" in "".join(describe_advice(found))


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"maximize": False}, "exactly one goal"),
        ({"aim": 3}, "exactly one goal"),
        ({"maximize": False, "grade": "A"}, "has no grades"),
        ({"maximize": False, "aim": float("nan")}, "must be a number"),
        ({"vary": "oven_c,peel_test"}, "late measurement"),
        ({"vary": "peel*"}, "late measurement"),
        ({"vary": "strength"}, "does not use"),
        ({"vary": "ovn_c"}, "Did you mean 'oven_c'"),
        ({"fix": {"peel_test": 1}}, "late measurement"),
        ({"fix": {"oven_c": 180}}, "both fixed and varied"),
        ({"fix": {"humidity_pct": "wet"}}, "must be a number"),
        ({"fix": {"humidity_pct": 400}}, "hardly ever run"),
        ({"bounds": {"oven_c": "195:", "cure_min": ":22"}}, "hardly ever run"),
        ({"bounds": {"oven_c": "300:400"}}, "It ran from 141 to 211"),
        ({"bounds": {"oven_c": "190:170"}}, "wrong way round"),
        ({"bounds": {"oven_c": 190}}, "LOW:HIGH"),
        ({"bounds": {"primer": "A,Z"}}, "never 'Z'"),
        ({"bounds": {"noise_1": "0:1"}}, "not varied"),
        ({"steps": {"oven_c": 0}}, "above zero"),
        ({"steps": {"primer": 1}}, "no steps"),
        ({"current": {"oven_c": 180}}, "gives no value for"),
        ({"current": bonding_line(3)}, "has 3 rows"),
        ({"enough": 45}, "Give --current too"),
        ({"candidates": 0}, "1 to 10"),
    ],
)
def test_bad_requests_are_refused(bond, request_, message):
    with pytest.raises(UserError, match=message):
        ask(bond, **{"maximize": True} | request_)


def test_goals_that_the_model_cannot_serve_are_refused():
    with pytest.raises(UserError, match="no spec limits"):
        fit(process_table(100)).model.recommend(in_spec=True)
    with pytest.raises(UserError, match="with --grade"):
        fit(process_table(100, classes=2)).model.recommend(maximize=True)


@pytest.mark.servers
def test_the_command_takes_lists_and_prints_candidates(bond, tmp_path):
    bond.save(tmp_path / "model")
    flags = "--vary oven_c,primer --fix cure_min=30,humidity_pct=40 --step oven_c=2"
    flags += " --bounds primer=A,C,oven_c=:185"
    result = lotcast_json("recommend", tmp_path / "model", "--maximize", *flags.split())
    best = result["candidates"][0]["settings"]
    assert best in ({"oven_c": 184, "primer": primer} for primer in "AC")
    assert result["fixed"] == {"cure_min": 30, "humidity_pct": 40}


def test_the_command_starts_from_pairs_or_from_a_file(bond, tmp_path):
    bond.save(tmp_path / "model")
    bonding_line().head(1).assign(**CURRENT).to_csv(tmp_path / "now.csv", index=False)
    pairs = ",".join(f"{name}={value}" for name, value in CURRENT.items())
    for current in (pairs, str(tmp_path / "now.csv")):
        flags = ["--maximize", "--vary", "primer", "--current", current, "--json"]
        done = CliRunner().invoke(app, ["recommend", str(tmp_path / "model"), *flags])
        result = json.loads(done.stdout)
        assert result["reference"]["settings"] == {"primer": "A"}
        assert result["candidates"][0]["settings"] == {"primer": "B"}
        assert result["fixed"]["oven_c"] == 180.03
