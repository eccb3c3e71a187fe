"""A simulated process whose sensors can be switched off. The benchmark uses it too."""

import numpy as np
import pandas as pd


def coating_line(rows=2_000, seed=0, lot_size=20):
    """`bath_c` has a probe, `flow` goes with the tool, `ph` is set per lot and `speed` is alone."""
    random = np.random.default_rng(seed)
    lots = np.arange(rows) // lot_size
    tool, bath = random.integers(3, size=rows), random.normal(size=rows)
    speed, ph = random.normal(size=rows), random.normal(size=lots[-1] + 1)[lots]
    flow = tool + random.normal(0, 0.5, rows)
    y = 2 * bath + 1.5 * speed + ph + 0.8 * flow + 1.5 * (tool == 1) + 0.4 * bath * speed
    return pd.DataFrame(
        {
            "lot": [f"L{seed}-{lot}" for lot in lots],
            "bath_c": 60 + 3 * bath,
            "probe_c": 60 + 3 * bath + random.normal(0, 1, rows),
            "speed": 120 + 10 * speed,
            "ph": 7 + 0.3 * ph,
            "flow": 20 + 2 * flow,
            "tool": np.array(["A", "B", "C"])[tool],
            "y": 50 + y + random.normal(0, 0.5, rows),
        }
    )
