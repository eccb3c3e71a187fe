"""Drivers and recommendations on a simulated line whose truth is known.

python benchmarks/recommend.py [--seeds 5] [--budget 30] [--rows 2000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import pandas as pd

import lotcast
from lotcast.simulate import BONDING_SETTINGS, bonding_line, gained_share, is_unexplored


def measure(seed: int, rows: int, budget: float) -> dict[str, object]:
    runs = bonding_line(rows, seed)
    result = lotcast.train(runs, "strength", name=f"bond-{seed}", budget=budget, quiet=True)
    is_noise = [driver.columns[0].startswith("noise") for driver in result.model.findings.drivers]
    advice = result.model.recommend(maximize=True, vary=BONDING_SETTINGS).to_frame()
    command = ["recommend", result.name, "--maximize", "--vary", ",".join(BONDING_SETTINGS)]
    started = time.monotonic()
    subprocess.run([sys.executable, "-m", "lotcast", *command], check=True, capture_output=True)
    return {
        "seed": seed,
        "noise ranks last": is_noise == sorted(is_noise),
        "gain of the first": gained_share(advice)[0],
        "candidates": len(advice),
        "without data": int(is_unexplored(advice).sum()),
        "command seconds": time.monotonic() - started,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--rows", type=int, default=2_000)
    parser.add_argument("--budget", type=float, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ["LOTCAST_HOME"] = home
        table = [measure(seed, options.rows, options.budget) for seed in range(options.seeds)]
    print(pd.DataFrame(table).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
