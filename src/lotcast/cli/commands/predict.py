from typing import Any

from lotcast.cli import app
from lotcast.cli.options import AsJson, Data, ModelRef, Out, read_options, reads_tables
from lotcast.cli.output import finish, note


@app.command()
@reads_tables
def predict(
    model: ModelRef, data: Data, *, output: Out, as_json: AsJson = False, reading: dict[str, Any]
) -> None:
    """Write a prediction for every row."""
    from lotcast.batch import predict_to_file
    from lotcast.loading import load

    written = predict_to_file(load(model), data, output, read_options(reading))
    note(*written.notes)
    finish(as_json, vars(written), f"Wrote {written.rows:,} rows to {output}.")
