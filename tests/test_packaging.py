"""Lotcast as others install it, away from this checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig

import pytest
from support import ROOT, process_table
from uv import find_uv_bin

pytestmark = pytest.mark.servers


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A git repository of the working tree, so that uncommitted changes count."""
    folder = tmp_path / "source"
    skipped = shutil.ignore_patterns("__pycache__", "*.egg-info")
    for name in ("src", "flows", "tasks", "conf"):
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=skipped)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        run(*git, *command)
    return folder


@pytest.mark.parametrize("route", ["wheel", "git"])
@pytest.mark.usefixtures("shared_prefect")
def test_an_installed_copy_trains(route, source, tmp_path):
    uv, environment = find_uv_bin(), tmp_path / "environment"
    requirement = f"git+{source.as_uri()}"
    if route == "wheel":
        run(uv, "build", "--python", sys.executable, "--out-dir", tmp_path / "dist", source)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    run(uv, "venv", "--python", sys.executable, environment)
    run(uv, "pip", "install", "--python", environment, "--no-deps", requirement, cwd=tmp_path)
    # The dependencies are borrowed. A plain path entry does not bring the editable install along.
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    def modules(folder):
        paths = [*folder.rglob("*.py"), *folder.rglob("*.yaml"), *folder.rglob("*.jinja")]
        return {path.relative_to(folder) for path in paths}

    assert modules(source / "src" / "lotcast") <= modules(packages / "lotcast")
    shutil.rmtree(source)
    process_table().to_csv(tmp_path / "parts.csv", index=False)
    command = (environment / "bin" / "lotcast", "train", "parts.csv", "--target", "y", "--json")
    flags = ("--name", route, "--budget", 1, "--holdout", 0.3)
    assert json.loads(run(*command, *flags, cwd=tmp_path))["promoted"]
    script = "import lotcast.flows.train as flow; print(flow.__file__)"
    assert run(environment / "bin" / "python", "-c", script, cwd=tmp_path).startswith(str(packages))
