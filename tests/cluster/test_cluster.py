"""In one file, so that the tests of a parallel run share one cluster."""

import os
import socket
import sys
import threading
import time
from concurrent.futures import BrokenExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import psutil
import pytest
from batch_processes import batches
from support import QUICK, fit, process_table

import lotcast
from lotcast.core.errors import UserError
from lotcast.operations.batch import predict_to_file
from lotcast.operations.cluster import workers as remote
from lotcast.operations.cluster.boosting import FITS
from lotcast.operations.cluster.connection import connect
from lotcast.operations.cluster.job_queue import JobQueue, Shared
from lotcast.operations.cluster.partitions import Embargo, spread_rows
from lotcast.operations.cluster.sampling import ingest_for_cluster, ingest_sample
from lotcast.recipes.recipe import load_recipe
from lotcast.tables import ReadOptions, sources
from lotcast.traces import store
from lotcast.traces.summarizer import map_here
from lotcast.training.ingestion.stages import ingest
from lotcast.training.pipeline import prepare
from lotcast.training.traces.stage import join_traces

pytestmark = pytest.mark.servers

SAMPLED = {"sample_rows": 3_000, "open_ports": True, "holdout": 0.2, "folds": 2}


def write_partitions(frame, folder, count=4):
    folder.mkdir(exist_ok=True)
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), count)):
        frame.iloc[rows].to_parquet(folder / f"part-{number}.parquet", index=False)
    return str(folder)


@pytest.fixture
def small_parts(monkeypatch):
    """Each file is a partition of its own, as if it were large."""
    monkeypatch.setattr(sources, "PART_BYTES", 1)


@pytest.fixture
def confined(cluster):
    if not cluster.is_confined:
        pytest.skip("Keeping the boosters' ports on loopback takes Linux and a C compiler.")
    return cluster


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "prefect_dask.client", None)
    with pytest.raises(UserError, match=r"pip install.*\[cluster\]"), connect("tcp://127.0.0.1:1"):
        pass


