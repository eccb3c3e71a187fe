"""Error and coverage when inputs that training always had are empty at prediction.

python benchmarks/dead_sensors.py [--seeds 5] [--rows 2000] [--learners lightgbm,linear]

"Retrained" is the RMSE of a model that was trained without those columns.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from coating_line import coating_line
from support import fit

DEAD = [[], ["speed"], ["bath_c"], ["ph"], ["tool"], ["bath_c", "probe_c"], ["speed", "ph", "tool"]]
SPEC = {"lower": 49, "upper": 55}


def rmse(predictions, rows):
    return np.sqrt(np.square(predictions.prediction - rows.y).mean())


def measure(seed, rows, learners):
    training, new = coating_line(rows, seed), coating_line(4_000, seed + 1_000)
    settings = {"lot": "lot", "spec": SPEC, "learners": learners}
    model = fit(training, **settings).model
    in_spec = new.y.between(*SPEC.values())
    means, yields = (
        values.groupby(new.lot, sort=False).mean().array for values in (new.y, in_spec)
    )
    for dead in DEAD:
        blind = new.assign(**dict.fromkeys(dead, np.nan))
        told, lots = model.predict(blind), model.predict_lots(blind)
        unaided = model.ensemble.predict(model.features(blind))[:, 0]
        retrained = fit(training.drop(columns=dead), **settings).model if dead else model
        yield {
            "dead": ", ".join(dead) or "none",
            "RMSE": rmse(told, new),
            "retrained": rmse(retrained.predict(new), new),
            "not imputed": rmse(told.assign(prediction=unaided), new),
            "covers": new.y.between(told.lower, told.upper).mean(),
            "yield error": told.p_in_spec.mean() - in_spec.mean(),
            "lot mean covered": ((lots.mean_lower <= means) & (means <= lots.mean_upper)).mean(),
            "lot yield covered": (
                (lots.lower_in_spec <= yields) & (yields <= lots.upper_in_spec)
            ).mean(),
            "flagged": told.unusual.mean(),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--rows", type=int, default=2_000)
    parser.add_argument("--learners", default="lightgbm,linear")
    given = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    found = [
        row for seed in range(given.seeds) for row in measure(seed, given.rows, given.learners)
    ]
    print(pd.DataFrame(found).groupby("dead", sort=False).mean().round(3).to_string())
