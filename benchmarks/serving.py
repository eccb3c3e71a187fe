"""`lotcast serve` beside `mlflow models serve` on one registered model, and a promotion under load.

python benchmarks/serving.py [--seconds 60] [--requests 300]
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from serving_support import (
    JSON,
    busy_clients,
    connect,
    crown,
    invoke,
    lotcast_server,
    mlflow_server,
    register,
)
from support import fit

from lotcast.cli.output import columns
from lotcast.simulate import production_line

NAME = "line"
THROUGHPUT_SECONDS = 5


def as_json(rows):
    return f'{{"dataframe_split":{rows.to_json(orient="split", index=False)}}}'.encode()


def milliseconds(seconds):
    return f"{1_000 * np.median(seconds):.2f} / {1_000 * np.quantile(seconds, 0.99):.2f}"


def latency(port, body, headers, requests):
    seconds = []
    with closing(connect(port)) as connection:
        invoke(connection, body, headers)
        for _ in range(requests):
            started = time.perf_counter()
            invoke(connection, body, headers)
            seconds.append(time.perf_counter() - started)
    return milliseconds(seconds)


def measure(port, rows, requests):
    figures = {}
    for count, repeats in ((1, requests), (1_000, requests // 10 + 1)):
        part = rows.head(count)
        as_csv = part.to_csv(index=False).encode()
        figures[f"{count:,}-row JSON, ms"] = latency(port, as_json(part), JSON, repeats)
        figures[f"{count:,}-row CSV, ms"] = latency(
            port, as_csv, {"Content-Type": "text/csv"}, repeats
        )
    with busy_clients(port, as_json(rows.head(1))) as logs:
        time.sleep(THROUGHPUT_SECONDS)
    figures["20 clients, requests/s"] = round(sum(map(len, logs)) / THROUGHPUT_SECONDS)
    return figures


def promote_under_load(port, rows, seconds):
    """A failed request ends the benchmark with its error."""
    with busy_clients(port, as_json(rows.head(1))) as logs:
        time.sleep(seconds / 2)
        crown(NAME, 2)
        time.sleep(seconds / 2)
    versions = Counter(answer["model_version"] for log in logs for _, answer in log)
    assert set(versions) == {1, 2}, versions
    return (
        f"20 clients for {seconds:g} s with a promotion midway: {versions.total():,} requests, all "
        f"answered, by version {json.dumps(versions)}. Median / 99th percentile "
        f"{milliseconds([taken for log in logs for taken, _ in log])} ms."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--requests", type=int, default=300)
    given = parser.parse_args()
    rows = production_line(seed=9).drop(columns="grade").filter(regex="^(?!measured_)")
    with tempfile.TemporaryDirectory() as home:
        os.environ["LOTCAST_HOME"] = home
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        for seed in (1, 2):
            register(fit(production_line(seed=seed), "grade", ignore="measured_*").model, NAME)
        crown(NAME, 1)
        with mlflow_server(NAME) as port:
            theirs = measure(port, rows, given.requests)
        with lotcast_server(NAME) as (_, port):
            ours = measure(port, rows, given.requests)
            header = ("median / 99th percentile", "lotcast serve", "mlflow models serve")
            print(columns(header, [(key, ours[key], theirs[key]) for key in ours]))
            print(promote_under_load(port, rows, given.seconds))


if __name__ == "__main__":
    main()
