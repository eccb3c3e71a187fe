"""The manual must describe the product as it is."""

import re
import shlex
import subprocess
import sys

import pytest
import typer
import yaml
from support import ROOT, run_lotcast

from lotcast.cli import load_commands
from lotcast.recipes.recipe import Recipe, load_recipe

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.servers
@pytest.mark.usefixtures("shared_prefect")
def test_the_tutorial_runs(tmp_path, new_home):
    for language, text in blocks(ROOT / "docs" / "tutorial.md"):
        # One quick model will do.
        text = re.sub(r"(budget[ =])\d+", r"\g<1>1", text)
        if language == "python":
            subprocess.run([sys.executable, "-c", text], cwd=tmp_path, check=True)
        for line in text.splitlines() if language == "sh" else []:
            run_lotcast(*shlex.split(line)[1:], cwd=tmp_path)
    written = {path.name for path in tmp_path.iterdir()}
    assert written >= {"parts.yaml", "predictions.csv", "lots.csv", "reasons.csv", "report.html"}


@each_page
def test_commands_and_flags_exist(page):
    commands = typer.main.get_command(load_commands()).commands
    text = "".join(text for _, text in blocks(page)).replace("\\\n", " ")
    for name, rest in re.findall(r"^(?:uv run )?lotcast (\w+)(.*)", text, re.M):
        known = {flag for p in commands[name].params for flag in (*p.opts, *p.secondary_opts)}
        assert set(re.findall(r"(?<= )--?[a-z][a-z-]*", rest)) <= known


@each_page
def test_links_and_recipes_are_valid(page, tmp_path):
    for link in re.findall(r"]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / link).exists(), link
    for text in (text for language, text in blocks(page) if language == "yaml"):
        (tmp_path / "recipe.yaml").write_text(text, encoding="utf-8")
        assert load_recipe(tmp_path / "recipe.yaml").model_fields_set >= set(yaml.safe_load(text))


def test_the_reference_names_every_recipe_key():
    named = re.findall(r"`(\w+)`", (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8"))
    assert set(Recipe.model_fields) <= set(named)
