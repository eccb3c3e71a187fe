import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import QUICK, fit, lotcast_json, process_table

import lotcast
from lotcast import UserError
from lotcast.analysis.report import GateOutcome, render_report
from lotcast.analysis.report.verdict import judge
from lotcast.core.charts import Axis, Series, plane
from lotcast.operations.tracking.registry import run_folder

SCRIPT = "<script>document.title='run'</script>"
NAMES = {"x1": "炉温（摄氏度）", "x2": "Spritzgießdruck_Düse_" * 5, "tool": SCRIPT}
SVG_TEXT = "{http://www.w3.org/2000/svg}text"


def awkward_table(classes=3):
    frame = process_table(classes=classes).replace(
        {"b": '"><b>{{ 7 * 7 }}', "class 1": "<i>\x08合格"}
    )
    return frame.rename(columns=NAMES).assign(lot=[f"<img src={n // 20}>" for n in frame.index])


@pytest.mark.servers
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is absent")
def test_a_browser_shows_users_text_as_text_at_any_width(tmp_path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        for classes, width in ((3, 360), (0, 360), (2, 1280)):
            path = tmp_path / f"{classes}.html"
            fit(awkward_table(classes)).model.report(path)
            requests.clear()
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(path.as_uri())
            assert requests == [path.as_uri()]
            assert page.locator("script, img, link, iframe").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.locator("section").evaluate_all("all => all.map(s => s.id)") == [
                *("verdict", "data", "leaderboard", "errors", "drivers", "curves", "misses", "lots")
            ]
            assert set(page.locator(".driver b").all_inner_texts()) == set(NAMES.values())
            assert page.locator("#curves svg").count() == 3
            assert "<img src=" in page.inner_text("#lots")
        browser.close()


@pytest.mark.servers
def test_a_training_logs_plots_and_a_report_that_the_command_repeats(name, tmp_path):
    result = lotcast.train(awkward_table(), "y", name=name, quiet=True, **QUICK)
    with run_folder(result.run_id, "") as folder:
        logged = (folder / "report.html").read_text(encoding="utf-8")
        plots = {
            path.stem: [node.text for node in ElementTree.parse(path).iter(SVG_TEXT)]
            for path in (folder / "plots").glob("*.svg")
        }
    assert plots.keys() >= {"tuning_history", "learning_curves", "confusion_matrix", "importances"}
    assert {SCRIPT, NAMES["x1"]} <= set(plots["importances"])
    assert "<strong>Champion</strong>" in logged
    lotcast_json("report", name, "-o", tmp_path / "again.html")
    assert (tmp_path / "again.html").read_text(encoding="utf-8") == logged


def test_a_bare_folder_reports_without_the_gate(tmp_path):
    model = fit(process_table()).model
    model.save(tmp_path / "model")
    page = render_report(lotcast.load(tmp_path / "model"))
    assert page == render_report(model)
    assert "Not on record" in page
    assert "It is worse." in render_report(model, GateOutcome(False, "It is worse."))
    with pytest.raises(UserError, match=r"ends in \.html"):
        model.report(Path(tmp_path, "rows.csv"))


@pytest.mark.parametrize(
    ("change", "recipe", "headline"),
    [
        (lambda rows: rows, {}, "Good enough"),
        (lambda rows: process_table(4_000, noise=4), {}, "Better than guessing, but weak"),
        (lambda rows: rows.assign(y=rows.y.to_numpy()[::-1]), {}, "Not good enough"),
        (lambda rows: rows.assign(copy=2 * rows.y), {}, "Not ready: check for a leak"),
        (lambda rows: rows, {"floors": {"r2": 0.999}}, "Not good enough"),
    ],
)
def test_the_verdict_is_frank(change, recipe, headline):
    model = fit(change(process_table()), **recipe).model
    assert judge(model).headline.startswith(headline)
    assert f"<h2>{headline}" in render_report(model)
    assert not re.search("trust it|bias", " ".join(judge(model).sentences))


def test_a_model_that_is_clearly_worse_and_biased_is_said_to_be():
    frame = process_table().assign(day=np.arange(600))
    frame.loc[450:, "y"] = 3 - 2 * frame.x1
    trained = fit(frame, time="day", holdout=0.2, learners="linear", max_trials=1)
    held_out, verdict = trained.evaluation.held_out.predictions, judge(trained.model)
    text, bias = " ".join(verdict.sentences), (held_out.truth - held_out.chosen).mean()
    assert verdict.headline.endswith("worse than guessing")
    assert f"(R² {trained.model.card.score.others['r2']:.2f}" in text
    assert f"were {bias:.2f} too low" in text
    assert not re.search("explained|not clearly better", text)
    assert "<dt>Mean absolute error</dt>" in render_report(trained.model)


def test_the_checks_are_those_of_the_held_out_rows():
    frame = awkward_table(2)
    trained = fit(frame)
    checks, held_out = trained.model.findings.checks, frame.iloc[trained.evaluation.rows]
    assert checks.confusion.sum() == checks.overall.rows == len(held_out)
    assert checks.lot_count == held_out.lot.nunique()
    for lot in checks.lots:
        rows = held_out[held_out.lot == lot.name]
        assert lot.actual == [(rows.y == label).mean() for label in trained.model.target.classes]
    assert np.abs(checks.pairs[:, 0] - checks.pairs[:, 1]).max() < 0.2


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e30, 1e30, width=64).map(np.float32).map(float), min_size=1), st.text())
def test_any_values_and_text_make_a_valid_chart(values, text):
    series = [Series(values, values[::-1], text, "both")]
    svg = plane(series, Axis(text), Axis("y"), title=text)
    dots = list(ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}circle"))
    assert len(dots) == len(values) + bool(text)
    assert all(
        0 <= float(dot.get("cx")) <= 640 and 0 <= float(dot.get("cy")) <= 400 for dot in dots
    )
    assert not re.search(r'="(nan|-?inf)', svg)
