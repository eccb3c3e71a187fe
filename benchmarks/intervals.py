"""Coverage and width of the intervals for rows and lots, and the error of predicted yields.

Simulated processes have a known truth. `--data` adds real tables: a folder with `suite/`.
Models are trained in this process, by default with two untuned learners. Nothing is timed.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from lot_processes import (
    GRADES,
    NOISE_SHAPES,
    graded,
    lot_coverage,
    noisy_process,
    process_in_lots,
    similar_lots,
)
from support import fit

SPEC = {"lower": -1.0, "upper": 3.5}
LOT_TABLES = ("workpiece", "wine_white", "power_plant")


def covered(model, rows, target="y"):
    told = model.predict(rows)
    return rows[target].between(told.lower, told.upper)


def row_intervals(seed, options):
    for shape in NOISE_SHAPES:
        for count in (600, 4_000):
            train, _ = noisy_process(count, seed, shape)
            test, spread = noisy_process(20_000, 1_000 + seed, shape)
            model = fit(train, spec=SPEC, **options.recipe).model
            inside, chance = covered(model, test), model.predict(test).p_in_spec
            actual = test.y.between(*SPEC.values())
            quiet, noisy = spread <= np.quantile(spread, 0.3), spread >= np.quantile(spread, 0.8)
            yield {
                "case": f"{shape}, {count} rows",
                "coverage": inside.mean(),
                "quiet": inside[quiet].mean(),
                "noisy": inside[noisy].mean(),
                "yield error": abs(chance.mean() - actual.mean()),
            }


def simulated_lots(seed, options):
    cases = {
        "random lots": {"likeness": 0},
        "similar settings": {"likeness": 0.9},
        "equal settings": {"likeness": 1},
        "strong lot effects": {"likeness": 0.5, "effect": 1.0},
    }
    for kind in ("grades", "amount"):
        prepare = graded if kind == "grades" else lambda frame: frame
        settings = options.recipe | ({"grades": GRADES} if kind == "grades" else {"spec": SPEC})
        alone = prepare(process_in_lots(4_000, 1, seed)).drop(columns="lot")
        without_lots = fit(alone, **settings).model
        for case, process in cases.items():
            model = without_lots
            if "effect" in process:
                model = fit(prepare(process_in_lots(120, 35, seed, **process)), **settings).model
            test = prepare(process_in_lots(1_000, 50, 1_000 + seed, **process))
            for name, figures in lot_coverage(model, test).items():
                yield {"case": f"{name}, {case}", **figures}


def suite_splits(seed, options, wanted):
    for entry in json.loads((options.data / "suite" / "tables.json").read_text()):
        if wanted(entry) and entry["name"] in (options.tables or [entry["name"]]):
            table = pd.read_parquet(options.data / "suite" / f"{entry['name']}.parquet")
            is_test = np.random.default_rng(seed).random(len(table)) < 1 / 3
            task = "regression" if entry["task"] == "regression" else "classification"
            settings = options.recipe | {"task": task, "split": "random"}
            yield entry, fit(table[~is_test], entry["target"], **settings).model, table[is_test]


def real_rows(seed, options):
    for entry, model, test in suite_splits(seed, options, lambda e: e["task"] == "regression"):
        yield {"case": entry["name"], "coverage": covered(model, test, entry["target"]).mean()}


def real_lots(seed, options):
    for entry, model, test in suite_splits(seed, options, lambda e: e["name"] in LOT_TABLES):
        random = np.random.default_rng(seed)
        draws = [test.iloc[random.permutation(len(test))] for _ in range(5)]
        cases = {
            "random lots": pd.concat(draws).assign(lot=np.arange(5 * len(test)) // 50),
            "similar settings": test.assign(lot=similar_lots(test[model.roles.features], 50)),
        }
        for case, lots in cases.items():
            for figures in lot_coverage(model, lots).values():
                yield {"case": f"{entry['name']}, {case}", **figures}


def main():
    parts = {f.__name__: f for f in (row_intervals, simulated_lots, real_rows, real_lots)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tables", nargs="+", help="only these of the real tables")
    parser.add_argument("--budget", type=float, help="tune the default learners for this long")
    options = parser.parse_args()
    tuned = {"budget": options.budget, "learners": [], "tuning": "tpe", "max_trials": None}
    options.recipe = tuned if options.budget else {}
    for name in options.only:
        if options.data or not name.startswith("real"):
            rows = [row for seed in range(options.seeds) for row in parts[name](seed, options)]
            table = pd.DataFrame(rows).groupby("case", sort=False).agg(["mean", "min", "max"])
            print(f"\n{name}\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
