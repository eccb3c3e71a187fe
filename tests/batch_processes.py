"""A simulated batch reactor: fill, heat along a ramp, hold after an overshoot, and cool."""

import numpy as np
import pandas as pd

NOISE = 0.3
START = pd.Timestamp("2027-01-04")
#: The summaries that name each cause, with the steps numbered from 1.
CAUSES = {
    "overshoot": "overshoot of temperature",
    "ramp": "slope of temperature in step 2",
    "hold": "duration of step 3",
}


def batches(count, cause="overshoot", seed=0, readings=300, idle=3):
    """The results, and their traces with about so many `readings` and further `idle` channels.

    Quality follows the `cause`, with a bend, plus noise of size NOISE. All three causes vary in
    every batch, and so do the set point, the other steps' lengths and the sampling. Each trace has
    a gap, and each channel lacks some readings.
    """
    random = np.random.default_rng(seed)
    drawn = dict(zip(CAUSES, random.uniform(-1, 1, (3, count)), strict=True))
    level = random.normal(80, 1.5, count)
    rate, overshoot = 0.1 + 0.03 * drawn["ramp"], 4.5 + 3.5 * drawn["overshoot"]
    fill, cool = random.uniform(150, 300, count), random.uniform(400, 600, count)
    edges = np.cumsum([fill, (level - 20) / rate, 900 + 250 * drawn["hold"], cool], axis=0)
    sizes = (readings * random.uniform(0.7, 1.3, count)).astype(int)
    batch = np.repeat(np.arange(count), sizes)
    place = np.arange(len(batch)) - np.repeat(sizes.cumsum() - sizes, sizes)
    share = (place + random.uniform(0, 0.6, len(batch))) / sizes[batch]
    t, (heated, held, cooled) = share * edges[3, batch], edges[:3, batch]
    step = 1 + (t >= heated).astype(int) + (t >= held) + (t >= cooled)
    since = (t - held).clip(0) / 70
    courses = [
        20 + 0 * t,
        20 + rate[batch] * (t - heated),
        level[batch] + overshoot[batch] * since * np.exp(1 - since),
        25 + (level[batch] - 25) * np.exp(-(t - cooled).clip(0) / 250),
    ]
    channels = {
        "temperature": (np.choose(step - 1, courses), 0.2),
        "pressure": (1 + (step == 3) * random.normal(2, 0.2, count)[batch], 0.1),
        "slurry flow": ((step == 1) * random.normal(12, 1, count)[batch], 0.5),
    }
    for number in range(idle):
        drift = np.sin(
            t / random.uniform(50, 400, count)[batch] + random.uniform(0, 7, count)[batch]
        )
        channels[f"sensor {number}"] = (random.normal(size=count)[batch] + drift, 0.5)
    clock = START + pd.to_timedelta((batch * 3_600 + t).round(1), "s")
    names = np.array([f"B{seed}-{number:05}" for number in range(count)], object)
    traces = pd.DataFrame({"batch": names[batch], "time": clock, "step": step})
    for name, (values, noise) in channels.items():
        values = values + random.normal(0, noise, len(t))
        traces[name] = np.where(random.random(len(t)) < 0.02, np.nan, values).round(3)
    is_kept = np.abs(share - random.uniform(0.05, 0.95, count)[batch]) > 0.01
    x = 3**0.5 * drawn[cause]
    quality = 50 - x - 0.25 * x**2 + random.normal(0, NOISE, count)
    return pd.DataFrame({"batch": names, "y": quality}), traces[is_kept].reset_index(drop=True)


def as_historian(traces, keys=("batch", "time")):
    """The same readings as rows of a tag, a time and a value."""
    return traces.melt(list(keys), var_name="tag").dropna().reset_index(drop=True)
