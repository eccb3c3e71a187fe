from typing import Any

from lotcast.cli import app
from lotcast.cli.options import AsJson, Data, Labels, Lot, ModelRef, read_options, reads_tables
from lotcast.cli.output import columns, finish, note, score_line


@app.command()
@reads_tables
def evaluate(
    model: ModelRef,
    data: Data,
    *,
    labels: Labels = None,
    lot: Lot = None,
    as_json: AsJson = False,
    reading: dict[str, Any],
) -> None:
    """Score a model on labelled rows, and on their lots if they name any."""
    from lotcast.costs import describe_decision
    from lotcast.loading import load
    from lotcast.lots.scoring import score_intervals, score_lots
    from lotcast.scoring import predict_labelled, score_labelled

    loaded = load(model)
    labelled = predict_labelled(loaded, data, read_options(reading), labels, lot)
    score = score_labelled(loaded, labelled)
    checks = score_intervals(loaded, labelled) | score_lots(loaded, labelled, lot)
    note(*labelled.notes)
    result = {
        "rows": score.rows,
        "metric": score.metric,
        "score": score.value,
        "score_interval": score.interval,
        "baseline_score": score.baseline,
        "scores": score.others,
        **checks,
    }
    line = score_line(score.metric, score.value, score.interval, score.baseline)
    table = columns(("metric", "score"), (score.others | checks).items())
    decision = describe_decision(loaded, score.others)
    finish(as_json, result, table, "", f"On {score.rows:,} rows: {line}.", *decision)
