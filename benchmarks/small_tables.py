"""Hold the score of small tables against the shipped model's loss on 10,000 new rows.

The budget counts CPU seconds of one core, so a small one stands for a loaded machine.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from simulated import reactor, sensors

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from lot_processes import graded, noisy_process, process_in_lots
from support import fit

from lotcast.analysis.labelled import predict_labelled, score_labelled
from lotcast.simulate import bonding_line
from lotcast.training.budget import Clock

SIZES = (120, 250, 500, 900)
NEW_ROWS = 10_000


def curved(rows, seed):
    return noisy_process(rows, seed, "slope")[0]


def quiet(rows, seed):
    """Friedman's function with little noise, where every further row still helps."""
    random = np.random.default_rng(seed)
    x = pd.DataFrame(random.uniform(size=(rows, 10))).add_prefix("x")
    y = 10 * np.sin(np.pi * x.x0 * x.x1) + 20 * (x.x2 - 0.5) ** 2 + 10 * x.x3 + 5 * x.x4
    return x.assign(y=y + random.normal(0, 0.5, rows))


def heavy_tailed(rows, seed):
    """The same plant for every seed, so one long run is cut into tables."""
    table = reactor(np.random.default_rng(0), 200_000).rename(columns={"quality": "y"})
    return table.sample(rows, random_state=seed)


def bonding(rows, seed):
    return bonding_line(rows, seed).rename(columns={"strength": "y"})


def wide(rows, seed):
    x = sensors(np.random.default_rng(0), 200_000, 40).sample(rows, random_state=seed)
    noise = np.random.default_rng(seed).normal(size=rows)
    return x.assign(y=x.iloc[:, :12] @ np.linspace(0.8, -0.4, 12) + noise)


def in_lots(rows, seed):
    return process_in_lots(rows // 8, 8, seed, 0.5, 0.5)


def grades(rows, seed):
    return graded(noisy_process(rows, seed, "even")[0])


def failures(rows, seed):
    table = noisy_process(rows, seed, "even")[0]
    fails = np.random.default_rng(seed + 1).random(rows) < expit(1.5 * (table.y - 2.5))
    return table.assign(y=np.where(fails, "fail", "pass"))


def noise(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 20))).add_prefix("x")
    return table.assign(y=random.normal(size=rows))


TABLES = (curved, quiet, heavy_tailed, bonding, wide, in_lots, grades, failures, noise)


def measure(table, rows, seed, budget):
    settings = {"learners": [], "tuning": "tpe", "max_trials": None, "budget": budget}
    model = fit(table(rows, seed), clock=Clock(now=time.process_time), **settings).model
    new, score = table(NEW_ROWS, 1_000 + seed), model.card.score
    true = score_labelled(model, predict_labelled(model, new)).value
    told = model.predict(new)
    return {
        "table": table.__name__,
        "rows": rows,
        "ratio": score.value / true,
        "holds": score.interval[0] <= true <= score.interval[1],
        "skill": model.findings.checks.beats_baseline,
        "coverage": new.y.between(told.lower, told.upper).mean() if model.noise else np.nan,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=8)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="36 tables each")
    options = parser.parse_args()
    results = pd.DataFrame(
        measure(table, rows, 100 * seed + 10 * number + size, options.budget)
        for seed in options.seeds
        for number, table in enumerate(TABLES)
        for size, rows in enumerate(SIZES)
    )
    print(results.round(3).to_string(), end="\n\n")
    for by in ("table", "rows"):
        print(results.groupby(by).mean(numeric_only=True).round(3), end="\n\n")
    print(results.mean(numeric_only=True).round(3))


if __name__ == "__main__":
    main()
