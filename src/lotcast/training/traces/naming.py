"""Name a driver after the summary that tells most."""

import numpy as np

from lotcast.training.ingestion.problem import Problem

_MOST_ROWS = 5_000


def best_named(group: list[str], problem: Problem) -> list[str]:
    """The related columns, led by the summary of the leading channel that alone predicts best.

    An overshoot also moves its channel's spread and slope, and a model leans on any of them.
    """
    owners = {s.name: s.channel for j in problem.traces for s in j.summarizer.summaries}
    channel = owners.get(group[0])
    if channel is None or (len(problem.target.classes) > 2 and not problem.target.ordered):
        return group
    rows = slice(None, None, len(problem.truth) // _MOST_ROWS + 1)

    def error(name: str) -> float:
        values = problem.frame[name][rows]
        scores = ((values - values.mean()) / values.std()).fillna(0).to_numpy()
        powers, truth = np.vander(scores, 4), problem.truth[rows]
        return float(np.square(powers @ np.linalg.lstsq(powers, truth)[0] - truth).sum())

    rivals = [name for name in group if owners.get(name) == channel]
    return list(dict.fromkeys([min(rivals, key=error), *group])) if rivals[1:] else group
