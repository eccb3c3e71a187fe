"""The gate on a real MLflow registry."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pandas as pd
import pytest
from gate_simulation import blunt, production
from support import QUICK, fit, lotcast_json, run_lotcast

import lotcast
from lotcast.core.errors import UserError
from lotcast.operations.servers.connection import PrefectConnection
from lotcast.operations.tracking import registry
from lotcast.operations.tracking.champions import AliasMovedError, champions
from lotcast.operations.tracking.promotion import gate_new_version, promote, refresh, rollback
from lotcast.operations.tracking.records import save_record
from lotcast.operations.tracking.run import open_run
from lotcast.operations.tracking.store import client
from lotcast.operations.workspace.home import Workspace

POOR, FAIR, GOOD = 12_000, 5_000, 1


def table(days, shift=None):
    frames = [production(day, 300, shift is not None and day >= shift) for day in range(days)]
    return pd.concat(frames).drop(columns="lot")


@cache
def trained(bluntness, days):
    return fit(table(days).drop(columns="date"), **blunt(bluntness))


def add(name, bluntness, days=10, manual=False):
    fitted = trained(bluntness, days)
    with open_run(name, name, {}) as run:
        save_record(fitted.record, run)
        identity = registry.register(fitted.model, name, run)
    return gate_new_version(name, identity.version, manual)


def tags(name, number):
    return registry.find_version(f"{name}/{number}").tags


def test_each_decision_is_recorded_with_both_scores(name):
    assert add(name, FAIR).promoted
    refused = add(name, POOR)
    assert registry.aliases(name) == {"champion": 1, "challenger": 2}
    recorded = tags(name, 2)
    assert (recorded["gate_decision"], recorded["gate_champion"]) == ("not promoted", "1")
    assert recorded["gate_reason"] == refused.reason
    assert float(recorded["gate_score"]) == pytest.approx(float(recorded["score"]))
    assert float(recorded["gate_champion_score"]) == pytest.approx(float(tags(name, 1)["score"]))

    assert not promote(name, 2).promoted
    assert promote(name, 2, force=True).promoted
    assert registry.aliases(name) == {"champion": 2}
    assert tags(name, 2)["gate_reason"].startswith("Forced.")
    assert "replaced by force" in promote(name).reason
    assert rollback(name).champion == 1


@pytest.mark.parametrize("has_champion", [True, False])
def test_approval_waits_and_promote_picks_the_best(name, has_champion):
    add(name, POOR, manual=not has_champion)
    assert "awaits approval" in add(name, GOOD, manual=True).reason
    assert not add(name, FAIR, manual=True).promoted
    assert registry.aliases(name).get("champion") == (1 if has_champion else None)
    assert promote(name).champion == 2
    assert not promote(name).promoted


def standings(name):
    return {int(v.version): (v.tags.get("rank"), v.tags["status"]) for v in registry.versions(name)}


def test_waiting_versions_are_ranked_and_described(name):
    for bluntness in (FAIR, GOOD, POOR):
        add(name, bluntness, manual=True)
    waits = "awaits approval"
    assert standings(name) == {1: ("2", waits), 2: ("1", waits), 3: ("3", waits)}
    assert registry.aliases(name) == {"challenger": 2}
    best = registry.find_version(f"{name}@challenger")
    score = f"{float(best.tags['score']):.4g} (lower is better)"
    assert best.description.startswith(f"Rank 1, {waits}. Held-out rmse {score}")
    with pytest.raises(UserError, match=f"version 2 has passed.*`lotcast promote {name}`"):
        lotcast.load(name)

    client().update_model_version(name, "1", f"{registry.versions(name)[0].description}\nMine.")
    client().set_registered_model_alias(name, "champion", "1")
    assert tags(name, 1)["gate_reason"].startswith("Approved by hand.")
    assert waits not in str(registry.versions(name)[0].tags["gate_reason"])
    refresh(name)
    assert standings(name) == {
        1: (None, "champion"),
        2: ("1", waits),
        3: ("2", "failed: not better"),
    }
    described = registry.find_version(name).description
    assert described.endswith("Mine.") and waits not in described

    client().set_registered_model_alias(name, "champion", "2")
    refresh(name)
    assert standings(name)[1] == (None, "former champion")
    assert registry.aliases(name) == {"champion": 2, "challenger": 3}


def test_the_best_stays_first_when_more_wait_than_are_ranked(name):
    for bluntness in (FAIR, GOOD, *[POOR] * 6):
        add(name, bluntness, manual=True)
    ranks = [rank for rank, _ in standings(name).values()]
    assert ranks[:2] == ["2", "1"] and ranks.count(None) == 3
    assert (None, "superseded") in standings(name).values()
    assert promote(name).champion == 2
    assert "awaits approval" not in [status for _, status in standings(name).values()]


def test_rollback_repeats_and_nothing_automatic_undoes_it(name):
    assert all(add(name, bluntness).promoted for bluntness in (POOR, FAIR, GOOD))
    assert rollback(name).champion == 2
    assert not promote(name).promoted
    assert "rolled back" in promote(name, 3).reason
    assert "repeats the data and recipe of version 3" in add(name, GOOD).reason
    assert rollback(name).champion == 1
    assert not promote(name).promoted
    with pytest.raises(UserError, match="no champion before version 1"):
        rollback(name)
    assert add(name, GOOD, days=12).champion == 5
    assert promote(name, 3, force=True).champion == 3
    assert "gate_rejected" not in tags(name, 3)
    assert [rollback(name).champion for _ in range(2)] == [5, 1]


def test_an_alias_moved_by_hand_is_respected(name):
    assert all(add(name, bluntness).promoted for bluntness in (POOR, GOOD))
    client().set_registered_model_alias(name, "champion", "1")
    assert not promote(name).promoted
    assert "replaced by hand" in add(name, GOOD).reason
    later = add(name, FAIR)
    assert (later.previous_champion, later.champion) == (1, 4)
    assert rollback(name).champion == 1

    with champions(name) as line:
        client().set_registered_model_alias(name, "champion", "3")
        with pytest.raises(AliasMovedError):
            line.crown(2)
    assert registry.aliases(name)["champion"] == 3


def test_going_back_to_an_earlier_table_is_not_newer_data(name):
    assert all(add(name, GOOD, days).promoted for days in (10, 11))
    assert not add(name, GOOD, 10).promoted


def test_deleted_and_damaged_versions(name):
    assert all(add(name, bluntness).promoted for bluntness in (POOR, FAIR, GOOD))
    client().delete_model_version(name, "2")
    with registry.run_folder(registry.find_version(name).run_id, "gate") as folder:
        shutil.rmtree(folder)
    assert "Version 3 has no readable record" in add(name, GOOD, days=12).reason
    with registry.run_folder(registry.find_version(f"{name}/4").run_id, "model") as folder:
        next(folder.rglob("model.npz")).write_bytes(b"cut short")
    with pytest.raises(UserError, match="damaged"):
        promote(name, 4, force=True)
    assert rollback(name).champion == 1


def test_of_simultaneous_promotions_one_wins(name):
    add(name, POOR)
    add(name, GOOD, manual=True)
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(promote, [name] * 4))
    assert sum(result.promoted for result in results) == 1
    assert rollback(name).champion == 1


def test_bad_requests_name_the_remedy(name):
    add(name, GOOD, manual=True)
    with pytest.raises(UserError, match="has no version 9"):
        promote(name, 9)
    with pytest.raises(UserError, match="which --version"):
        promote(name, force=True)
    with pytest.raises(UserError, match="There is no model"):
        promote("../nothing")
    with pytest.raises(UserError, match="no champion to roll back"):
        rollback(name)


@pytest.mark.servers
@pytest.mark.usefixtures("shared_prefect")
def test_nights_through_the_flows_and_the_command_line(name):
    from lotcast.flows import promote_flow

    def train(days, **settings):
        frame, keys = (
            table(days, shift=10),
            QUICK | {"learners": "linear", "holdout": 0.25} | settings,
        )
        return lotcast.train(frame, "y", name=name, quiet=True, **keys)

    assert train(10).promoted
    waiting = train(12, approval="manual")
    assert not waiting.promoted
    assert "600 new rows" in waiting.reason
    with PrefectConnection(Workspace.current()).open():
        assert promote_flow(name).champion == 2

    assert lotcast_json("rollback", name) == {"name": name, "champion": 1, "rolled_back": 2}
    assert "--version 2 --force" in run_lotcast("promote", name).stdout
    first, second = lotcast_json("runs", name)["versions"]
    assert (first["aliases"], second["decision"]) == (["champion"], "rolled back")
    assert second["compared_score"] < second["champion_score"]
    assert train(13).promoted