def test_an_absent_scheduler_is_the_users_to_fix(monkeypatch):
    monkeypatch.setattr("lotcast.operations.cluster.connection._CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        for address in (f"tcp://127.0.0.1:{port}", f"no://127.0.0.1:{port}", "127.0.0.1:x"):
            with pytest.raises(UserError, match="scheduler"):
                lotcast.train(process_table(), "y", cluster=address, quiet=True)


def test_another_version_on_the_cluster_is_refused(cluster, monkeypatch):
    def version(_, here=os.getpid()):  # noqa: B008
        return "9.9" if os.getpid() == here else "0.0"

    monkeypatch.setattr("lotcast.operations.cluster.connection.version", version)
    with pytest.raises(UserError, match=r"Lotcast 9\.9 is not installed"), connect(cluster.address):
        pass


def test_the_loss_matches_a_local_run_and_the_table_is_sent_once(cluster, name, monkeypatch):
    sent, reduce = [], remote._WorkerData.__reduce__
    monkeypatch.setattr(remote._WorkerData, "__reduce__", lambda t: sent.append(1) or reduce(t))
    frame, settings = process_table(1_500), QUICK | {"holdout": 0.2}
    result = lotcast.train(frame, "y", name=name, cluster=cluster.address, quiet=True, **settings)
    assert result.score == pytest.approx(fit(frame, **settings).evaluation.score.value, rel=0.02)
    assert result.promoted
    assert len(sent) == 2


def test_a_deadline_is_judged_by_the_callers_clock(cluster):
    with closing(JobQueue(cluster.client)) as pool:
        assert pool.submit(os.getpid, latest_start=time.time() - 1).result() is None
        assert pool.submit(len, Shared("a", "abc"), latest_start=time.time() + 99).result() == 3


def test_batch_prediction_keeps_the_order_and_the_numbers(cluster, tmp_path, small_parts):
    frame = process_table(900, classes=3).assign(part=[f"p{n}" for n in range(900)])
    frame["lot"] = np.arange(900) // 30
    model = fit(frame, id="part", lot="lot", holdout=0.2).model
    rows = frame.sample(frac=1, random_state=0)
    folder = write_partitions(rows, tmp_path / "rows", 11)
    for per_lot in (True, False):
        here, there = tmp_path / "here.csv", tmp_path / "there.csv"
        predict_to_file(model, folder, here, ReadOptions(), per_lot=per_lot)
        predict_to_file(
            model, folder, there, ReadOptions(), per_lot=per_lot, cluster=cluster.address
        )
        pd.testing.assert_frame_equal(pd.read_csv(there), pd.read_csv(here))
    assert list(pd.read_csv(there).part) == list(rows.part)


def test_the_workers_summarise_traces(cluster, monkeypatch):
    monkeypatch.setattr(store, "PARTITION_VALUES", 8_000)
    results, traces = batches(30, readings=80, idle=0)
    recipe = load_recipe(target="y", id="batch", traces=traces, cluster=cluster.address)
    ingested = ingest_for_cluster(cluster.client, recipe, results)
    assert ingested.mapper is not map_here
    there, here = (join_traces(each).table.frame for each in (ingested, ingest(recipe, results)))
    pd.testing.assert_frame_equal(there, here)


@pytest.mark.parametrize(("learner", "classes"), [("lightgbm", 3), ("xgboost", 0)])
def test_partitions_train_across_the_workers(
    confined, tmp_path, name, small_parts, capsys, learner, classes
):
    # Sorted by the target, so that a partition holds one class, or one end of the range.
    frame = process_table(12_000, classes=classes).sort_values("y")
    settings = QUICK | SAMPLED | {"learners": learner, "max_trials": 1, "name": name}
    folder = write_partitions(frame, tmp_path / "rows")
    result = lotcast.train(folder, "y", cluster=confined.address, quiet=True, **settings)
    assert (result.rows, result.promoted) == (12_000, True)
    assert capsys.readouterr().out == ""
    assert result.score < 0.6 * result.baseline_score

    fresh, model = process_table(4_000, seed=1, classes=classes), lotcast.load(name)
    predicted = model.predict_array(fresh)
    if classes:
        truth = model.target.encode(fresh.y, model.conventions).astype(int)
        loss = -np.log(predicted[np.arange(len(fresh)), truth]).mean()
    else:
        loss = np.sqrt(np.mean((predicted[:, 0] - fresh.y) ** 2))
    assert result.score_interval[0] * 0.95 < loss < result.score_interval[1] * 1.05
    # XGBoost's tracker runs in the scheduler.
    assert confined.scheduler.pid not in confined.outward_binders()


def lots_in_time(rows=12_000, size=6):
    frame = process_table(rows).assign(lot=np.arange(rows) // size)
    return frame.assign(made=pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(rows), "min"))


@pytest.mark.parametrize(
    ("frame", "kind"),
    [
        (lots_in_time().drop(columns="made").sample(frac=1, random_state=0), "lot"),
        (lots_in_time(size=400).drop(columns="made"), "lot"),
        (lots_in_time().drop(columns="lot"), "time"),
        (lots_in_time(size=400), "lot and time"),
        (pd.concat([process_table(6_000)] * 2).assign(id=range(12_000)), "random"),
    ],
    ids=["small lots", "large lots", "time", "both", "copies"],
)
def test_no_worker_learns_from_what_is_held_out(cluster, tmp_path, small_parts, frame, kind):
    folder = write_partitions(frame, tmp_path / "rows")
    recipe = load_recipe(data=folder, target="y", **SAMPLED)
    prepared = prepare(ingest_for_cluster(cluster.client, recipe))
    [split], positions = prepared.plan.outer, prepared.problem.positions
    assert prepared.plan.kind == kind
    assert set(prepared.problem.roles.features) == {"x1", "x2", "x3", "tool"}

    embargo, held_out = Embargo.of(split, prepared), prepared.problem.frame.iloc[split.test]
    partitions = cluster.client.gather(spread_rows(prepared, cluster.client))
    assert sum(map(len, partitions)) + len(prepared.data) == len(frame)
    others = frame.drop(columns="y").iloc[np.delete(np.arange(len(frame)), positions)]
    allowed = np.concatenate([rows.features[embargo.allows(rows), :2] for rows in partitions])
    inputs = pd.MultiIndex.from_frame(others[["x1", "x2"]].astype(np.float32))
    learnt = others[inputs.isin(pd.MultiIndex.from_arrays(allowed.T))]
    assert len(learnt) == len(allowed)
    assert len(learnt) > 0.5 * len(others)
    assert not learnt.x1.isin(held_out.x1).any()
    assert "lot" not in frame or not learnt.lot.isin(held_out.lot).any()
    assert "made" not in frame or learnt.made.max() < held_out.made.min()


def test_a_grown_table_keeps_its_sample(tmp_path):
    def sample(rows):
        folder = write_partitions(process_table(12_000).head(rows), tmp_path / str(rows))
        sample = ingest_sample(load_recipe(data=folder, target="y"), rows, 2_000 / rows)
        return set(sample.table.frame.x1[sample.positions < 8_000])

    assert set() < sample(12_000) < sample(8_000)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"open_ports": False}, "every network interface"),
        ({"learners": "catboost,lightgbm"}, "the learners 'catboost'"),
        ({"ensemble": "stack", "window": "500"}, "stack and a --window in rows"),
    ],
)
def test_what_cannot_be_spread_is_refused(cluster, tmp_path, settings, message):
    folder = write_partitions(process_table(4_000), tmp_path / "rows")
    with pytest.raises(UserError, match=message):
        ingest_for_cluster(
            cluster.client, load_recipe(data=folder, target="y", **SAMPLED | settings)
        )


