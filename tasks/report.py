"""Log what a person looks at: the leaderboard and the plots."""

import pandas as pd

from lotcast.tables import write_table
from lotcast.tasks import stage
from lotcast.tasks.track import Tracking
from lotcast.training.assembly import leaderboard
from lotcast.training.evaluation import Evaluation
from lotcast.training.selection import Choice


@stage
def log_plots(tracking: Tracking, choice: Choice, evaluation: Evaluation) -> None:
    from lotcast import plots

    target, predictions = choice.search.prepared.problem.target, evaluation.held_out.predictions
    drawn = {
        "tuning_history": plots.tuning_history(choice.search),
        "learning_curves": plots.learning_curves(choice),
    }
    if target.classes:
        drawn["confusion_matrix"] = plots.confusion_matrix(predictions, target)
    else:
        drawn["residuals"] = plots.residuals(predictions, target)
    with tracking.run.artifacts() as folder:
        write_table([pd.DataFrame(leaderboard(choice))], folder / "leaderboard.csv")
        (folder / "plots").mkdir()
        for name, picture in drawn.items():
            (folder / "plots" / f"{name}.svg").write_text(picture, encoding="utf-8")
