"""Measurements taken the same way for Lotcast and for its peers."""

import statistics
import time

SINGLE_ROW_CALLS = 9


def prediction_speed(predict, rows):
    """Predict the rows as one batch and some of them alone, after one warm-up call."""
    predict(rows.iloc[:1])
    started = time.perf_counter()
    predicted = predict(rows)
    batch_seconds = time.perf_counter() - started
    single = []
    for position in range(SINGLE_ROW_CALLS):
        row = rows.iloc[position : position + 1]
        started = time.perf_counter()
        predict(row)
        single.append(time.perf_counter() - started)
    return predicted, {
        "row_ms": 1000 * statistics.median(single),
        "rows_per_second": len(rows) / batch_seconds,
    }


def folder_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
