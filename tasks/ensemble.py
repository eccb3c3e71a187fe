"""Stack or blend, then post-process."""

from lotcast.launch import Launch
from lotcast.tasks import stage
from lotcast.training import postprocess
from lotcast.training.search import Search
from lotcast.training.selection import Choice, choose_ensembles


@stage
def stack_or_blend(launch: Launch, searches: list[Search]) -> list[Choice]:
    launch.progress.stage("combining")
    return choose_ensembles(searches, launch.budget.left_for_fits * launch.workers.count)


@stage
def post_process(choices: list[Choice]) -> list[Choice]:
    return [postprocess.post_process(choice) for choice in choices]
