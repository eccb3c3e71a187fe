"""A package that adds the learners, the transformer and the metric of docs/learners.md."""

import os
import re
import subprocess
import sys
import tomllib
from dataclasses import dataclass

import pytest
from support import ROOT, fit, lotcast_json, process_table, run_lotcast

import lotcast.learners
from lotcast.core.errors import UserError
from lotcast.metrics.scores import METRICS
from lotcast.models.folder import load_model
from lotcast.recipes.recipe import load_recipe
from lotcast.storage import stored

PAGE = (ROOT / "docs" / "learners.md").read_text(encoding="utf-8")
SAVED = ROOT / "tests" / "saved_models" / "format-1" / "amount"


def install(folder, package, groups):
    """As pip leaves it."""
    info = folder / f"{package}-1.2.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.2\n")
    sections = (
        f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in entries.items())
        for group, entries in groups.items()
    )
    (info / "entry_points.txt").write_text("".join(sections))


@pytest.fixture
def mill(tmp_path):
    """The environment of a command that has the manual's package."""
    site, table = tmp_path / "site", re.search(r"```toml\n(.*?)```", PAGE, re.S)[1]
    install(site, "mill", tomllib.loads(table)["project"]["entry-points"])
    for file, source in re.findall(r"This is `(\w+\.py)`.*?```python\n(.*?)```", PAGE, re.S):
        (site / file).write_text(source)
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    return os.environ | {"PYTHONPATH": path}


@pytest.mark.servers
@pytest.mark.usefixtures("shared_prefect")
def test_the_manuals_package_works_from_training_to_monitoring(mill, tmp_path, name, shared_home):
    process_table().to_csv(tmp_path / "rows.csv", index=False)
    process_table(seed=1).to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "recipe.yaml").write_text(
        f"data: rows.csv\ntarget: y\nname: {name}\nlearners: [plane, curve]\nholdout: 0.3\n"
        "preprocess: [squares]\ntuning: off\nensemble: stack\nstacker: curve\n"
        "floors: {worst_tenth: 1.5}\n"
    )
    inside = {"cwd": tmp_path, "env": mill}
    train = ("train", "--recipe", "recipe.yaml", "--metric", "worst_tenth")
    first = lotcast_json(*train, **inside)
    assert {row["learner"] for row in first["leaderboard"]} == {"plane", "curve"}
    assert first["promoted"]
    assert first["score_interval"][0] < first["score"] < 0.7
    assert "worst_tenth" in lotcast_json(*train, "new.csv", **inside)["reason"]
    version = f"{name}/1"
    assert "worst_tenth" in run_lotcast("monitor", version, "new.csv", **inside).stdout
    run_lotcast("report", version, "-o", "report.html", **inside)
    assert "worst_tenth of the model" in (tmp_path / "report.html").read_text(encoding="utf-8")

    pins = next((shared_home / "artifacts" / name).rglob("requirements.txt")).read_text()
    assert all(f"\n{pin}" in pins for pin in ("mill==1.2", "skops==", "scikit-learn=="))
    predict = ("predict", version, "new.csv", "-o", "out.csv")
    assert "Install mill==1.2" in run_lotcast(*predict, cwd=tmp_path, status=2).stderr
    assert lotcast_json(*predict, **inside)["rows"] == 600


@pytest.mark.servers
def test_predicting_needs_no_metric_but_reporting_names_its_package(mill, tmp_path):
    script = (
        "from support import *\n"
        "fit(process_table(), learners='linear', metric='worst_tenth', holdout=0.3)"
        f".model.save(Path({str(tmp_path / 'model')!r}))"
    )
    subprocess.run([sys.executable, "-c", script], env=mill, cwd=ROOT / "tests", check=True)
    model = lotcast.load(tmp_path / "model")
    assert len(model.predict(process_table(5))) == 5
    with pytest.raises(UserError, match=r"metric 'worst_tenth'\. Install mill==1\.2"):
        model.report(tmp_path / "report.html")


@pytest.mark.parametrize(
    ("kind", "taken", "owner"),
    [
        ("learner", "lightgbm", "Lotcast itself"),
        ("learner", "Ridge", "Lotcast itself"),
        ("learner", "random-forest", "Lotcast itself"),
        ("learner", "pool", "Lotcast itself"),
        ("transformer", "log", "Lotcast itself"),
        ("metric", "rmse", "Lotcast itself"),
        ("metric", "shared", "first_module in the package first"),
    ],
)
def test_a_clash_names_both_sides(kind, taken, owner, tmp_path, monkeypatch):
    install(tmp_path, "first", {f"lotcast.{kind}s": {"shared": "first_module"}})
    install(tmp_path, "second", {f"lotcast.{kind}s": {taken: "second_module"}})
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError, match=f"{kind} name {taken!r} is taken twice") as caught:
        load_recipe()
    assert owner in str(caught.value)
    assert "second_module in the package second" in str(caught.value)


@pytest.mark.parametrize(
    ("kind", "key", "target", "message"),
    [
        ("learner", "learners", "absent", "in the package faulty, cannot be imported"),
        ("transformer", "preprocess", "json", "must be a module with a `fit"),
        ("metric", "metric", "json:loads", "must name a lotcast.metrics.scores.Metric"),
    ],
)
def test_a_faulty_entry_point_harms_only_its_users(
    kind, key, target, message, tmp_path, monkeypatch
):
    install(tmp_path, "faulty", {f"lotcast.{kind}s": {"odd": target}})
    monkeypatch.syspath_prepend(tmp_path)
    frame, quick = process_table(100), {"learners": "linear", "floors": {"mae": 9}, "holdout": 0.3}
    assert fit(frame, **quick).model.card.score.metric == "rmse"
    with pytest.raises(UserError, match=message):
        fit(frame, **quick | {key: "odd"})


def test_the_registry_is_a_mapping():
    assert dict(METRICS)["rmse"] is METRICS["rmse"]
    assert "rmes" not in METRICS
    assert METRICS.get("rmes") is None
    with pytest.raises(UserError, match=r"^There is no metric 'rmes'\. Did you mean 'rmse'\?$"):
        METRICS["rmes"]


def test_a_stored_tag_cannot_be_taken_twice():
    with pytest.raises(UserError, match=r"forest\.Forest and .*Mine are both stored as 'forest'"):

        @stored("forest")
        @dataclass
        class Mine:
            pass


@pytest.mark.servers
def test_a_plain_model_predicts_without_a_look_at_extensions(tmp_path):
    # A scan of the entry points would raise.
    install(tmp_path, "clash", {"lotcast.learners": {"knn": "x"}, "lotcast.metrics": {"r2": "x"}})
    script = (
        "import sys, lotcast\n"
        f"lotcast.load({str(SAVED)!r}).predict({str(SAVED.parent / 'input.csv')!r})\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path)
    assert not {"skops", "sklearn"} & set(loaded.split())


def test_a_broken_module_does_not_stop_a_model_that_needs_none_of_it(tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text("import a_library_that_is_gone")
    monkeypatch.setattr(lotcast.learners, "__path__", [*lotcast.learners.__path__, str(tmp_path)])
    assert load_model(SAVED).target.name == "measured_warp_mm"
