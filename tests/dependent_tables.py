"""Simulated tables whose rows err together, and tables that only look as if they did.

Each takes a seeded generator and a scale. Another seed gives new rows of the same process.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def wander(random, shape, memory):
    steps = random.normal(size=shape) * np.sqrt(1 - memory**2)
    steps[0] /= np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], steps, axis=0)


def shuffled(make):
    return lambda random, scale=1: make(random, scale).sample(frac=1, random_state=random)


def codes(random, groups, prefix="K"):
    return np.char.add(f"{prefix}{random.integers(10**6)}-", groups.astype(str))


def plain(random, scale=1, rows=1_500):
    table = pd.DataFrame(random.normal(size=(rows * scale, 6)), columns=list("abcdef"))
    return table.assign(y=table.a + 0.5 * table.b**2 + random.normal(0, 0.5, len(table)))


def lots(random, scale=1, readings=3, jitter=0.0, count=60, size=25):
    """Lots without a column: readings taken per lot let a model recognise them."""
    sizes = random.integers(size // 2, size * 3 // 2 + 1, count * scale)
    lot = np.repeat(np.arange(len(sizes)), sizes)
    per_lot = random.normal(size=(len(sizes), readings))[lot]
    per_lot = per_lot + random.normal(0, jitter, per_lot.shape)
    table = pd.DataFrame(np.c_[random.normal(size=(len(lot), 3)), per_lot]).add_prefix("x").round(3)
    error = 1.2 * random.normal(size=len(sizes))[lot] + random.normal(0, 0.4, len(lot))
    return table.assign(y=1.5 * table.x0 + 0.5 * per_lot[:, :1].sum(axis=1) + error).set_index(lot)


def jittered_lots(random, scale=1):
    return lots(random, scale, readings=4, jitter=0.05)


def wafers_in_lots(random, scale=1):
    table = lots(random, scale)
    wafer = table.index * 10 + table.groupby(level=0).cumcount() // 5
    return table.assign(lot_id=codes(random, table.index), wafer_id=codes(random, wafer))


def numbered_lots(random, scale=1):
    table = lots(random, scale)
    return table.assign(ref=random.integers(10**6) + table.index)


def coded_lots(random, scale=1):
    table = lots(random, scale, readings=0)
    return table.assign(ref=codes(random, table.index))


def lots_by_settings(random, scale=1):
    table = lots(random, scale, readings=4)
    return table.assign(**{name: table[name].round() for name in table.columns[3:-1]})


def failing_lots(random, scale=1):
    table = lots(random, scale)
    return table.assign(y=np.where(table.y > 2, "fail", "pass"))


def log(random, scale=1, slow=5):
    values = wander(random, (2_000 * scale, slow + 1), 0.97)
    table = pd.DataFrame(np.c_[values[:, 1:], random.normal(size=(len(values), 8 - slow))])
    return table.add_prefix("x").assign(y=1.5 * values[:, 1] + values[:, 0])


def counted_log(random, scale=1):
    return log(random, scale).assign(part=lambda table: codes(random, table.index))


def clocked_log(random, scale=1):
    return log(random, scale).assign(t=lambda table: 0.25 * (table.index + 10_000 * scale))


def two_dates(random, scale=1):
    table = log(random, scale)
    weeks = pd.to_timedelta(7 * random.integers(0, 8, len(table)), "D")
    made = pd.date_range("2026-01-01", periods=len(table), freq="min")
    return table.assign(serviced=pd.Timestamp("2025-10-01") + weeks, made=made)[::-1]


def interleaved_machines(random, scale=1):
    parts = [log(random, scale).iloc[: 300 * scale].assign(unit=name) for name in "ABCDEFGH"]
    return pd.concat(parts).sort_index(kind="stable")


def drifting_lots(random, scale=1):
    table = log(random, scale)
    return table.assign(batch=codes(random, table.index // 5))


def copies(random, scale=1, jitter=0.0):
    table = pd.concat([plain(random, scale, 500)] * 3).sample(frac=1, random_state=random)
    table += random.normal(0, jitter, table.shape)
    return table.assign(part=codes(random, np.arange(len(table))))


def with_category(name, levels, skew=0.0, prefix="c"):
    def make(random, scale=1):
        table, shares = plain(random, scale), np.arange(1.0, levels + 1) ** -skew
        level = random.choice(levels, len(table), p=shares / shares.sum())
        effects = np.random.default_rng(0).normal(size=levels)
        return table.assign(
            **{name: np.char.add(prefix, level.astype(str))}, y=table.y + effects[level]
        )

    return make


def settings(random, scale=1):
    table = pd.DataFrame(random.integers(0, 30, (1_500 * scale, 4)), columns=list("abcd"))
    signal = np.sin(table.a / 3) + table.b * table.c / 300 + (table.d > 14)
    return table.assign(y=signal + random.normal(0, 0.1, len(table)))


def correlated(random, scale=1):
    table = plain(random, scale)
    table = table.assign(c=table.a + 0.02 * table.c, d=table.b + 0.2 * table.d)
    return table.assign(y=table.y + 2 * table.a * table.b).round(1)


def rough(random, scale=1):
    """Near rows err alike under a stiff model, and some inputs follow from the others."""
    table = plain(random, scale).assign(d=lambda t: t.a * t.b, e=lambda t: np.sin(2 * t.b))
    return table.assign(y=np.sin(2 * table.a + 2 * table.b) * np.sin(2 * table.c))


def sorted_by(column, make):
    return lambda random, scale=1: make(random, scale).sort_values(column)


DEPENDENT = {
    "wafers in lots": wafers_in_lots,
    "wafers in lots, shuffled": shuffled(wafers_in_lots),
    "numbered lots": numbered_lots,
    "numbered lots, shuffled": shuffled(numbered_lots),
    "lots without a column": lots,
    "lots without a column, shuffled": shuffled(lots),
    "lots with 40 readings, shuffled": shuffled(lambda r, scale: lots(r, scale, readings=40)),
    "12 large lots, shuffled": shuffled(lambda r, scale: lots(r, scale, count=12, size=100)),
    "lots of 3, shuffled": shuffled(lambda r, scale: lots(r, scale, count=400, size=3)),
    "lots with noisy readings": jittered_lots,
    "lots with noisy readings, shuffled": shuffled(jittered_lots),
    "lots known by coarse settings": lots_by_settings,
    "lots that pass or fail, shuffled": shuffled(failing_lots),
    "log": log,
    "log with 2 slow sensors of 8": lambda random, scale=1: log(random, scale, slow=2),
    "log, shuffled": shuffled(log),
    "log with serial numbers, shuffled": shuffled(counted_log),
    "log with a clock, shuffled": shuffled(clocked_log),
    "log with two dates": two_dates,
    "log with two dates, shuffled": shuffled(two_dates),
    "log with an unrelated date": lambda r, scale=1: two_dates(r, scale).drop(columns="made"),
    "log of 8 machines in turn": interleaved_machines,
    "log in small lots": drifting_lots,
    "copies with ids": copies,
    "near copies": lambda random, scale=1: copies(random, scale, jitter=0.02),
}
INDEPENDENT = {
    "plain": plain,
    "plain, 100 rows": lambda random, scale=1: plain(random, scale, 100),
    "sorted by the target": sorted_by("y", plain),
    "sorted by an input": sorted_by("a", plain),
    "8 levels": with_category("k", 8),
    "8 levels, sorted": sorted_by("k", with_category("k", 8)),
    "40 levels": with_category("k", 40),
    "40 products": with_category("product", 40),
    "40 products, sorted": sorted_by("product", with_category("product", 40)),
    "6 machines, sorted": sorted_by("machine", with_category("machine", 6)),
    "200 levels, a few common": with_category("k", 200, skew=1.0),
    "whole-number settings": settings,
    "whole-number settings, sorted": sorted_by("b", settings),
    "sorted by a setting with a step": sorted_by("d", settings),
    "correlated, rounded inputs": correlated,
    "a rough response": rough,
}
#: Categories and shuffled lots that nothing tells apart.
UNCLEAR = {
    "40 levels with long codes": with_category("k", 40, prefix="4711-"),
    "coded lots, shuffled": shuffled(coded_lots),
}
