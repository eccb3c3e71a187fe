"""What MLflow's registry says of a model and of each version."""

import json
from contextlib import suppress

from mlflow.exceptions import MlflowException

from lotcast.operations.tracking import registry
from lotcast.operations.tracking.champions import Champions
from lotcast.operations.tracking.markdown import direction, escape
from lotcast.operations.tracking.pages import model_page
from lotcast.operations.tracking.standing import AWAITS_APPROVAL, RANK, finding, status
from lotcast.operations.tracking.store import client

_HOW_TO_PROMOTE = (
    'To promote a version, add the alias `champion` to it. MLflow\'s "Promote model" button does '
    "not promote: it only copies the version to another model."
)
_END = "(Lotcast keeps the text above up to date. Your notes below it stay.)"
#: Of the versions that an earlier release left without a description, so many get one.
_NEWEST = 10
#: A description's length is limited.
_LONGEST_REASON = 1_000


def describe(line: Champions) -> None:
    """Bring the model's and the versions' descriptions, and their `status` tags, up to date."""
    newest = list(line.versions)[-_NEWEST:]
    for number, version in line.versions.items():
        tags, is_champion = version.tags, number == line.current
        is_shown = is_champion or number in newest or RANK in tags or "status" in tags
        if not (is_shown and "score_interval" in tags):
            continue
        now = status(tags, is_champion)
        if (text := _with_notes(_of_version(tags, now), version.description)) is not None:
            client().update_model_version(line.name, str(number), text)
        if now != tags.get("status"):
            # A version outlives a run that somebody has deleted.
            with suppress(MlflowException):
                client().set_tag(str(version.run_id), "status", now)
            line.tag(number, status=now)
    before = registry.registered_model(line.name).description
    if (text := _with_notes(_of_model(line), before)) is not None:
        client().update_registered_model(line.name, text)


def _with_notes(ours: str, before: str | None) -> str | None:
    """The new description with the user's notes, or None if nothing changes."""
    notes = (before or "").rpartition(_END)[2].strip()
    text = f"{ours}\n\n{_END}\n\n{notes}".strip()
    return None if text == before else text


def _score(tags: dict[str, str]) -> str:
    return f"{tags['metric']} {float(tags['score']):.4g} ({direction(tags['metric'])})"


def _of_version(tags: dict[str, str], now: str) -> str:
    # The table of versions shows only the first few words.
    opening = f"Rank {tags[RANK]}, {now}" if RANK in tags else now.capitalize()
    lower, upper = json.loads(tags["score_interval"])
    paragraphs = [
        f"{opening}. Held-out {_score(tags)}, 95% interval {lower:.4g} to {upper:.4g}, naive "
        f"baseline {float(tags['baseline_score']):.4g}, from {int(tags['rows']):,} rows.",
        escape(finding(tags.get("gate_reason", ""))[:_LONGEST_REASON]),
        _HOW_TO_PROMOTE if now == AWAITS_APPROVAL else "",
    ]
    return "\n\n".join(filter(None, paragraphs))


def _of_model(line: Champions) -> str:
    def entry(number: int) -> str:
        tags, link = (
            line.versions[number].tags,
            f"[Version {number}]({model_page(line.name, number)})",
        )
        return f"{link}, {tags['status']}, {_score(tags)}" if "score_interval" in tags else link

    paragraphs = [f"In use: {entry(line.current)}." if line.current else "No version is in use."]
    if ranking := line.ranking():
        ranked = (f"{rank}. {entry(number)}" for rank, number in enumerate(ranking, 1))
        paragraphs += ["Candidates, the best first:", "\n".join(ranked)]
    return "\n\n".join([*paragraphs, _HOW_TO_PROMOTE])
