"""A new user's walk through both UIs, in order: schedule, compare and promote."""

import re
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from servers import TINY, invoke, running_up, wait_for, write_recipe
from support import process_table

import lotcast
from lotcast.operations.tracking import registry
from lotcast.operations.tracking.run import Run
from lotcast.operations.tracking.store import client, experiment_id
from lotcast.operations.workspace.home import Workspace

pytestmark = [
    pytest.mark.servers,
    pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed"),
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    process_table().to_csv(folder / "line.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOTCAST_HOME", str(folder / ".lotcast"))
        patch.setenv("PREFECT_HOME", str(folder / ".lotcast" / "prefect"))
        yield folder


@pytest.fixture(scope="module")
def up(project):
    # As an earlier release left it: an experiment without views.
    client().create_registered_model("line")
    experiment_id("line")
    with running_up() as services:
        yield services


@pytest.fixture(scope="module")
def schedule(project, up):
    recipe = write_recipe(project / "line.yaml", data="line.csv", name="line", approval="manual")
    return invoke("schedule", recipe, "--cron", "0 2 1 7 *")


@pytest.fixture
def page(up):
    from playwright.sync_api import sync_playwright

    elsewhere = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1900, "height": 1000})
        page.set_default_timeout(200_000)
        page.route(
            lambda url: not url.startswith((up.prefect, up.mlflow)),
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )
        yield page
    assert elsewhere == []


def test_a_run_started_in_prefect_shows_its_progress_its_score_and_its_report(page, up, schedule):
    page.goto(f"{up.prefect}/deployments")
    page.get_by_role("link", name="line", exact=True).click()
    page.get_by_role("button", name="Run", exact=True).click()
    with Workspace.current().lock("mlflow-create-version"):
        page.get_by_role("menuitem", name="Quick run").click()
        page.get_by_text("View run").click()
        page.wait_for_url("**/flow-run/**")
        address = page.url.partition("?")[0]
        # The graph is drawn without a graphics card, which would slow the training.
        page.goto("about:blank")
        wait_for(lambda: "1 trial. Best rmse: linear" in str(up.api.ask("/artifacts/filter")))
    run = up.api.ended(address.rpartition("/")[2])
    assert run["state_name"] == "AwaitingApproval" and run["name"].startswith("line v1, rmse 0.")
    assert (
        up.api.ask("/artifacts/filter", artifacts={"key": {"any_": ["progress"]}})[0]["data"] == 100
    )

    page.goto(address)
    page.get_by_text("linear-0 complete").wait_for()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("Done. 1 trial.").wait_for()
    page.get_by_text("summary-line").click()
    for said in ("held-out rows (lower is better)", "Version 1 is not promoted. It clearly beats"):
        page.get_by_role("paragraph").filter(has_text=said).first.wait_for()
    page.get_by_role("cell", name="linear-0").wait_for()
    page.get_by_role("link", name="Report", exact=True).click()
    page.frame_locator("iframe").get_by_text("The gate's decision").first.wait_for()
    assert page.url.startswith(up.mlflow)


@pytest.fixture(scope="module")
def versions(project, up):
    """The best is neither the first nor the last, and the last fails."""
    settings = TINY | {"name": "line", "approval": "manual", "quiet": True}
    lotcast.train(project / "line.csv", "y", **settings | {"learners": "lightgbm"})
    last = lotcast.train(project / "line.csv", "y", floors={"rmse": 0.01}, **settings)
    assert (last.version, last.cause) == (3, "unfit")
    parent = Run(last.run_id, experiment_id("line"))
    # More than a page of MLflow's table holds.
    for number in range(101):
        parent.child(f"linear-{number}", {"kind": "trial"})


def test_the_printed_address_shows_trainings_and_compares_their_plots(page, up, versions):
    page.goto(up.mlflow_runs)
    for number in (1, 2, 3):
        page.get_by_role("link", name=f"line v{number}", exact=True).first.wait_for()
        page.locator(f"a[href*='/models/line/versions/{number}']").wait_for()
    score = float(registry.find_version("line/2").tags["score"])
    page.get_by_text(str(score)[:6]).first.wait_for()
    page.get_by_text("failed: unfit").wait_for()
    # MLflow leaves no room for its list of files beside more runs, or beside its assistant.
    page.get_by_role("button", name="Close", exact=True).last.click()
    for row in (0, 1):
        page.locator(f".ag-row[row-index='{row}'] .ag-selection-checkbox input").click()
    page.get_by_role("button", name="Compare", exact=True).click()
    page.get_by_text("importances.svg").click()
    page.get_by_alt_text("importances.svg").nth(1).wait_for()


def test_the_registry_names_the_best_and_its_alias_promotes_it(page, up, versions):
    page.goto(f"{up.mlflow}/#/models/line")
    waiting = page.get_by_role("listitem").filter(has_text="lower is better")
    waiting.first.wait_for()
    assert [re.sub(", rmse.*", "", text) for text in waiting.all_inner_texts()] == [
        "Version 2, awaits approval",
        "Version 1, awaits approval",
        "Version 3, failed: unfit",
    ]
    page.goto(waiting.first.get_by_role("link").evaluate("link => link.href"))
    page.get_by_text('"Promote model" button does not promote').wait_for()
    page.get_by_text("@ challenger").wait_for()
    page.get_by_role("button", name="Edit aliases").click()
    page.get_by_role("dialog").get_by_role("combobox").fill("champion")
    page.keyboard.press("Enter")
    page.get_by_text("Add/Edit alias").click()
    page.get_by_role("button", name="Save aliases").click()
    wait_for(lambda: "In use" in registry.registered_model("line").description)
    page.reload()
    page.get_by_text("Champion. Held-out rmse").wait_for()
    assert "awaits approval" not in page.locator("body").inner_text()
    assert lotcast.load("line").identity.version == 2


def test_runs_start_while_the_database_is_busy(up, schedule):
    start = f"/deployments/{schedule['deployment_id']}/create_flow_run"
    later = {
        "state": {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00Z"}}
    }
    database = Workspace.current().prefect_home / "prefect.db"
    with closing(sqlite3.connect(database, timeout=60)) as writer, ThreadPoolExecutor(3) as users:
        writer.execute("BEGIN IMMEDIATE")
        answers = users.map(lambda _: up.api.post(start, json=later).status_code, range(3))
        threading.Event().wait(1)
        writer.commit()
        assert list(answers) == [201] * 3
