from typing import Any

from lotcast.cli import app
from lotcast.cli.options import (
    AsJson,
    Data,
    Labels,
    Lot,
    ModelRef,
    TraceSources,
    read_options,
    reads_tables,
)
from lotcast.cli.output import columns, finish, note, score_line, segment_lines
from lotcast.core.errors import counted


@app.command()
@reads_tables
def evaluate(
    model: ModelRef,
    data: Data,
    *,
    labels: Labels = None,
    traces: TraceSources = None,
    lot: Lot = None,
    as_json: AsJson = False,
    reading: dict[str, Any],
) -> None:
    """Score a model on labelled rows, and on their lots if they name any."""
    from lotcast.analysis.labelled import predict_labelled, score_by_segment, score_labelled
    from lotcast.analysis.lot_scores import score_intervals, score_lots
    from lotcast.analysis.monitoring.batch import old_rows
    from lotcast.models.costs import describe_decision
    from lotcast.models.traces import Traces
    from lotcast.operations.loading import load, training_manifest

    loaded = load(model)
    options = read_options(reading)
    labelled = predict_labelled(loaded, data, options, labels, lot, Traces(traces or (), options))
    is_old, untold = old_rows(loaded, training_manifest(loaded), labelled.frame, loaded.conventions)
    if is_old.any() and not is_old.all():
        old = counted(is_old.sum(), "row")
        note(f"Left out {old} that training had, which would flatter the score.")
        labelled = labelled.take((~is_old).nonzero()[0])
    flattered = None
    if is_old.all():
        flattered = "The model learnt from these very rows, so this says nothing about new ones."
    elif untold:
        flattered = (
            f"The model learnt from about {untold:,} of these rows. They cannot be picked out, "
            "and flatter the score."
        )
    score = score_labelled(loaded, labelled)
    checks = score_intervals(loaded, labelled) | score_lots(loaded, labelled, lot)
    segments = score_by_segment(loaded, labelled)
    note(*labelled.notes)
    result = {
        "rows": score.rows,
        "metric": score.metric,
        "score": score.value,
        "score_interval": score.interval,
        "baseline_score": score.baseline,
        "scores": score.others,
        "in_sample": flattered is not None,
        "held_out_score": loaded.card.score.value,
        "segments": [vars(segment) for segment in segments],
        **checks,
    }
    line = score_line(score.metric, score.value, score.interval, score.baseline)
    table = columns(("metric", "score"), (score.others | checks).items())
    decision = describe_decision(loaded, score.others)
    lines = [f"On {counted(score.rows, 'row')}: {line}.", *decision]
    if flattered:
        lines.append(f"{flattered} Its held-out {score.metric} is {loaded.card.score.value:.5g}.")
        if as_json:
            note(lines[-1])
    finish(as_json, result, table, "", *segment_lines(segments, score.metric), *lines)
