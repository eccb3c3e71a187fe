"""A simulated line on which precise measurements decide a rare failure."""

import numpy as np
import pandas as pd


def rare_failures(rows, seed):
    """Eight settings, two sizes, and a `result` that fails about one time in twenty."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 8))
    frame = pd.DataFrame(x, columns=[f"setting{number}" for number in range(1, 9)])
    frame["size1"] = x[:, 0] - 0.8 * x[:, 1] + 0.5 * x[:, 2] * x[:, 3] + random.normal(0, 0.3, rows)
    frame["size2"] = np.sin(x[:, 4]) + 0.7 * x[:, 5] + 0.5 * x[:, 0] + random.normal(0, 0.3, rows)
    fails = (frame.size1.abs() > 3) | (frame.size2 > 2.3)
    return frame.assign(result=np.where(fails, "fail", "pass"))
