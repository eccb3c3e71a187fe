"""Stack or blend, then post-process."""

from lotcast.operations.launch import Launch
from lotcast.tasks import stage
from lotcast.training.ensembling import correction, postprocess
from lotcast.training.ensembling.selection import Choice, choose_ensembles
from lotcast.training.tuning.search import Search


@stage
def stack_or_blend(launch: Launch, searches: list[Search]) -> list[Choice]:
    launch.progress.stage("combining")
    return choose_ensembles(searches, launch.budget.left_for_fits * launch.workers.count)


@stage
def post_process(launch: Launch, choices: list[Choice]) -> list[Choice]:
    has_time = launch.budget.left_for_fits > 2 * correction.SECONDS
    return [postprocess.post_process(choice, has_time) for choice in choices]
