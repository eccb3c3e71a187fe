from lotcast.cli import app
from lotcast.cli.options import AsJson, ModelRef, Out
from lotcast.cli.output import finish


@app.command()
def report(model: ModelRef, *, output: Out, as_json: AsJson = False) -> None:
    """Write one HTML page on whether the model is good enough, and what it has learnt."""
    from lotcast.loading import load, names_folder
    from lotcast.report import Standing, write_report
    from lotcast.report.verdict import judge

    loaded, standing = load(model), None
    if not names_folder(model):
        from lotcast.tracking import registry
        from lotcast.tracking.lookup import CHAMPION

        version = registry.find_version(model)
        is_champion = registry.aliases(version.name).get(CHAMPION) == int(version.version)
        standing = Standing(is_champion, version.tags.get("gate_reason", ""))
    write_report(loaded, output, standing)
    verdict = judge(loaded).headline
    finish(as_json, {"output": str(output), "verdict": verdict}, f"{verdict}. Wrote {output}.")
