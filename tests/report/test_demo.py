import json
import shlex
from pathlib import Path

import pandas as pd
from support import run_lotcast


def test_the_demo_shows_everything_and_runs_twice(new_home, tmp_path):
    first = json.loads(run_lotcast("demo", "--budget", 2, "--json").stdout)
    assert (first["name"], first["version"], first["promoted"]) == ("demo", 1, True)
    assert "<strong>Champion</strong>" in Path(first["report"]).read_text(encoding="utf-8")
    tables = {name: pd.read_csv(path) for name, path in first["files"].items()}
    assert list(tables["lots"].lot) == list(tables["reasons"].lot) == list(tables["warp_lots"].lot)
    assert (tables["lots"].rate_Fail - tables["reasons"].rate).abs().max() < 1e-6
    assert (tables["warp"].lower < tables["warp"].upper).all()

    lines = run_lotcast("demo", "--budget", 2).stdout.splitlines()
    assert any(line.startswith("demo version 2") for line in lines)
    suggested = [shlex.split(line)[1:] for line in lines if line.startswith("  lotcast ")]
    run_lotcast(*suggested[0], cwd=tmp_path)
    assert "candidate 1" in run_lotcast(*suggested[1]).stdout
