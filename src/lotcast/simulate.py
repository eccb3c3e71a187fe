"""Simulated processes, for the demo and for checking Lotcast against a known truth."""

from functools import cache

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array

GRADES = ["Fail", "Pass", "Good", "Excellent"]
BONDING_SETTINGS = ["oven_c", "cure_min", "press_bar", "glue_g", "primer"]


def production_line(lots: int = 120, parts: int = 25, seed: int = 0) -> pd.DataFrame:
    """Simulate an injection-moulding line, with one row per part.

    Each part has an id, a lot, its settings, two measurements taken afterwards (`measured_*`)
    and a `grade`, which is one of `GRADES`.

    Args:
        lots: The number of production lots.
        parts: The number of parts in each lot.
        seed: Another seed gives other lots of the same process.

    Example:
        >>> lotcast.train(production_line(), target="grade", late="measured_*")
    """
    random = np.random.default_rng(seed)
    count = lots * parts

    def per_lot(spread: float) -> Array:
        return np.repeat(random.normal(0, spread, lots), parts)

    def setting(centre: float, spread: float) -> Array:
        return per_lot(0.8 * spread) + random.normal(centre, 0.6 * spread, (count,))

    melt, pressure, cooling = setting(232, 8), setting(85, 9), setting(18, 3)
    mould = 60 + 0.4 * (melt - 232) + random.normal(0, 3, count)
    humidity = np.clip(setting(45, 9), 15, 85)
    resin = np.repeat(
        random.choice(["ABS-1", "ABS-2", "regrind"], lots, p=[0.45, 0.35, 0.2]), parts
    )

    warp = (
        0.12
        + 0.07 * ((melt - 228) / 8) ** 2
        + 0.16 * np.exp(-(cooling - 18) / 4)
        + 0.1 * (resin == "regrind")
    ) * np.exp(per_lot(0.06) + random.normal(0, 0.13, count))
    voids = (
        0.3 + 0.25 * ((pressure - 92) / 9) ** 2 + 0.025 * np.maximum(humidity - 50, 0)
    ) * np.exp(random.normal(0, 0.18, count))
    defects = warp / 0.4 + voids / 1.2

    humidity[random.random(count) < 0.02] = np.nan
    return pd.DataFrame(
        {
            "part_id": [f"P{seed}-{number:06}" for number in range(count)],
            "lot": np.repeat([f"L{seed}-{number:04}" for number in range(lots)], parts),
            "machine": np.repeat(random.choice(["M1", "M2", "M3"], lots), parts),
            "resin": resin,
            "melt_temp_c": melt.round(1),
            "mould_temp_c": mould.round(1),
            "hold_pressure_bar": pressure.round(1),
            "cooling_s": cooling.round(1),
            "screw_rpm": setting(120, 10).round(),
            "humidity_pct": humidity.round(),
            "measured_warp_mm": warp.round(3),
            "measured_voids_pct": voids.round(2),
            "grade": np.array(GRADES[::-1])[np.digitize(defects, [1.15, 1.65, 2.5])],
        }
    )


def _coded(runs: pd.DataFrame) -> Array:
    settings = runs[BONDING_SETTINGS[:4]].to_numpy(np.float64)
    return np.asarray((settings - (180, 30, 6, 12)) / (10, 5, 2, 4)).T


def true_strength(runs: pd.DataFrame) -> Array:
    """The true mean strength of each run of `bonding_line`. Its peak lies where none is run."""
    heat, cure, press, glue = _coded(runs)
    return np.asarray(
        50
        - 1.5 * (heat - 1.5) ** 2
        - 1.0 * (cure + 1) ** 2
        - 5 * (press - 0.2) ** 2
        - 4 * (glue + 0.1) ** 2
        + 3 * (runs["primer"] == "B")
        - 0.1 * (runs["humidity_pct"] - 50)
    )


def bonding_line(rows: int = 2_000, seed: int = 0) -> pd.DataFrame:
    """Simulate bonding runs and their `strength`, to test recommendations against the truth.

    Oven and cure time go together, one patch of pressure and glue is avoided, and hot runs are
    noisier. `oven_probe_c` follows the oven, and `noise_*` mean nothing.
    """
    random = np.random.default_rng(seed)
    heat = random.normal(size=rows)
    cure = 0.75 * heat + 0.66 * random.normal(size=rows)
    square = random.uniform(-1, 1, (2 * rows + 20, 2))
    press, glue = square[np.hypot(*(square - (0.2, -0.1)).T) > 0.4][:rows].T
    runs = pd.DataFrame(
        {
            "oven_c": (180 + 10 * heat).round(1),
            "oven_probe_c": (176 + 10 * heat + random.normal(0, 1.5, rows)).round(1),
            "cure_min": (30 + 5 * cure).round(1),
            "press_bar": (6 + 2 * press).round(2),
            "glue_g": (12 + 4 * glue).round(1),
            "primer": random.choice(["A", "B", "C"], rows),
            "humidity_pct": random.normal(50, 10, rows).round(),
            **{f"noise_{number}": random.normal(size=rows).round(3) for number in (1, 2, 3)},
        }
    )
    noise = random.normal(0, np.where(heat > 0, 1.6, 0.7))
    return runs.assign(strength=(true_strength(runs) + noise).round(2))


