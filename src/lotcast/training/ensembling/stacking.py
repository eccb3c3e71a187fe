"""Second-level learners, fitted on out-of-fold predictions."""

from dataclasses import replace

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.dataset import Dataset
from lotcast.core.errors import UserError
from lotcast.learners import get_spec
from lotcast.metrics.losses import from_margins, to_margins
from lotcast.models.ensemble import LinearStacker, Stack
from lotcast.models.member import Config
from lotcast.training.fitting.jobs import Fitter, Job, Outcome
from lotcast.training.ingestion.folds import Split

#: How many rows' worth of evidence the prior weights count for.
_PRIOR_ROWS = 30.0
_MOST_VALUES = 600_000
_MOST_STACKED_ROWS = 10_000
_CROSS_VALIDATED_ROWS = 2_000
#: For finding the round count. The search has spent most of the budget by now.
_FIT_SECONDS = 0.3


def fit_linear_stacker(
    outputs: Array, truth: Array, prior: Array, sizes: Array | None = None
) -> LinearStacker:
    """Non-negative weights and a bias per output, pulled towards `prior` and zero.

    A numeric target's errors are divided by their `sizes`.
    """
    from scipy.optimize import minimize

    every = outputs.size // _MOST_VALUES + 1
    margins, truth = to_margins(outputs[:, ::every].astype(np.float64)), truth[::every]
    sizes = np.ones((len(truth), 1)) if sizes is None else sizes[::every, None]
    count, rows, outputs = margins.shape
    classes = outputs if outputs > 1 else 0
    centre, spread = 0.0, 1.0
    if not classes:
        # In units of the error, as log loss is, so that the prior has the same pull.
        centre = truth.mean()
        spread = float(np.std((prior @ margins[:, :, 0] - truth) / sizes[:, 0])) or 1.0
    flat = ((margins - centre) / spread).reshape(count, -1)
    wanted = np.eye(classes)[truth] if classes else ((truth - centre) / spread)[:, None]
    start = np.concatenate([prior, np.zeros(outputs)])

    def objective(params: Array) -> tuple[float, Array]:
        predicted = from_margins(
            (params[:count] @ flat).reshape(rows, -1) + params[count:], classes
        )
        errors = (predicted - wanted) / sizes**2
        if classes:
            loss = -np.log(predicted[np.arange(rows), truth] + 1e-300).sum()
        else:
            loss = np.square(errors * sizes).sum() / 2
        gradient = np.concatenate([flat @ errors.ravel(), errors.sum(axis=0)])
        pull = params - start
        return (loss + _PRIOR_ROWS * pull @ pull / 2) / rows, (gradient + _PRIOR_ROWS * pull) / rows

    bounds = [(0, None)] * count + [(None, None)] * outputs
    options = {"maxiter": 40, "ftol": 1e-7}
    params = minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x
    weights = params[:count]
    return LinearStacker(weights, params[count:] * spread + centre * (1 - weights.sum()))


def fit_stack(predicted: Array, like: Dataset, config: Config, seed: int) -> Stack:
    """`like` gives the rows' targets and groups. The round count is cross-validated."""
    most = min(_MOST_STACKED_ROWS, get_spec(config.learner).when.max_rows)
    data = replace(like, late=None).with_features(Stack.inputs(predicted)).sample(most)
    fitter, rows, part = Fitter(data), np.arange(len(data)), data.random_parts(3, seed)

    def run(job: Job) -> Outcome:
        outcome = fitter.run(job)
        assert outcome is not None
        if outcome.error:
            raise UserError(f"The stacker {config.learner} failed: {outcome.error}")
        return outcome

    splits = [Split(str(p), rows[part != p], rows[part == p]) for p in np.unique(part)]
    best: list[int] = []
    for split in splits[: 1 if len(data) > _CROSS_VALIDATED_ROWS else None]:
        if len(split.train) and 0 not in best:
            outcome = run(Job(config, split, seed, seconds=_FIT_SECONDS))
            best.append(min(outcome.stages, key=outcome.curve.__getitem__))
    rounds = int(np.median(best or [0]))
    member = run(Job(config, Split("all", rows, rows[:0]), seed, True, rounds or None)).member
    assert member is not None
    return Stack(member)
