"""Models in every released format must keep loading, and predicting the same.

Run this file as a script, with `tests` on the path, to add the models of a new format. Never
replace those of an old one.
"""

from pathlib import Path

import pandas as pd
import pytest
from support import fit

import lotcast
from lotcast.learners import built_in_learners, get_spec
from lotcast.models.folder import FORMAT
from lotcast.simulate import GRADES, production_line

HERE = Path(__file__).parent
#: Small fits of every learner, so that the models hold as many kinds of stored part as can be.
SMALL = {"trees": 4, "max_rounds": 6, "width": 4, "epochs": 3}
RECIPES = {
    "grades": {"target": "grade", "grades": GRADES, "ensemble": "stack", "stacker": "linear"},
    "amount": {"target": "measured_warp_mm", "ignore": "grade", "spec": {"upper": 0.6}},
}


def outputs(model, rows):
    return {
        "rows": model.predict(rows),
        "lots": model.predict_lots(rows),
        "measurements": model.predict_measurements(rows),
    }


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
@pytest.mark.parametrize("kind", RECIPES)
def test_a_saved_model_predicts_as_it_did(version, kind, tmp_path):
    folder = HERE / f"format-{version}"
    model = lotcast.load(folder / kind)
    for name, table in outputs(model, folder / "input.csv").items():
        expected = pd.read_csv(folder / f"{kind}-{name}.csv")
        table = table[expected.columns]
        pd.testing.assert_frame_equal(table, expected, rtol=1e-4, atol=1e-5, check_dtype=False)
    model.report(tmp_path / "report.html")
    assert len(model.explain(folder / "input.csv")) == len(pd.read_csv(folder / "input.csv"))


def add_current_format():

    folder = HERE / f"format-{FORMAT}"
    folder.mkdir()
    production_line(lots=2, parts=5, seed=1).to_csv(folder / "input.csv", index=False)
    transformers = {"lightgbm": "interactions,neighbours,pairs", "knn": "screen,log,minmax"}
    configs = {}
    for name in built_in_learners():
        spec = get_spec(name)
        known = {
            *spec.defaults,
            *(["max_rounds"] if name in ("lightgbm", "xgboost", "catboost") else []),
        }
        params = {key: value for key, value in SMALL.items() if key in known}
        configs[name] = {"starts": [{"views": transformers.get(name, []), "params": params}]}
    for kind, keys in RECIPES.items():
        settings = {"learners": list(configs), "configs": configs, "max_trials": 50, "holdout": 0.3}
        model = fit(production_line(30, 5), late="measured_*", **settings, **keys).model
        model.save(folder / kind)
        for name, table in outputs(model, folder / "input.csv").items():
            table.to_csv(folder / f"{kind}-{name}.csv", index=False)


if __name__ == "__main__":
    add_current_format()
