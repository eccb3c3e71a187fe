"""A simulated injection-moulding line, for the demo and for tests."""

import numpy as np
import pandas as pd

from lotcast.arrays import Array

GRADES = ["Fail", "Pass", "Good", "Excellent"]


def production_line(lots: int = 120, parts: int = 25, seed: int = 0) -> pd.DataFrame:
    """Settings per part, two measurements taken afterwards (`measured_*`), and a `grade`."""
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
