import json
from datetime import datetime

from lotcast.cli import app
from lotcast.cli.options import AsJson, Name
from lotcast.cli.output import columns, finish


@app.command()
def runs(name: Name, as_json: AsJson = False) -> None:
    """List a model's versions and their scores."""
    from lotcast.operations.tracking import registry
    from lotcast.operations.tracking.references import CHAMPION
    from lotcast.operations.tracking.standing import RANK, REJECTED, status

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
                "decision": tags.get(REJECTED) or tags.get("gate_decision"),
                "status": status(tags, aliases.get(CHAMPION) == number),
                "rank": json.loads(tags.get(RANK, "null")),
                "reason": tags.get("gate_reason"),
                "compared_with": json.loads(tags.get("gate_champion", "null")),
                "compared_score": json.loads(tags.get("gate_score", "null")),
                "champion_score": json.loads(tags.get("gate_champion_score", "null")),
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
            entry["rank"],
            entry["status"],
        )
        for entry in versions
    ]
    lines = [columns((*header, "rank", "status"), rows)]
    if versions and versions[-1]["reason"]:
        lines += ["", f"Version {versions[-1]['version']}: {versions[-1]['reason']}"]
    finish(as_json, {"name": name, "versions": versions}, *lines)
