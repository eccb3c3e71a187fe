"""An ensemble whose members are being fitted."""

from concurrent.futures import ALL_COMPLETED, Future, wait
from dataclasses import dataclass, replace

from lotcast.models.ensemble import Blend, Ensemble, LinearStacker
from lotcast.models.member import Member, Step
from lotcast.training.ensembling.selection import Choice
from lotcast.training.fitting.jobs import Job, Outcome
from lotcast.training.fitting.workers import Workers, outcome_of


@dataclass(frozen=True)
class Refit:
    """A fitted ensemble, the choice behind it, and what the user should know about its fit."""

    ensemble: Ensemble
    choice: Choice
    notes: list[str]


class PendingEnsemble:
    """Collects the fits of a choice's members as the workers finish them."""

    def __init__(self, choice: Choice, workers: Workers) -> None:
        self.choice, self._workers = choice, workers
        self._fits: list[tuple[int, Job, Future[Outcome | None]]] = []

    def add(self, member: int, job: Job) -> None:
        """Start one fit of the member at this position."""
        self._fits.append((member, job, self._workers.submit(job)))

    def wait(self, return_when: str = ALL_COMPLETED) -> None:
        """Wait for the fits, as `concurrent.futures.wait` does."""
        wait([future for _, _, future in self._fits], return_when=return_when)

    def result(self) -> Refit:
        """Wait for every fit. A member that fails leaves its weight to the others."""
        members: list[list[Member]] = [[] for _ in self.choice.trials]
        steps: dict[str, Step] = {}
        errors = []
        for index, job, future in self._fits:
            if (outcome := outcome_of(future, job, self._workers)) is None:
                continue
            if outcome.member is None:
                errors.append(f"Refitting {job.config.learner} failed: {outcome.error}")
                continue
            # Equal transformers become one object, which is saved once.
            shared = [steps.setdefault(step.key, step) for step in outcome.member.steps]
            member = outcome.member.with_factor(self.choice.trials[index].factor)
            members[index].append(replace(member, steps=shared))
        ensemble = self.choice.ensemble(members)
        if all(members):
            return Refit(ensemble, self.choice, [])
        kept = [index for index, fits in enumerate(members) if fits]
        if (rest := only_members(ensemble, kept)) is None:
            raise RuntimeError(" ".join(errors))
        return Refit(rest, self.choice, [f"{errors[0]} The other members took its weight."])


def only_members(ensemble: Ensemble, kept: list[int]) -> Ensemble | None:
    """The ensemble with these members taking the others' weight, if its combiner allows that."""
    combiner = ensemble.combiner
    if not isinstance(combiner, Blend | LinearStacker) or not combiner.weights[kept].any():
        return None
    weights = combiner.weights[kept] * combiner.weights.sum() / combiner.weights[kept].sum()
    members = [ensemble.members[index] for index in kept]
    return replace(ensemble, members=members, combiner=replace(combiner, weights=weights))
