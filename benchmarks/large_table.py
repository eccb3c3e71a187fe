"""The simulated table of the large regression study: interactions, steps and heavy noise."""

import numpy as np
import pyarrow as pa
import pyarrow.csv

NOISE = 1.5
FEATURES = 13
_BLOCK_ROWS = 500_000


def simulate(rows, random):
    """Features with four decimals, and the target. Three features are noise."""
    x = random.normal(size=(FEATURES, rows))
    x[1] = 0.6 * x[0] + 0.8 * x[1]
    x[8] = random.uniform(-2, 2, rows)
    x[9] = random.integers(0, 12, rows)
    x = x.round(4)
    smooth = 1.5 * np.sin(1.5 * x[0]) + 0.6 * x[1] + 0.4 * x[2] ** 2 + np.tanh(2 * x[8])
    joint = 0.8 * x[3] * x[4] + 0.7 * np.abs(x[5]) * np.sign(x[2])
    steps = 1.2 * (x[6] > 0.5) - 1.0 * ((x[7] < -0.3) & (x[5] > 0)) + 0.3 * (x[9] % 3)
    return x, (smooth + joint + steps + random.normal(0, NOISE, rows)).round(4)


def write(features_path, labels_path, rows, seed):
    """Two headerless CSV files, which appear whole or not at all."""
    random, options = np.random.default_rng(seed), pyarrow.csv.WriteOptions(include_header=False)
    partial = [path.with_suffix(".partial") for path in (features_path, labels_path)]
    with partial[0].open("wb") as features, partial[1].open("wb") as labels:
        for start in range(0, rows, _BLOCK_ROWS):
            x, y = simulate(min(_BLOCK_ROWS, rows - start), random)
            for columns, sink in ((x, features), ([y], labels)):
                table = pa.table({str(at): column for at, column in enumerate(columns)})
                pyarrow.csv.write_csv(table, sink, options)
    partial[1].rename(labels_path)
    partial[0].rename(features_path)
