"""The table as a champion sees it, whose steps and summaries may differ from the challenger's."""

from dataclasses import replace

import pandas as pd

from lotcast.models.model import FittedModel
from lotcast.models.traces import Traces, with_summaries
from lotcast.training.ingestion.problem import Problem


def given_inputs(problem: Problem) -> list[str]:
    """What callers must bring: the features, with a channel in place of its summaries."""
    channels = {
        s.name: s.channel or "traces" for j in problem.traces for s in j.summarizer.summaries
    }
    return list(dict.fromkeys(channels.get(name, name) for name in problem.roles.features))


def with_own_summaries(problem: Problem, model: FittedModel) -> Problem:
    """The problem with the model's summaries of its traces, if both have traces."""
    if not (model.traces and problem.traces):
        return problem
    traces = Traces([joined.source for joined in problem.traces], problem.recipe.reading)

    def summarised(frame: pd.DataFrame) -> pd.DataFrame:
        return with_summaries(model.traces, frame, problem.conventions, traces)[0]

    if problem.timeline is None:
        return replace(problem, frame=summarised(problem.frame))
    timeline = summarised(problem.timeline)
    frame = timeline.loc[problem.table_rows].reset_index(drop=True)
    return replace(problem, frame=frame, timeline=timeline)
