"""The table and the plot of suite.py's results."""

import json

import numpy as np
import pandas as pd

from lotcast.core.charts import Axis, Series, plane

SPEEDS = {"row_ms": "One row, ms", "rows_per_second": "Rows a second", "model_bytes": "Size, MB"}


def geometric_mean(values):
    return float(np.exp(np.log(values).mean()))


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def figure(value, digits=4):
    if np.isnan(value):
        return ""
    return f"{value:,.0f}" if value >= 10 ** (digits - 1) else f"{value:#.{digits}g}"


def summarise(folder, systems):
    """Write summary.md and loss_against_time.svg. Ratios are to the first system."""
    results = pd.DataFrame(json.loads(path.read_text()) for path in folder.glob("*.json"))
    results["model_bytes"] /= 1e6
    wide = {
        name: results.pivot(index="table", columns="system", values=name)[systems]
        for name in ("loss", "seconds", *SPEEDS)
    }
    reference, others = systems[0], systems[1:]
    ratios = {name: table.div(table[reference], axis=0) for name, table in wide.items()}
    rows = [
        [table, figure(wide["loss"].loc[table, reference], 5), *map(figure, row[others])]
        for table, row in ratios["loss"].iterrows()
    ]
    means = ratios["loss"].apply(geometric_mean)
    rows.append(["**Geometric mean**", "", *(f"**{figure(mean)}**" for mean in means[others])])
    costs = [["Longest run, s", *(figure(value, 3) for value in wide["seconds"].max())]]
    for name, label in SPEEDS.items():
        costs.append([f"{label} (median)", *(figure(value, 3) for value in wide[name].median())])
        relative = ratios[name].apply(geometric_mean)
        costs.append([f"... as a ratio to {reference}", *(figure(value, 3) for value in relative)])
    text = f"{markdown(['Table', f'{reference} loss', *others], rows)}\n\n"
    text += f"{markdown(['', *systems], costs)}\n"
    (folder / "summary.md").write_text(text)

    points = pd.DataFrame({"seconds": wide["seconds"].median(), "loss": means})
    series = [
        Series(part.seconds.to_numpy(), part.loss.to_numpy(), name, "both")
        for name, part in points.sort_values("seconds").groupby(lambda s: s.split(":")[0])
    ]
    axes = Axis("Median wall time, s", including=[0]), Axis(f"Test loss relative to {reference}")
    (folder / "loss_against_time.svg").write_text(plane(series, *axes, title="Loss against time"))
    return text
