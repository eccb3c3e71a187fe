"""A simulated plant in time order, whose sensors act after known delays."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

#: Per sensor that matters: its dead time and its smoothing, in minutes.
DELAYS = {"feed": (17, 0), "steam": (5, 10), "reflux": (40, 0)}


def wander(random, memory, *shape):
    """Standard normal series whose successive values have this correlation."""
    steps = random.normal(size=shape)
    steps[0] /= np.sqrt(1 - memory**2)
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], steps, axis=0)


def plant(rows=3_000, seed=0, every=1, sensors=5, memory=0.95, drift=1.0, curved=0.0, noise=0.2):
    """A row a minute, with a result `y` in every so many rows. Its level and a gain drift."""
    random, lead = np.random.default_rng(seed), 100
    readings = wander(random, memory, rows + lead, sensors)
    decay = np.exp(-1 / DELAYS["steam"][1])
    smooth = lfilter([1 - decay], [1, -decay], readings[:, 1])
    acting = zip((readings[:, 0], smooth, readings[:, 2]), DELAYS.values(), strict=True)
    feed, steam, reflux = (values[lead - delay : -delay] for values, (delay, _) in acting)
    gain, level = 1 + 0.3 * drift * wander(random, 0.9997, rows), wander(random, 0.999, rows)
    y = 50 + gain * feed + 0.8 * steam - 0.4 * reflux + curved * (reflux**2 + feed * steam) / 2
    y += drift * level + random.normal(0, noise, rows)
    names = [*DELAYS, *(f"other_{number}" for number in range(sensors - len(DELAYS)))]
    frame = pd.DataFrame(
        20 + readings[lead:] + random.normal(0, 0.03, (rows, sensors)), columns=names
    )
    frame.insert(0, "time", pd.date_range("2026-01-05", periods=rows, freq="min"))
    return frame.assign(y=np.where(np.arange(rows) % every, np.nan, y))
