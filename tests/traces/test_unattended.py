"""Retraining and schedules with traces."""

import pandas as pd
import pytest
from batch_processes import batches
from support import fit

from lotcast import UserError
from lotcast.operations.scheduling import jobs
from lotcast.training.gate.champion_comparison import Champion
from lotcast.training.gate.matching import new_inputs


def test_a_champion_with_other_steps_is_compared_on_its_own_summaries(reactor):
    old, *new = reactor
    both = zip(batches(200, "ramp", readings=120, idle=0), new, strict=True)
    results, traces = (pd.concat(tables, ignore_index=True) for tables in both)
    traces["time"] += pd.to_timedelta(traces.batch.str.startswith("B1") * 30, "D")
    traces["step"] = traces.step.map(dict(enumerate("-abcd")))
    champion = Champion("old", old.model, old.record)
    record = fit(results, traces=traces, id="batch", learners="linear", champion=champion).record
    assert len(record.comparison.fresh) > 20 and record.comparison.data_problem is None
    assert new_inputs(record.manifest, old.record.manifest) is None


def test_a_schedule_keeps_the_whole_path_of_its_traces(reactor, tmp_path, monkeypatch):
    reactor[0].model.save(tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    given = (str(tmp_path / "model"), "results.csv", None, {})
    assert jobs.monitoring(*given, ["t.csv"]).parameters["traces"] == [str(tmp_path / "t.csv")]
    with pytest.raises(UserError, match="1 source of --traces"):
        jobs.monitoring(*given, ["t.csv", "u.csv"])
