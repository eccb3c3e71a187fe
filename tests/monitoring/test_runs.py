import json

import pandas as pd
import pytest
import yaml
from serving_support import crown, register
from support import QUICK, fit, lotcast_json, process_table, run_lotcast

from lotcast.analysis.monitoring.retraining import retraining_recipe
from lotcast.core.errors import UserError
from lotcast.operations.servers.connection import PrefectConnection
from lotcast.operations.tracking import registry
from lotcast.operations.tracking.store import client
from lotcast.operations.workspace.home import Workspace


@pytest.fixture
def plant(name, tmp_path):
    """A champion, two batches, and a recipe that gives no name."""
    crown(name, register(fit(process_table()).model, name))
    steady = process_table(seed=1)
    steady.to_csv(tmp_path / "steady.csv", index=False)
    steady.assign(x3=steady.x3 + 1).to_csv(tmp_path / "shifted.csv", index=False)
    recipe = QUICK | {"data": "shifted.csv", "target": "y", "learners": "linear", "max_trials": 1}
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    return tmp_path


@pytest.mark.servers
@pytest.mark.usefixtures("shared_prefect")
def test_the_command_retrains_only_when_it_flags(name, plant):
    retrain = ("--retrain", plant / "recipe.yaml")
    assert "Not flagged" in run_lotcast("monitor", name, plant / "steady.csv", *retrain).stdout
    assert len(registry.versions(name)) == 1

    result = lotcast_json("monitor", name, plant / "shifted.csv", *retrain)
    assert (result["flagged"], result["drifted_columns"], result["version"]) == (True, ["x3"], 1)
    assert (result["retrained"]["name"], result["retrained"]["version"]) == (name, 2)
    run = client().get_run(result["run_id"])
    assert (run.info.status, run.data.tags["kind"]) == ("FINISHED", "monitoring")
    assert run.data.metrics["flagged"] == run.data.metrics["drifted_columns"] == 1
    assert run.data.metrics["monitored_rmse"] == result["loss"]["score"]
    with registry.run_folder(result["run_id"], "") as folder:
        assert pd.read_csv(folder / "columns.csv").column[0] == "x3"
        assert json.loads((folder / "verdict.json").read_text())["columns"] == result["columns"]


@pytest.mark.servers
def test_the_flow_does_the_same(name, plant):
    connection = PrefectConnection(Workspace.current())
    from lotcast.flows.monitor import monitor_flow

    recipe = str(plant / "recipe.yaml")
    with connection.open():
        steady = monitor_flow(name, str(plant / "steady.csv"), recipe, {"separator": ","})
        shifted = monitor_flow(name, str(plant / "shifted.csv"), recipe)
        again = monitor_flow(f"{name}/2", str(plant / "shifted.csv"))
    assert (steady.verdict.flagged, steady.retrained) == (False, None)
    assert (shifted.retrained.name, shifted.retrained.version) == (name, 2)
    assert client().get_run(shifted.run_id).data.tags["prefect_flow_run"]
    assert (again.verdict.flagged, again.verdict.loss) == (False, None)


def test_a_recipe_that_could_not_retrain_is_refused_before_any_flag():
    with pytest.raises(UserError, match="needs `data` and `target`"):
        retraining_recipe("boosters", fit(process_table(100)).model)
