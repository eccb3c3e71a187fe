import numpy as np
import pandas as pd
import pytest
from plant_processes import plant
from support import fit

LEARNERS = {"learners": "lightgbm,forecast", "max_trials": 2}


@pytest.fixture(scope="session")
def column():
    """A row a minute with a result in every fifth, known after half an hour, and its model."""
    frame = plant(9_000, every=5)
    return fit(frame[:6_000], time="time", lab_delay="30min", **LEARNERS).model, frame


@pytest.fixture(scope="session")
def tools():
    """Two tools with uneven and equal stamps, gaps, a shutdown and a late measurement."""
    random, parts = np.random.default_rng(0), []
    for seed, tool in enumerate(("A", "B")):
        frame = plant(2_400, seed, every=2, sensors=4, drift=0.5).assign(tool=tool)
        frame["y"] += seed * (3 + 2 * (frame.other_0 - 20))
        frame["time"] += pd.to_timedelta((frame.index >= 900) * 3, "D")
        frame["moisture"] = frame.y + random.normal(0, 0.1, len(frame))
        frame.loc[random.random(len(frame)) < 0.03, "steam"] = np.nan
        twins = frame.sample(frac=0.05, random_state=seed)
        parts += [frame.sample(frac=0.9, random_state=seed), twins.assign(feed=twins.feed + 0.01)]
    frame = pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)
    cut = frame.time.searchsorted(frame.time[3_600])
    settings = {"time": "time", "lab_delay": "10min", "segment": "tool", "late": "moisture"}
    return fit(frame[:cut], **settings, **LEARNERS).model, frame[cut:]
