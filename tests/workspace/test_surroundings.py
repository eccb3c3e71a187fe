"""Folders' permissions, shares that are away, and a container's limits."""

import stat
import sys

import pytest

from lotcast.core.errors import UserError
from lotcast.core.files import atomic
from lotcast.core.resources import free_memory, usable_cores
from lotcast.operations.faults import is_transient
from lotcast.tables import ReadOptions, read_table
from lotcast.training.fitting.workers import worker_count


@pytest.mark.skipif(sys.platform == "win32", reason="Modes")
def test_output_is_written_in_a_folder_like_any_other(tmp_path):
    (tmp_path / "other").mkdir()
    with atomic(tmp_path / "out.csv") as partial:
        partial.touch()
        modes = {stat.S_IMODE(path.stat().st_mode) for path in (partial.parent, tmp_path / "other")}
    assert len(modes) == 1


@pytest.mark.parametrize(
    ("source", "is_retried"),
    [
        ("{}/mount/line.csv", True),
        ("{}/mount/line/today.csv", True),
        ("{}/mount/*/*.csv", True),
        ("{}/mount", True),
        ("sqlite:///{}/mount/line.db", True),
        ("{}/misspelt.csv", False),
        ("{}/*.parquet", False),
    ],
)
def test_a_share_that_is_not_mounted_is_retried(tmp_path, source, is_retried):
    (tmp_path / "mount").mkdir()
    options = ReadOptions(query="select 1" if "://" in source else None)
    with pytest.raises(UserError) as failure:
        read_table(source.format(tmp_path), options)
    assert is_transient(failure.value) == is_retried


@pytest.mark.parametrize(
    ("membership", "folder", "limit", "used"),
    [
        ("0::/", "", "memory.max", "anon"),
        ("0::/system.slice/lotcast.service", "system.slice", "memory.max", "anon"),
        ("4:memory:/docker/abc", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_control_groups_limits_are_found(tmp_path, membership, folder, limit, used):
    for path in (tmp_path / "proc/self", group := tmp_path / "sys/fs/cgroup" / folder):
        path.mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(membership)
    (group / limit).write_text("3000\n")
    (group / "memory.stat").write_text(f"file 1500\n{used} 1000\n")
    (group / "cpu.max").write_text("50000 100000\n")
    assert (free_memory(tmp_path), usable_cores(tmp_path)) == (2_000, 1)


def test_workers_fit_the_memory_and_the_cores():
    limits = [(64, 0.5), (64, 2), (4, 64), (64, 64)]
    assert [worker_count(cores, int(gb * 1e9)) for cores, gb in limits] == [1, 3, 4, 16]
