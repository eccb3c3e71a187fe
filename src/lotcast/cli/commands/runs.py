import json
from datetime import datetime

from lotcast.cli import app
from lotcast.cli.options import AsJson, Name
from lotcast.cli.output import columns, finish


@app.command()
def runs(name: Name, as_json: AsJson = False) -> None:
    """List a model's versions and their scores."""
    from lotcast.tracking import registry

    aliases = registry.aliases(name)
    versions = []
    for version in registry.versions(name):
        tags, number = version.tags, int(version.version)
        created = datetime.fromtimestamp(version.creation_timestamp / 1_000).astimezone()
        figures = ("rows", "score", "score_interval", "baseline_score")
        versions.append(
            {
                "version": number,
                "aliases": sorted(alias for alias, holder in aliases.items() if holder == number),
                "created": created.isoformat(timespec="seconds"),
                "run_id": version.run_id,
                "metric": tags.get("metric"),
                "split": tags.get("split"),
                **{key: json.loads(tags.get(key, "null")) for key in figures},
                "reason": tags.get("gate_reason"),
            }
        )
    header = ("version", "alias", "created", "rows", "metric", "score", "95% interval", "baseline")
    rows = [
        (
            entry["version"],
            ",".join(entry["aliases"]),
            entry["created"][:16].replace("T", " "),
            *(entry[key] for key in ("rows", "metric", "score")),
            " to ".join(f"{bound:.4g}" for bound in entry["score_interval"] or []),
            entry["baseline_score"],
        )
        for entry in versions
    ]
    finish(as_json, {"name": name, "versions": versions}, columns(header, rows))
