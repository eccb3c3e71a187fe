"""Find the drivers, and log what a person looks at: the leaderboard, the plots and the report."""

import pandas as pd

from lotcast.analysis.report import GateOutcome, plots, write_report
from lotcast.models.findings import Findings
from lotcast.models.model import FittedModel
from lotcast.operations.launch import Launch
from lotcast.tables import write_table
from lotcast.tasks import stage
from lotcast.tasks.track import Tracking
from lotcast.training.assembly import leaderboard
from lotcast.training.ensembling.selection import Choice
from lotcast.training.evaluation import Evaluation
from lotcast.training.inspection.drivers import find_drivers as survey


@stage
def find_drivers(launch: Launch, evaluation: Evaluation) -> Findings:
    return survey(launch.intake.prepared, evaluation, launch.budget)


@stage
def log_plots(tracking: Tracking, choice: Choice, findings: Findings) -> None:
    target = choice.search.prepared.problem.target
    drawn = {
        "tuning_history": plots.tuning_history(choice.search),
        "learning_curves": plots.learning_curves(choice),
        "importances": plots.importances(findings.drivers),
    }
    if target.classes:
        drawn["confusion_matrix"] = plots.confusion_matrix(findings.checks, target)
    else:
        drawn["residuals"] = plots.residuals(findings.checks, target)
    with tracking.run.artifacts() as folder:
        write_table([pd.DataFrame(leaderboard(choice))], folder / "leaderboard.csv")
        (folder / "plots").mkdir()
        for name, picture in drawn.items():
            (folder / "plots" / f"{name}.svg").write_text(picture, encoding="utf-8")


@stage
def log_report(tracking: Tracking, model: FittedModel, promoted: bool, reason: str) -> None:
    with tracking.run.artifacts() as folder:
        write_report(model, folder / "report.html", GateOutcome(promoted, reason))
