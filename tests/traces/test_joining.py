"""Each result gets its own readings, however the two tables are written."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from batch_processes import START, as_historian, batches

from lotcast import UserError
from lotcast.recipes.recipe import load_recipe
from lotcast.tables import read_table
from lotcast.traces import store
from lotcast.traces.statistics import STATISTICS, measure
from lotcast.training.ingestion.stages import ingest, validate
from lotcast.training.traces import detection
from lotcast.training.traces.stage import join_traces

RESULTS, TRACES = batches(30, readings=80, idle=1)


def joined(results=RESULTS, traces=TRACES, **settings):
    return join_traces(ingest(load_recipe(target="y", traces=traces, **settings), results))


def assert_same(table, columns=None):
    expected = joined(id="batch").table.frame.select_dtypes("number")
    columns = columns or expected.filter(regex="^(mean|slope|overshoot)").columns
    np.testing.assert_allclose(
        table.frame[columns].astype(float), expected[columns], rtol=1e-5, atol=1e-8
    )


def test_the_statistics_of_an_uneven_trace():
    times, shape = np.array([0, 1, 2, 4, 8, 9, 10.0]), np.array([0, 2, 9, 4, 4, 3, 4.0])
    steps = np.array([0, 0, 0, 1, 1, 0, 0])
    measured = measure(times, shape, steps, np.array([0, 0, 7]), 2)
    whole, first, _ = (pd.Series(values, list(STATISTICS)) for values in measured[1])
    assert np.isnan(measured[0]).all()
    assert whole["mean"] * 10 == whole["area"] == pytest.approx(np.trapezoid(shape, times))
    assert whole[["first", "last", "time to peak"]].tolist() == [0, 4, 2]
    assert whole[["minimum", "lower quartile", "median", "maximum"]].tolist() == [0, 2, 4, 9]
    assert whole["overshoot"] == pytest.approx((9 + 4 + 4) / 3 - 3.75)
    assert whole[["fastest rise", "fastest fall"]].tolist() == [7, 2.5]
    # The time in another step does not count.
    assert first["area"] == 1 + 5.5 + 3.5


def test_the_quartiles_of_any_length():
    starts = np.arange(40).cumsum()
    values = np.random.default_rng(0).integers(0, 20, starts[-1]).astype(float)
    measured = measure(np.arange(len(values), dtype=float), values, values.astype(int), starts, 0)
    places = [list(STATISTICS).index(n) for n in ("lower quartile", "median", "upper quartile")]
    for found, own in zip(measured[:, 0], np.split(values, starts[1:-1]), strict=True):
        assert found[places].tolist() == np.sort(own)[len(own) * np.arange(1, 4) // 4].tolist()


def test_neither_order_nor_partitions_change_a_summary(monkeypatch, tmp_path):
    expected = joined(id="batch")
    shuffled = TRACES.sample(frac=1, random_state=0)
    for number in range(4):
        # Files of two kinds, or the reader would join them again.
        part = shuffled[number::4].astype({"step": float if number % 2 else int})
        part.to_parquet(tmp_path / f"{number}.parquet")
    monkeypatch.setattr(store, "RUN_VALUES", 500)
    monkeypatch.setattr(store, "PARTITION_VALUES", 6_000)
    pd.testing.assert_frame_equal(
        joined(traces=tmp_path, id="batch").table.frame, expected.table.frame
    )


@pytest.mark.parametrize("names", [("tag", "value"), ("Messstelle", "x")])
def test_a_historians_rows_give_the_same(names, tmp_path):
    rows = as_historian(TRACES).rename(columns=dict(zip(("tag", "value"), names, strict=True)))
    rows.to_csv(tmp_path / "rows.csv", index=False, sep=";", decimal=",")
    assert_same(joined(traces=tmp_path / "rows.csv", id="batch").table)


def test_a_tag_of_words_logged_on_change_names_the_step():
    rows = as_historian(TRACES).astype({"value": object})
    is_step = rows.tag == "step"
    rows.loc[is_step, "value"] = rows.value[is_step].map(dict(enumerate("-abcd")))
    rows = rows[~(is_step & (rows.value == rows.value.shift()))]
    rows = pd.concat([rows, rows[rows.tag == "pressure"][:3].assign(value="Bad Input")])
    table = joined(traces=rows, id="batch", step="Step").table
    table.frame.columns = table.frame.columns.str.replace("step c", "step 3")
    assert_same(table, ["mean pressure in step 3", "duration of step 3"])


def test_later_rows_settle_the_order_of_a_date(monkeypatch, tmp_path):
    monkeypatch.setattr(detection, "_HEAD_ROWS", 200)
    times = TRACES.time + pd.Timedelta("8D")
    written = TRACES.assign(date=times.dt.strftime("%m/%d/%Y"), time=times.dt.strftime("%X.%f"))
    written.to_csv(tmp_path / "traces.csv", index=False)
    ingested = joined(traces=tmp_path / "traces.csv")
    assert_same(ingested.table)
    assert ingested.table.frame["start date"][0].date() == times[0].date()
    assert ingested.traces[0].summarizer.layout.conventions["day_first"] is False


def test_a_database_is_queried(tmp_path):
    with closing(sqlite3.connect(tmp_path / "plant.db")) as connection:
        TRACES.to_sql("readings", connection, index=False)
    url = f"sqlite:///{tmp_path / 'plant.db'}"
    assert_same(joined(traces=url, trace_query="select * from readings").table)
    with pytest.raises(UserError, match="--trace-query"):
        joined(traces=url)


def test_ids_of_two_columns_match_whatever_their_type_and_padding(tmp_path):
    numbers = {name: at for at, name in enumerate(RESULTS.batch)}
    at = TRACES.batch.map(numbers)
    traces = TRACES.drop(columns="batch").assign(
        WAFER=at // 2 * 1.0, Stage=np.where(at % 2, "b", "a")
    )
    results = pd.DataFrame({"wafer": [f"{n // 2:03}" for n in range(30)], "stage": [*"AB"] * 15})
    results.assign(y=RESULTS.y)[::-1].to_csv(tmp_path / "labels.csv", index=False)
    ingested = joined(results, traces, id="wafer,stage", labels=tmp_path / "labels.csv")
    assert_same(ingested.table, ["y", "mean temperature"])
    roles = validate(ingested).roles
    assert roles.ids == ["wafer", "stage"] and "stage" in roles.features
    with pytest.raises(UserError, match="--id wafer,stage"):
        read_table(results, labels=tmp_path / "labels.csv", target="y", id_columns=["wafer"])


def test_ids_that_differ_only_in_padding_stay_apart():
    names = dict(zip(RESULTS.batch, [f"{'0' * (n % 2)}{n // 2}" for n in range(30)], strict=True))
    tables = (table.assign(batch=table.batch.map(names)) for table in (RESULTS, TRACES))
    assert_same(joined(*tables, id="batch").table)


def test_the_run_counts_what_found_no_partner():
    table = joined(RESULTS[2:], TRACES[TRACES.batch != RESULTS.batch[5]], id="batch").table
    assert "27 of 28 results found a trace" in table.notes[0]
    assert "27 of its 29 traces found a result (not 'B0-00000', 'B0-00001')" in table.notes[0]
    assert table.frame.iloc[3, 2:].isna().all()


def test_a_span_takes_the_readings_from_its_start_to_its_end():
    spans = TRACES.groupby("batch").time.agg(start="min", end="max").reset_index(drop=True)
    assert_same(joined(spans.assign(y=RESULTS.y), TRACES.drop(columns="batch")).table)


def test_a_window_holds_its_own_tools_earlier_readings_alone():
    random = np.random.default_rng(0)
    minutes = np.tile(np.arange(600), 2)
    traces = pd.DataFrame({"time": START + pd.to_timedelta(minutes, "min")})
    traces = traces.assign(tool=np.repeat(["a", "b"], 600), flow=random.normal(size=1_200))
    results = traces[["time", "tool"]][10::20].assign(y=1.0).reset_index(drop=True)
    for window, reach in ((None, 20), ("1h", 60)):
        frame = joined(results, traces, trace_window=window).table.frame
        latest = traces.groupby("tool").flow.transform(lambda v, n=reach: v.rolling(n, 1).max())
        assert frame["maximum flow"].tolist() == latest[10::20].tolist()
        assert frame["last flow"].tolist() == traces.flow[10::20].tolist()


def test_samples_taken_during_a_batch_get_its_readings_so_far():
    rows = TRACES.dropna().groupby("batch").nth([20, 40])
    frame = joined(rows[["batch", "time"]].assign(y=1.0), id="batch,time", time="time").table.frame
    so_far = TRACES.groupby("batch").temperature.cummax()[rows.index]
    assert frame["maximum temperature"].tolist() == so_far.tolist()


def test_steps_are_found_where_no_column_names_them():
    found = joined(traces=TRACES.drop(columns="step"), id="batch").table.frame
    named = joined(id="batch").table.frame
    for column in (f"duration of step {step}" for step in (1, 2, 3, 4)):
        assert (found[column] - named[column]).abs().median() < 30


def test_twin_chambers_are_one_step():
    twins = TRACES.assign(step=TRACES.step + 4 * (TRACES.batch > RESULTS.batch[14]))
    frame = joined(traces=twins, id="batch").table.frame
    assert frame["duration of step 2/6"].notna().all() and frame["first step"].nunique() == 2


def test_several_sources_and_roles_that_lie_in_the_traces(tmp_path):
    oven = TRACES[["batch", "time", "temperature", "pressure"]]
    oven.assign(tool=np.where(oven.batch > "B0-00010", 1, 2), y=0.5).to_csv(
        tmp_path / "oven.csv", index=False
    )
    TRACES[["batch", "slurry flow"]].to_csv(tmp_path / "mill.csv", index=False)
    sources = [tmp_path / "oven.csv", tmp_path / "mill.csv"]
    settings = {"id": "batch", "time": "time", "segment": "tool", "late": "pressure"}
    roles = validate(joined(traces=sources, **settings)).roles
    assert (roles.time, roles.segments, roles.late) == ("time", ["tool"], ["pressure"])
    assert {"mean temperature (oven)", "mean slurry flow (mill)"} <= {*roles.features}
    assert not [name for name in roles.features if "pressure" in name or " y " in name]


def test_the_resolved_recipe_repeats_a_training():
    first = validate(joined(id="batch"))
    again = validate(joined(id="batch", time=first.resolved_recipe["time"]))
    assert first.roles == again.roles and first.roles.time == "start time"


@pytest.mark.parametrize(
    ("traces", "settings", "message"),
    [
        (TRACES.assign(batch="X1"), {"id": "batch"}, "No 'batch' of the results"),
        (TRACES.drop(columns="batch"), {}, "cannot be joined"),
        (TRACES, {"step": "stepp"}, "Did you mean 'step'"),
        (TRACES, {"trace_time": "clock"}, "'clock'"),
        (TRACES, {"trace_span": "batch"}, "start and the end"),
        (TRACES, {"trace_window": ["1h", "2h"]}, "once for each"),
        (TRACES[:0], {}, "no rows"),
    ],
)
def test_bad_input_is_named(traces, settings, message):
    with pytest.raises(UserError, match=message):
        joined(traces=traces, **settings)
