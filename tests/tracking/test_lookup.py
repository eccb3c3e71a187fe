import shutil
import subprocess
import sys

import pytest
from serving_support import crown, register
from support import fit, process_table

import lotcast
from lotcast.operations.tracking import registry
from lotcast.operations.tracking.store import client


@pytest.fixture
def two_versions(name):
    model = fit(process_table(100), learners="linear").model
    crown(name, register(model, name))
    client().set_registered_model_alias(name, "trial", str(register(model, name)))
    return name


@pytest.mark.servers
def test_a_workspace_model_loads_without_mlflow(two_versions):
    script = f"""
import sys, lotcast
print(*(lotcast.load("{two_versions}" + end).identity.version for end in ("", "@trial", "/1")))
assert "mlflow" not in sys.modules
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1 2 1\n"
    version = registry.find_version(two_versions)
    assert lotcast.load(two_versions).identity == registry.identity_of(version)


def test_a_deleted_version_is_refused_though_its_files_remain(two_versions):
    client().delete_model_version(two_versions, "2")
    for ending, message in (
        ("/2", "no version 2"),
        ("@trial", "alias|version"),
        ("/0", "version 0"),
    ):
        with pytest.raises(lotcast.UserError, match=message):
            lotcast.load(two_versions + ending)


def test_a_copied_workspace_reads_its_own_files(new_home, two_versions, tmp_path, monkeypatch):
    shutil.copytree(new_home, tmp_path / "copy #1")
    shutil.rmtree(new_home / "artifacts")
    monkeypatch.setenv("LOTCAST_HOME", str(tmp_path / "copy #1"))
    assert lotcast.load(two_versions).identity.version == 1


def test_a_workspace_path_that_no_database_url_can_hold_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("LOTCAST_HOME", str(tmp_path / "why?"))
    with pytest.raises(lotcast.UserError, match=r"holds a '\?'.*Set LOTCAST_HOME"):
        lotcast.load("line")
    assert not list(tmp_path.iterdir())
