"""Fill the report's template from what a model keeps."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lotcast.analysis.report import figures
from lotcast.analysis.report.verdict import METRIC_NAMES, data_problems, judge
from lotcast.core.charts.drawing import templates
from lotcast.core.errors import UserError
from lotcast.core.files import atomic_output
from lotcast.metrics.scores import METRICS
from lotcast.models.contents import describe_contents
from lotcast.models.model import FittedModel
from lotcast.models.wording import figure, percent

_SPLITS = {
    "random": "chosen at random",
    "stratified": "chosen at random from every class",
    "lot": "whole lots",
    "time": "later than the rows it learnt from",
    "lot and time": "whole lots, later than those it learnt from",
}
_PAGES = templates("lotcast.analysis.report")
_PAGES.filters.update(figure=figure, percent=percent, thousands="{:,}".format)


@dataclass(frozen=True)
class GateOutcome:
    """Whether a version is the champion, and the gate's reason."""

    is_champion: bool
    reason: str


def render_report(model: FittedModel, gate: GateOutcome | None = None) -> str:
    """The model's report as one HTML page."""
    findings, target, card = model.findings, model.target, model.card
    checks = findings.checks
    return _PAGES.get_template("report.html.jinja").render(
        name=model.identity.name if model.identity else card.recipe["name"],
        model=model,
        target=target,
        card=card,
        findings=findings,
        checks=checks,
        gate=gate,
        uses_results=bool(model.history and model.history.forecaster),
        verdict=judge(model),
        problems=data_problems(model),
        contents=describe_contents(model),
        metric_names=METRIC_NAMES,
        higher_is_better=METRICS[card.score.metric].higher_is_better,
        held_out=_SPLITS[card.split],
        labels=[str(target.classes[position]) for position in checks.classes],
        colours=list(figures.class_colours(target, checks).values()),
        mean_spread=float(np.std(checks.pairs[:, 1])) / 10,
        figures=figures,
    )


def write_report(model: FittedModel, path: Path, gate: GateOutcome | None = None) -> None:
    """Write the model's report to an .html file."""
    # Any other name is most likely a slip, which would overwrite a table.
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise UserError(f"The report is a web page. Give -o a file that ends in .html, not {path}.")
    page = render_report(model, gate)
    with atomic_output(path) as partial:
        partial.write_text(page, encoding="utf-8")