def _correlated_distance(runs: pd.DataFrame) -> Array:
    """The distance of oven and cure time from their centre, in standard deviations."""
    heat, cure, _, _ = _coded(runs)
    return np.asarray(np.hypot(heat, (cure - 0.75 * heat) / 0.66))


def is_unexplored(runs: pd.DataFrame) -> Array:
    """Per run, whether it is outside the ellipse of 99.9% of runs, or in the avoided patch."""
    _, _, press, glue = _coded(runs)
    return np.asarray(
        (_correlated_distance(runs) > 3.72) | (np.hypot(press - 0.2, glue + 0.1) < 0.25)
    )


@cache
def _usual_and_best() -> tuple[float, float]:
    runs = bonding_line(300_000).assign(humidity_pct=50)
    best = true_strength(runs.assign(primer="B"))[_correlated_distance(runs) < 3.03].max()
    return true_strength(runs).mean(), best


def gained_share(settings: pd.DataFrame) -> Array:
    """Per run, its gain in strength: 0 is the average, and 1 the best among the usual 99%."""
    usual, best = _usual_and_best()
    return np.asarray((true_strength(settings.assign(humidity_pct=50)) - usual) / (best - usual))


#: Per sensor of `distillation_column` that matters: its dead time and its smoothing, in minutes.
COLUMN_DELAYS = {"feed": (17, 0), "steam": (5, 10), "reflux": (40, 0)}


def wander(random: np.random.Generator, memory: float, *shape: int) -> Array:
    """Standard normal series along the first axis, whose neighbours correlate by `memory`."""
    from scipy.signal import lfilter

    steps = random.normal(size=shape)
    steps[0] /= np.sqrt(1 - memory**2)
    return np.asarray(lfilter([np.sqrt(1 - memory**2)], [1, -memory], steps, axis=0))


def distillation_column(
    minutes: int = 20_000,
    seed: int = 0,
    every: int = 30,
    sensors: int = 5,
    memory: float = 0.95,
    drift: float = 1.0,
    curved: float = 0.0,
) -> pd.DataFrame:
    """Simulate a continuous plant: a row of readings a minute, and now and then a lab's `purity`.

    Args:
        minutes: The number of rows.
        seed: Another seed gives another run of the same process.
        every: The minutes between two lab results. Their noise is 0.2.
        sensors: How many there are. Those of `COLUMN_DELAYS` matter, and `other_*` do not.
        memory: The correlation of a sensor's successive readings.
        drift: How far the level of `purity` and the effect of `feed` wander.
        curved: The strength of the effects that are not linear.

    Example:
        >>> lotcast.train(distillation_column(), target="purity", time="time", lab_delay="1h")
    """
    from scipy.signal import lfilter

    random, lead = np.random.default_rng(seed), 100
    readings = wander(random, memory, minutes + lead, sensors)
    decay = np.exp(-1 / COLUMN_DELAYS["steam"][1])
    smooth = lfilter([1 - decay], [1, -decay], readings[:, 1])
    acting = zip((readings[:, 0], smooth, readings[:, 2]), COLUMN_DELAYS.values(), strict=True)
    feed, steam, reflux = (values[lead - delay : -delay] for values, (delay, _) in acting)
    gain, level = 1 + 0.3 * drift * wander(random, 0.9997, minutes), wander(random, 0.999, minutes)
    purity = 50 + gain * feed + 0.8 * steam - 0.4 * reflux + curved * (reflux**2 + feed * steam) / 2
    purity += drift * level + random.normal(0, 0.2, minutes)
    names = [*COLUMN_DELAYS, *(f"other_{n}" for n in range(sensors - len(COLUMN_DELAYS)))]
    frame = pd.DataFrame(
        20 + readings[lead:] + random.normal(0, 0.03, (minutes, sensors)), None, names
    )
    frame.insert(0, "time", pd.date_range("2026-01-05", periods=minutes, freq="min"))
    return frame.assign(purity=np.where(np.arange(minutes) % every, np.nan, purity))
