import numpy as np
import pandas as pd
import pytest
from shared_data import SHARED_DATA, needs_shared
from support import fit
from threadpoolctl import threadpool_limits

from lotcast.core.dataset import Dataset
from lotcast.core.errors import UserError
from lotcast.transformers import fit_transformer


def transformed(name, features, target=None, classes=0):
    target = np.zeros(len(features)) if target is None else target
    data = Dataset(np.float32(features), target, np.zeros(features.shape[1], int), classes)
    with threadpool_limits(1):
        return fit_transformer(name, data)


def test_scalings_use_the_training_rows_and_fill_gaps_with_their_mean():
    features = np.array([[1, 5], [2, 5], [np.nan, 5], [6, 5]])
    new = np.float32([[11, 7]])
    transformer, train = transformed("minmax", features)
    np.testing.assert_allclose(train.features.T, [[0, 0.2, 0.4, 1], [0, 0, 0, 0]])
    np.testing.assert_allclose(transformer.transform(new), [[2, 2]])
    transformer, train = transformed("zscore", features)
    np.testing.assert_allclose(train.features[:, 0], [-2, -1, 0, 3] / np.std([1, 2, 6]), 1e-6)
    np.testing.assert_allclose(transformer.transform(new), [[8 / np.std([1, 2, 6]), 2]], 1e-6)


def test_only_skewed_columns_get_a_logarithm():
    normal = np.random.default_rng(0).normal(size=(500, 2))
    _, train = transformed("log", np.column_stack([np.exp(3 * normal[:, 0]), normal[:, 1]]))
    assert np.corrcoef(train.features[:, 0], normal[:, 0])[0, 1] > 0.98
    np.testing.assert_array_equal(train.features[:, 1], np.float32(normal[:, 1]))


def test_near_duplicates_go_in_any_unit_and_direction():
    a, b, wobble = np.random.default_rng(0).normal(size=(3, 400))
    filler = np.random.default_rng(1).normal(size=(300, 400))
    columns = [a, b, a + 0.3 * wobble, *filler, np.exp(a), 32 - 1.8 * b + 0.01 * wobble]
    transformer, _ = transformed("deduplicate", np.column_stack(columns))
    assert transformer.duplicates.tolist() == [[303, 0], [304, 1]]
    assert transformer.kept.tolist() == list(range(303))


@pytest.mark.parametrize("seed", range(5))
def test_screening_keeps_slopes_bends_pairs_and_switches(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(1_500, 12))
    x[:, [4, 5]] = x[:, [4, 5]] > 0
    signal = x[:, 0] + np.abs(x[:, 1]) + x[:, 2] * (x[:, 3] > 0) + 0.5 * x[:, 4]
    transformer, _ = transformed("screen", x, signal + random.normal(size=len(x)))
    assert transformer.kept.tolist() == [0, 1, 2, 3, 4]


def test_screening_keeps_the_signal_of_hundreds_of_weak_columns():
    random = np.random.default_rng(0)
    x, slopes = random.normal(size=(2_000, 400)), random.normal(size=200)
    transformer, _ = transformed("screen", x, x[:, :200] @ slopes + random.normal(0, 5, len(x)))
    assert (
        np.square(slopes[transformer.kept[transformer.kept < 200]]).sum()
        > 0.8 * np.square(slopes).sum()
    )
    assert np.count_nonzero(transformer.kept >= 200) < 30


@needs_shared
@pytest.mark.parametrize("rows", [1_500, 3_000, 6_000])
def test_screening_finds_the_noise_in_the_workpiece_settings(rows):
    frame = pd.read_parquet(SHARED_DATA / "suite" / "workpiece.parquet").tail(rows)
    grades = pd.factorize(frame.pop("Quality_label"))[0]
    transformer, _ = transformed("screen", frame.to_numpy(), grades, 4)
    assert set(frame.columns.delete(transformer.kept)) == {f"Parameter{n}" for n in range(1, 5)}


@pytest.fixture(scope="module")
def plant():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(900, 3)), columns=["hum", "heat", "speed"])
    frame.insert(0, "shift", random.choice([f"s{n}" for n in range(20)], 900))
    frame["heat_f"] = 32 + 1.8 * frame.heat
    return frame.assign(y=frame.heat + frame.speed**2 + random.normal(0, 0.3, 900))


def dropped(model):
    return [note for note in model.card.notes if note.startswith("Dropped")]


@pytest.mark.parametrize(
    "transformers", ["screen", "log,zscore,screen", "encode,deduplicate,screen"]
)
def test_the_run_says_what_it_dropped_and_why(plant, transformers):
    model = fit(plant, preprocess=transformers, holdout=0.2).model
    noise, duplicate = dropped(model)
    # An encoded category is several features, and counts as dropped only if all of them are.
    assert noise.startswith(
        "Dropped 'hum'" if "encode" in transformers else "Dropped 'hum', 'shift' as"
    )
    assert noise.endswith("from the whole model.")
    assert "for nearly duplicating 'heat" in duplicate
    unread = plant.assign(**dict.fromkeys([*noise.split("'")[1::2], duplicate.split("'")[1]], 0))
    np.testing.assert_array_equal(model.predict_array(unread), model.predict_array(plant))


def test_the_note_counts_the_members_that_still_read_a_column(plant):
    configs = {"lightgbm": {"starts": [{"views": "screen"}]}, "linear": {"starts": [{}]}}
    stacked = {"ensemble": "stack", "stacker": "ridge", "holdout": 0.2}
    notes = dropped(fit(plant, configs=configs, **stacked).model)
    assert notes
    assert all("from 1 of the model's 2 members, but not" in note for note in notes)
    assert not dropped(fit(plant, learners="linear", configs=configs, holdout=0.2).model)


def test_a_chosen_scaling_replaces_the_default_one(plant):
    model = fit(plant, learners="knn", preprocess="minmax", holdout=0.2).model
    assert model.ensemble.members[0][0].config.transformers == ["minmax"]


def test_a_misspelt_view_is_refused(plant):
    with pytest.raises(UserError, match="Did you mean 'zscore'"):
        fit(plant, preprocess="z-score")
