"""An ensemble whose members are being fitted."""

from concurrent.futures import Future, wait
from dataclasses import replace

from lotcast.models.ensemble import Blend, Ensemble, LinearStacker
from lotcast.models.member import Member, Step
from lotcast.training.ensembling.selection import Choice
from lotcast.training.fitting.jobs import Job, Outcome
from lotcast.training.fitting.workers import Workers, outcome_of


class PendingEnsemble:
    def __init__(self, choice: Choice, workers: Workers) -> None:
        self.choice, self._workers = choice, workers
        self._fits: list[tuple[int, Job, Future[Outcome | None]]] = []
        self._ensemble: Ensemble | None = None

    def add(self, member: int, job: Job) -> None:
        self._fits.append((member, job, self._workers.submit(job)))

    def wait(self) -> None:
        wait([future for _, _, future in self._fits])

    def result(self) -> Ensemble:
        self._ensemble = self._ensemble or self._collect()
        return self._ensemble

    def _collect(self) -> Ensemble:
        members: list[list[Member]] = [[] for _ in self.choice.trials]
        steps: dict[str, Step] = {}
        errors = []
        for index, job, future in self._fits:
            if (outcome := outcome_of(future, job, self._workers)) is None:
                continue
            if outcome.member is None:
                errors.append(f"Refitting {job.config.learner} failed: {outcome.error}")
                continue
            # Equal views become one object, which is saved once.
            shared = [steps.setdefault(step.key, step) for step in outcome.member.steps]
            members[index].append(replace(outcome.member, steps=shared))
        choice, combiner, correction = self.choice, self.choice.combiner, self.choice.correction
        if not all(members):
            fitted = [index for index, fits in enumerate(members) if fits]
            if (
                not isinstance(combiner, Blend | LinearStacker)
                or not combiner.weights[fitted].any()
            ):
                raise RuntimeError(" ".join(errors))
            weights = combiner.weights[fitted]
            combiner = replace(combiner, weights=weights * combiner.weights.sum() / weights.sum())
            members, correction = [members[index] for index in fitted], None
            choice.search.notes.append(f"{errors[0]} The other members took its weight.")
        return Ensemble(
            members, combiner, choice.calibration, choice.threshold, choice.limits, correction
        )
