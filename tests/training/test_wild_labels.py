"""Wild labels are left out and named. Heavy tails and rare failures stay."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from label_faults import REAL, WILD, strengths
from shared_data import SHARED_DATA, needs_shared
from support import fit, prepare, process_table

from lotcast.analysis.report import render_report
from lotcast.models.folder import load_model
from lotcast.models.misses import MissedRow
from lotcast.training.ingestion.wild_labels import find_wild_labels


def left_out(frame, **settings):
    wild = prepare(frame, **settings).problem.wild
    return [] if wild is None else list(wild.table_rows)


@pytest.mark.parametrize("kind", WILD)
def test_wild_labels_are_left_out(kind):
    frame, rows = WILD[kind](600, 0)
    assert left_out(frame) == sorted(rows)


@pytest.mark.parametrize("kind", REAL)
def test_real_extremes_stay(kind):
    assert left_out(REAL[kind](1_500, 0)) == []


def test_a_heavy_tail_is_seldom_taken_for_wild():
    problem, random = prepare(process_table(500)).problem, np.random.default_rng(0)
    tails = [random.pareto(1.5, 500) for _ in range(200)]
    assert sum(len(find_wild_labels(replace(problem, truth=y))) > 0 for y in tails) <= 1


@pytest.fixture(scope="module")
def with_a_typo():
    frame = strengths(400, 0).assign(part=[f"P{number}" for number in range(1, 401)])
    frame.loc[[3, 50, 70], "y"] = [np.nan, 6_661, 900]
    return frame


def test_the_model_is_that_of_the_cleaned_table_and_gives_both_scores(with_a_typo, tmp_path):
    fit(with_a_typo).model.save(tmp_path / "model")
    model, clean = load_model(tmp_path / "model"), fit(with_a_typo.drop(index=50)).model
    new = strengths(100, 1)
    assert model.predict(new).equals(clean.predict(new))
    misses, score = model.card.misses, model.card.score.value
    assert [(row.number, row.id, row.actual) for row in misses.wild] == [(51, "P51", 6_661)]
    squares = 398 * score**2 + (6_661 - misses.wild[0].predicted) ** 2
    assert misses.score_with_wild == pytest.approx(np.sqrt(squares / 399))
    (note,) = (note for note in model.card.notes if "wild" in note)
    assert "6661 in row 51 (P51)" in note
    assert f"{score:.4g} without them and {misses.score_with_wild:.4g} with" in note
    assert (misses.worst[0].name, misses.worst[0].actual) == ("row 71 (P71)", 900)


def test_without_keep_rows_only_row_numbers_are_stored(with_a_typo):
    card = fit(with_a_typo, keep_rows=False).model.card
    rows = card.misses.wild + card.misses.worst
    assert [row.number for row in rows[:2]] == [51, 71]
    assert {(row.id, row.actual, row.predicted) for row in rows} == {(None, None, None)}
    assert not any("6661" in note or "P51" in note for note in card.notes)


@pytest.mark.parametrize("keep_rows", [True, False])
def test_the_report_lists_wild_and_worst_predicted_rows(with_a_typo, keep_rows):
    frame = with_a_typo.replace({"P71": "<b>P71"})
    page = render_report(fit(frame, keep_rows=keep_rows).model)
    wild, worst = page.partition('id="misses"')[2].split("Worst-predicted rows")
    assert "row 51" in wild and "row 71" in worst
    assert ("6,661" in wild, "(&lt;b&gt;P71)" in worst) == (keep_rows, keep_rows)


def test_keep_vouches_for_the_labels(with_a_typo):
    assert left_out(with_a_typo, keep="y") == []


def test_a_confident_mistake_is_among_the_worst_predicted():
    frame = process_table(400, classes=2)
    surest = (frame.x1 - 2).abs().idxmin()
    frame.loc[surest, "y"] = "class 0"
    worst = fit(frame, learners="linear").model.card.misses.worst
    assert MissedRow(surest + 1, None, "class 0", "class 1") in worst


@needs_shared
def test_the_published_wild_labels_are_found():
    steels = pd.read_csv(SHARED_DATA / "design" / "steels.csv").rename(columns=str.strip)
    found = {
        name: list(steels[name][left_out(steels.iloc[:, :-4].assign(y=steels[name]))])
        for name in steels.columns[-4:]
    }
    assert list(found.values()) == [[], [6_661], [], []]
    wafers = pd.read_csv(SHARED_DATA / "wafers" / "train.csv")
    wild = left_out(wafers, target="AVG_REMOVAL_RATE")
    assert wild == list(np.flatnonzero(wafers.AVG_REMOVAL_RATE > 1_000)) and len(wild) == 4
