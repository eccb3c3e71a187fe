"""Tune the learners."""

from prefect import get_run_logger

from lotcast.operations.launch import Launch
from lotcast.tasks import stage
from lotcast.tasks.track import Tracking
from lotcast.training.assembly import loss_name, shown_loss
from lotcast.training.ingestion.folds import Split
from lotcast.training.tuning.brief import Brief
from lotcast.training.tuning.planning import MAIN
from lotcast.training.tuning.search import Search
from lotcast.training.tuning.strategy import tuner_for
from lotcast.training.tuning.trials import Trial


@stage
def tune_learners(launch: Launch, tracking: Tracking, walk: list[Split]) -> list[Search]:
    def report(search: Search, trial: Trial) -> None:
        if search.assignment.name != MAIN:
            return
        tracking.trials.add(search, trial)
        loss = None if trial.loss is None else shown_loss(search, trial.loss)
        launch.progress.trial(trial.config.learner, loss_name(search), loss)
        if trial.error:
            get_run_logger().warning("%s failed: %s", trial.label, trial.error)

    prepared = launch.intake.prepared
    budget = launch.whole_table.tuning_budget if launch.whole_table else launch.budget
    tuner = tuner_for(Brief(prepared, launch.workers, budget, tracking.journal, report, walk))
    launch.progress.stage("tuning")
    main = tuner.searches[-1]
    if main.resumed:
        launch.progress.note(f"Resuming after {main.resumed} finished trials.")
    for trial in main.trials:
        report(main, trial)
    searches = tuner.run()
    for note in searches[-1].notes:
        launch.progress.note(note)
    return searches
