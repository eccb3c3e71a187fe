"""Schedules while no `lotcast up` runs."""

from datetime import UTC, datetime, timedelta

import pytest
from prefect import get_client
from prefect.states import Running, Scheduled
from servers import invoke, write_recipe
from support import process_table, run_lotcast

from lotcast import UserError
from lotcast.operations.scheduling.runner import Runner, without_missed
from lotcast.operations.servers.connection import PrefectConnection
from lotcast.operations.workspace.home import Workspace

NIGHTLY = ("--cron", "0 2 * * *")


@pytest.fixture
def recipe(tmp_path, name):
    process_table().to_csv(tmp_path / "line.csv", index=False)
    return write_recipe(tmp_path / "line.yaml", data="line.csv", name=name)


def listed(name):
    return [entry for entry in invoke("schedule", "--list")["schedules"] if entry["name"] == name]


@pytest.mark.servers
def test_it_says_that_nothing_runs_and_is_replaced_and_removed(recipe, name):
    done = run_lotcast("schedule", recipe, *NIGHTLY, "--timezone", "Europe/Berlin")
    assert "lotcast up" in done.stderr and "Warning" not in done.stderr
    assert "T02:00:00+0" in listed(name)[0]["next_run"]
    assert not invoke("schedule", recipe, "--cron", "30 5 * * 1")["running"]
    assert [entry["cron"] for entry in listed(name)] == ["30 5 * * 1"]
    assert invoke("schedule", recipe, "--remove") == {"removed": [name]}
    with pytest.raises(UserError, match="no schedule"):
        invoke("schedule", "--remove", name)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "one of --cron"),
        (("--cron", "nightly"), "no cron expression"),
        (("--cron", "0 0 31 2 *"), "never comes due"),
        ((*NIGHTLY, "--timezone", "Europe/Berlim"), "Did you mean 'Europe/Berlin'"),
        ((*NIGHTLY, "--data", "absent.csv"), "no file"),
        ((*NIGHTLY, "--data", "postgresql://me:secret@db/line", "--query", "x"), "a password"),
        ((*NIGHTLY, "--data", "postgresql://me:${PASSWORD}@db/line"), "needs a query"),
        ((*NIGHTLY, "--data", "sqlite:///line.db", "--query", "x"), "whole path"),
        ((*NIGHTLY, "--as", "a/b"), "cannot name"),
        ((*NIGHTLY, "-o", "out.csv"), "no meaning"),
        ((*NIGHTLY, "--monitor", "line"), "Say what to run"),
    ],
)
def test_a_bad_schedule_is_refused_when_it_is_made(recipe, name, arguments, message):
    with pytest.raises(UserError, match=message) as refusal:
        invoke("schedule", recipe, *arguments)
    assert "secret" not in str(refusal.value)
    assert listed(name) == []


@pytest.mark.servers
def test_a_restart_closes_dead_runs_and_catches_up_once(recipe):
    deployment = invoke("schedule", recipe, *NIGHTLY)["deployment_id"]
    with PrefectConnection(Workspace.current()).open(), get_client(sync_client=True) as client:
        dead = client.create_flow_run_from_deployment(deployment, state=Running())
        Runner(Workspace.current(), print).close_orphans()
        assert client.read_flow_run(dead.id).state_name == "Crashed"

        def overdue(days, by_clock):
            state = Scheduled(scheduled_time=datetime.now(UTC) - timedelta(days))
            run = client.create_flow_run_from_deployment(deployment, state=state)
            return run.model_copy(update={"auto_scheduled": by_clock})

        newest, by_hand, missed = overdue(1, True), overdue(3, False), overdue(2, True)
        assert without_missed(client, [newest, by_hand, missed]) == [by_hand, newest]
        assert client.read_flow_run(missed.id).state_name == "Missed"
