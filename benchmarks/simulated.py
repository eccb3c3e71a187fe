"""Write simulated plant tables, with a tables.json, for suite.py.

No default of Lotcast is tuned on them: they show how it does on tables it has never met.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit


def sensors(rng, rows, count):
    """Correlated readings: a few hidden states of the plant drive all of them."""
    states = rng.normal(size=(rows, 4))
    readings = states @ rng.normal(size=(4, count)) / 2 + rng.normal(size=(rows, count))
    return pd.DataFrame(readings, columns=[f"sensor_{index}" for index in range(count)])


def reactor(rng, rows=1500):
    """A smooth yield with an optimum, and noise with heavy tails."""
    table = sensors(rng, rows, 10)
    kelvin, minutes = rng.uniform(330, 400, rows), rng.uniform(5, 90, rows)
    catalyst = rng.choice(["A", "B", "C"], rows)
    activity = pd.Series(catalyst).map({"A": 1.0, "B": 1.6, "C": 0.7})
    rate = 0.03 * activity * np.exp(4000 * (1 / 360 - 1 / kelvin) + 0.15 * table.sensor_0)
    decay = 0.004 * np.exp(7000 * (1 / 360 - 1 / kelvin))
    made = 100 * (1 - np.exp(-rate * minutes)) * np.exp(-decay * minutes)
    return table.assign(
        kelvin=kelvin,
        minutes=minutes,
        catalyst=catalyst,
        quality=made + 2 * rng.standard_t(4, rows),
    )


def assembly(rng, rows=12_000):
    """Rare failures from thresholds, 80 tools and their pairing with suppliers. Some gaps."""
    table = sensors(rng, rows, 40)
    tool, supplier = rng.integers(80, size=rows), rng.integers(6, size=rows)
    risk = (
        1.8 * ((table.sensor_1 > 1) & (table.sensor_2 < 0))
        + 0.9 * np.maximum(table.sensor_3.abs() - 1.5, 0)
        + 0.3 * table.sensor_4
        + rng.normal(0, 0.7, 80)[tool]
        + rng.normal(0, 0.5, (8, 6))[tool // 10, supplier]
    )
    return table.mask(rng.random(table.shape) < 0.05).assign(
        tool=[f"T{code}" for code in tool],
        supplier=[f"S{code}" for code in supplier],
        quality=np.where(rng.random(rows) < expit(risk - 4), "fail", "pass"),
    )


def coating(rng, rows=3000):
    """Four grades, cut from many weak effects and one interaction among 60 sensors."""
    table = sensors(rng, rows, 60)
    weak = np.tanh(table.iloc[:, :15]) @ rng.normal(0, 0.4, 15)
    finish = weak + 0.5 * table.sensor_20 * table.sensor_21 + rng.normal(size=rows)
    grades = pd.qcut(finish, [0, 0.1, 0.4, 0.8, 1], labels=["scrap", "C", "B", "A"])
    return table.assign(quality=grades.astype(str))


TASKS = {reactor: "regression", assembly: "binary", coating: "multiclass"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for simulate in TASKS:
        simulate(np.random.default_rng(0)).to_parquet(folder / f"{simulate.__name__}.parquet")
    entries = [{"name": f.__name__, "target": "quality", "task": task} for f, task in TASKS.items()]
    (folder / "tables.json").write_text(json.dumps(entries))


if __name__ == "__main__":
    main()
