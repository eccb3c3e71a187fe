"""How often `lotcast monitor` flags unchanged processes, and how often it finds a shift.

python benchmarks/monitoring.py [--columns 200] [--models 5] [--batches 4]
"""

import argparse
import itertools
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from steady_processes import PROCESSES, steady_model, steady_rows

from lotcast.analysis.monitoring.verdict import check_rows
from lotcast.cli.output import columns

BATCH_ROWS = (3, 30, 300, 1_000, 10_000)
SHIFTS = (0.5, 1, 3)
SHIFTED_ROWS = 500


def measure(process, width, models, batches):
    seeds = itertools.count()
    alarms, found = dict.fromkeys(BATCH_ROWS, 0), dict.fromkeys(SHIFTS, 0)
    for _ in range(models):
        model = steady_model(process, next(seeds), columns=width)
        for rows, _ in itertools.product(BATCH_ROWS, range(batches)):
            alarms[rows] += check_rows(
                model, steady_rows(process, rows, next(seeds), width)
            ).flagged
        for shift, column in itertools.product(SHIFTS, ("x2", "x3")):
            rows = steady_rows(process, SHIFTED_ROWS, next(seeds), width)
            rows[column] += shift
            found[shift] += column in check_rows(model, rows).drifted_columns
    return [
        *(f"{count}/{models * batches}" for count in alarms.values()),
        *(f"{count}/{2 * models}" for count in found.values()),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", type=int, default=200)
    parser.add_argument("--models", type=int, default=5)
    parser.add_argument("--batches", type=int, default=4)
    given = parser.parse_args()
    header = [
        "process",
        *(f"alarms, {n} rows" for n in BATCH_ROWS),
        *(f"found {s} sd" for s in SHIFTS),
    ]
    rows = [
        [name, *measure(name, given.columns, given.models, given.batches)] for name in PROCESSES
    ]
    print(columns(header, rows))


if __name__ == "__main__":
    main()
