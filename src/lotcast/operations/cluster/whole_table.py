"""Workers that tune on the sample, and extend every fit that is kept to the whole table."""

import math
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.models.member import Config, Member, TargetScale
from lotcast.operations.cluster.boosting import FITS
from lotcast.operations.cluster.job_queue import send
from lotcast.operations.cluster.partitions import Embargo, Partition, spread_rows
from lotcast.operations.cluster.workers import ClusterWorkers
from lotcast.training.budget import Budget
from lotcast.training.fitting.jobs import Job, Outcome
from lotcast.training.ingestion.stages import Prepared
from lotcast.training.tuning.proposals import hurried

if TYPE_CHECKING:
    import dask.array
    from distributed import Client

#: Of the time that is left once the rows are on the workers.
_TUNING_SHARE = 0.4
#: A round across workers also waits for the network and for the slowest of them.
_SLOWDOWN = 2.0
_FEWEST_ROUNDS = 30
_AMPLE_SECONDS = 1e7
_NOTICE_SECONDS = 1
#: More rows bear more rounds: by the root of their number, up to this factor.
_MOST_ROUND_GROWTH = 3.0


def _select(rows: Partition, embargo: Embargo, scale: TargetScale) -> tuple[Matrix, Array]:
    kept = embargo.allows(rows)
    if scale.classes:
        kept &= np.isin(rows.truth, scale.present)
    return rows.features if kept.all() else rows.features[kept], scale.apply(rows.truth[kept])


class WholeTableWorkers(ClusterWorkers):
    """`prepared` is the sample. The other rows are dealt to the workers at once."""

    def __init__(self, client: "Client", prepared: Prepared, budget: Budget) -> None:
        super().__init__(client)
        self._prepared, self._budget = prepared, budget
        self._spread()
        #: Per configuration, the seconds that one row takes in one round.
        self._pace: dict[str, float] = {}
        self._seconds_per_fit: float | None = None
        # One at a time, since each needs every worker.
        self._fits = ThreadPoolExecutor(1)

    def _spread(self) -> None:
        self._partitions = spread_rows(self._prepared, self.client)
        sizes = self.client.gather(self.client.map(len, self._partitions))
        self.extra_rows = sum(sizes)

    def tuning_budget(self, budget: Budget) -> Budget:
        return replace(budget, seconds=budget.clock.elapsed + _TUNING_SHARE * budget.left)

    def refit_budget(self, budget: Budget) -> Budget:
        """Ample, since the kept fits are sized here, where the whole table's rows are known."""
        return replace(budget, seconds=_AMPLE_SECONDS)

    def submit(self, job: Job) -> "Future[Outcome | None]":
        if job.keep:
            return self._fits.submit(self._fit, job)
        future = super().submit(job)
        future.add_done_callback(partial(self._time, job))
        return future

    def close(self) -> None:
        self._fits.shutdown(wait=False, cancel_futures=True)
        super().close()

    def _time(self, job: Job, future: "Future[Outcome | None]") -> None:
        if not future.exception() and (outcome := future.result()) and outcome.curve:
            work = max(*outcome.curve, 1) * len(job.split.train)
            self._pace[job.config.learner] = outcome.fit_seconds / work
            self._pace[repr(job.config)] = outcome.fit_seconds / work

    def _fit(self, job: Job) -> Outcome | None:
        # Further seeds are for spare time, and there is none.
        if math.isfinite(job.latest_start):
            return None
        try:
            return self._fit_once(job)
        except Exception:
            # A dead worker's peers may notice before the scheduler does.
            time.sleep(_NOTICE_SECONDS)
            if all(partition.status == "finished" for partition in self._partitions):
                raise
        self.client.wait_for_workers(1, timeout=60)
        self._spread()
        return self._fit_once(job)

    def _fit_once(self, job: Job) -> Outcome:
        started, sample = time.monotonic(), self._prepared.data.take(job.split.train)
        scale = TargetScale.of(sample)
        like = replace(sample, classes=len(scale.present))
        with self.client.as_current():
            rows = self._arrays(job, scale)
            config, rounds = self._sized(job, len(rows[1]))
            params = {k: v for k, v in config.params.items() if k not in ("max_rounds", "patience")}
            fit = FITS[config.learner]
            trees = fit(self.client, rows, like, params | {"seed": job.seed}, rounds)
        member = Member(config, [], trees, scale)
        return Outcome(member=member, fit_seconds=time.monotonic() - started)

    def _arrays(
        self, job: Job, scale: TargetScale
    ) -> tuple["dask.array.Array", "dask.array.Array"]:
        """The split's training rows, and every other row that its test rows allow."""
        from dask.array import concatenate, from_delayed

        client, prepared = self.client, self._prepared
        data, addresses = prepared.data, sorted(client.nthreads())
        [embargo] = client.scatter([Embargo.of(job.split, prepared)], hash=False, broadcast=True)
        pairs: list[Any] = [client.submit(_select, p, embargo, scale) for p in self._partitions]
        # Some of the sample to each worker: LightGBM bins a column from one worker's rows alone.
        for number, address in enumerate(addresses):
            own = job.split.train[number :: len(addresses)]
            pairs.append(send(client, (data.features[own], scale.apply(data.target[own])), address))
        features, targets = (client.map(itemgetter(side), pairs) for side in (0, 1))
        sizes = client.gather(client.map(len, targets))
        filled = [block for block in zip(features, targets, sizes, strict=True) if block[2]]
        kind = scale.apply(data.target[:0]).dtype
        return (
            concatenate([from_delayed(x, (n, data.width), np.float32) for x, _, n in filled]),
            concatenate([from_delayed(y, (n,), kind) for _, y, n in filled]),
        )

    def _sized(self, job: Job, rows: int) -> tuple[Config, int]:
        """Settled beforehand: workers that each watched a clock would not stop together."""
        if self._seconds_per_fit is None:
            # For the score and for shipping, and with time for the gate's walk as well.
            fits = self._prepared.plan.inspected + (1 if self._prepared.plan.order is None else 3)
            self._seconds_per_fit = max(self._budget.left_for_fits / fits, 1.0)
        growth = min(math.sqrt(rows / len(job.split.train)), _MOST_ROUND_GROWTH)
        config, wanted = job.config, (job.rounds or 1) * growth
        pace = self._pace.get(repr(config)) or self._pace.get(config.learner, 0.0)
        round_seconds = max(_SLOWDOWN * pace * rows / self.count, 1e-6)
        affordable = max(self._seconds_per_fit / round_seconds, _FEWEST_ROUNDS)
        return hurried(config, wanted / affordable), math.ceil(min(wanted, affordable))
