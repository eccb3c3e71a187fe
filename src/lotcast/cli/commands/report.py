from lotcast.cli import app
from lotcast.cli.options import AsJson, ModelRef, Out
from lotcast.cli.output import finish


@app.command()
def report(model: ModelRef, *, output: Out, as_json: AsJson = False) -> None:
    """Write one HTML page on whether the model is good enough, and what it has learnt."""
    from lotcast.analysis.report import GateOutcome, write_report
    from lotcast.analysis.report.verdict import judge
    from lotcast.operations.loading import load, names_folder

    loaded, gate = load(model), None
    if not names_folder(model):
        from lotcast.operations.tracking import registry
        from lotcast.operations.tracking.references import CHAMPION

        version = registry.find_version(model)
        is_champion = registry.aliases(version.name).get(CHAMPION) == int(version.version)
        gate = GateOutcome(is_champion, version.tags.get("gate_reason", ""))
    write_report(loaded, output, gate)
    verdict = judge(loaded).headline
    finish(as_json, {"output": str(output), "verdict": verdict}, f"{verdict}. Wrote {output}.")
