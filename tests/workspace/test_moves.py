import pytest

from lotcast.operations.workspace.moves import follow_move


@pytest.mark.parametrize("came_along", [True, False])
def test_paths_beside_the_workspace_follow_only_if_the_inputs_did(new_home, tmp_path, came_along):
    if came_along:
        (tmp_path / "day-1.csv").touch()
    inputs = {
        "data": "/old/day-*.csv",
        "inside": "/old/.lotcast/demo/a.csv",
        "far": "/srv/a.csv",
        "model": "line@champion",
        "retrain": None,
    }
    folder = tmp_path if came_along else "/old"
    assert follow_move("/old/.lotcast", inputs, {"output": "/old/out.csv"}) == inputs | {
        "data": f"{folder}/day-*.csv",
        "inside": f"{new_home}/demo/a.csv",
        "output": f"{folder}/out.csv",
    }
