"""Log how each single model does beside the ensemble."""

from lotcast.tables import write_table
from lotcast.tasks import stage
from lotcast.tasks.track import Tracking
from lotcast.training.comparison import compare_models, comparison_chart
from lotcast.training.ensembling.selection import Choice
from lotcast.training.evaluation import Evaluation


@stage
def log_comparison(tracking: Tracking, choice: Choice, evaluation: Evaluation) -> None:
    table = compare_models(evaluation, choice.search.prepared.data.features)
    if table is None:
        return
    with tracking.run.artifacts() as folder:
        write_table([table], folder / "comparison.csv")
        (folder / "plots").mkdir()
        (folder / "plots" / "comparison.svg").write_text(comparison_chart(table), encoding="utf-8")
