"""How often wild labels are left out, how often real extremes are, and what the model loses."""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from label_faults import REAL, WILD
from support import fit, prepare

SIZES = (100, 500, 2_000)


def left_out(frame):
    wild = prepare(frame, task="regression").problem.wild
    return set() if wild is None else set(wild.table_rows)


def rates(seeds):
    """The share of tables in which exactly the right rows are left out."""
    tables = WILD | {
        kind: lambda *size, make=make: (make(*size), []) for kind, make in REAL.items()
    }
    shares = {}
    for kind, table in tables.items():
        for rows in SIZES:
            drawn = (table(rows, seed) for seed in range(seeds))
            shares[kind, rows] = np.mean([left_out(frame) == set(wild) for frame, wild in drawn])
    return pd.Series(shares).unstack().loc[list(tables)]


def real_tables(data):
    """Each with the least label that is known to be wild."""
    steels = pd.read_csv(data / "design" / "steels.csv").rename(columns=str.strip)
    yield "steels", steels.iloc[:, :-4].assign(y=steels["Tensile Strength (MPa)"]), 6_000
    traces = pd.read_parquet(data / "wafers" / "train_traces.parquet")
    means = traces.groupby(["WAFER_ID", "STAGE"]).mean()
    wafers = pd.read_csv(data / "wafers" / "train.csv").join(means, on=["WAFER_ID", "STAGE"])
    yield "wafers", wafers.drop(columns="WAFER_ID").rename(columns={"AVG_REMOVAL_RATE": "y"}), 1_000


def losses(frame, least_wild):
    """The RMSE on a random quarter of the sound rows."""
    test = frame[frame.y < least_wild].sample(frac=0.25, random_state=0)
    train = frame.drop(index=test.index)
    models = {
        "cleaned": fit(train[train.y < least_wild], split="random"),
        "default": fit(train, split="random"),
        "kept": fit(train, split="random", keep="y"),
    }
    errors = {name: each.model.predict(test).prediction - test.y for name, each in models.items()}
    return {name: round(float(np.sqrt(np.mean(error**2))), 3) for name, error in errors.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--data", type=Path, help="the folder that holds design/ and wafers/")
    options = parser.parse_args()
    print(rates(options.seeds))
    for name, frame, least_wild in real_tables(options.data) if options.data else ():
        print(name, losses(frame, least_wild))


if __name__ == "__main__":
    main()
