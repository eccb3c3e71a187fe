import json
import shlex
from pathlib import Path

import pandas as pd
from typer.testing import CliRunner

from lotcast.cli import app
from lotcast.cli.commands import demo, predict, recommend  # noqa: F401


def run(*arguments):
    """In this process, whose Prefect server is running already."""
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_the_demo_shows_everything_and_runs_twice(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = json.loads(run("demo", "--budget", "1", "--json"))
    assert (first["name"], first["version"], first["promoted"]) == ("demo", 1, True)
    assert "<strong>Champion</strong>" in Path(first["report"]).read_text(encoding="utf-8")
    tables = {name: pd.read_csv(path) for name, path in first["files"].items()}
    assert list(tables["lots"].lot) == list(tables["reasons"].lot) == list(tables["warp_lots"].lot)
    assert (tables["lots"].rate_Fail - tables["reasons"].rate).abs().max() < 1e-6
    assert (tables["warp"].lower < tables["warp"].upper).all()

    lines = run("demo", "--budget", "1").splitlines()
    assert any(line.startswith("demo version 2") for line in lines)
    suggested = [shlex.split(line)[1:] for line in lines if line.startswith("  lotcast ")]
    run(*suggested[0])
    assert len(pd.read_csv("lots.csv")) == 5
    assert "candidate 1" in run(*suggested[1])