def test_a_dying_worker_fails_its_own_call_and_no_other(cluster):
    def die(_):
        os._exit(1)

    with closing(JobQueue(cluster.client)) as pool:
        shared = Shared("text", "abc")
        fatal, others = pool.submit(die, shared), [pool.submit(len, shared) for _ in range(20)]
        assert isinstance(fatal.exception(), BrokenExecutor)
        assert [future.result() for future in others] == [3] * 20
    assert len(cluster.client.nthreads()) == 1


def test_a_killed_worker_loses_only_its_running_fit(cluster, name, monkeypatch):
    jobs, submit = [], remote.ClusterWorkers.submit
    pids = cluster.client.run(os.getpid)

    def kill_a_busy_worker():
        while not (busy := [a for a, keys in cluster.client.processing().items() if keys]):
            time.sleep(0.002)
        cluster.kill(pids[busy[0]])

    killer = threading.Thread(target=kill_a_busy_worker, daemon=True)

    def watched(workers, job):
        jobs.append((job, submit(workers, job)))
        if len(jobs) == 5:
            killer.start()
        return jobs[-1][1]

    monkeypatch.setattr(remote.ClusterWorkers, "submit", watched)
    frame = process_table(3_000)
    settings = QUICK | {"learners": "lightgbm", "holdout": 0.2, "max_trials": 3}
    result = lotcast.train(frame, "y", name=name, cluster=cluster.address, quiet=True, **settings)
    assert len(cluster.workers) == 1
    lost = [job for job, future in jobs if future.exception()]
    assert len(lost) <= 1
    fits = {(repr(job.config), job.split.name, job.seed, job.keep) for job, _ in jobs}
    assert len(jobs) - len(fits) == len(lost)
    assert result.trials == 3
    assert not any("failed" in note for note in result.notes)
    assert result.score < 0.35


def test_the_gate_meets_a_model_of_partitions_whose_fit_lost_a_worker(
    confined, tmp_path, name, small_parts, monkeypatch
):
    frame = lots_in_time(12_000).drop(columns="lot")
    frame.loc[9_000:, "y"] += 2 * frame.x3
    settings = QUICK | SAMPLED | {"learners": "lightgbm", "max_trials": 1, "name": name}
    settings |= {"cluster": confined.address, "quiet": True}
    lotcast.train(write_partitions(frame.head(8_000), tmp_path / "old"), "y", **settings)

    fit_across, victim = FITS["lightgbm"], confined.workers[0]

    def is_connected():
        ports = {int(address.rpartition(":")[2]) for address in confined.client.nthreads()}
        ours, theirs = (psutil.Process(w.pid).net_connections() for w in confined.workers)
        ends = {c.laddr for c in theirs if c.raddr and not {c.laddr.port, c.raddr.port} & ports}
        return any(connection.raddr in ends for connection in ours)

    def kill_once_connected():
        while not is_connected():
            time.sleep(0.05)
        time.sleep(0.3)
        confined.kill(victim.pid)

    def endless_once(*arguments):
        monkeypatch.setitem(FITS, "lightgbm", fit_across)
        threading.Thread(target=kill_once_connected, daemon=True).start()
        return fit_across(*arguments[:-1], 50_000)

    monkeypatch.setitem(FITS, "lightgbm", endless_once)
    result = lotcast.train(write_partitions(frame, tmp_path / "new"), "y", **settings)
    assert victim not in confined.workers
    assert (result.version, result.rows, result.split) == (2, 12_000, "time")
    assert result.promoted, result.reason
