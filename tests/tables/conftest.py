import pytest

from lotcast.tables import ReadOptions, read_table


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    """Read text as a file. Keywords are options or arguments of `read_table`."""

    def read(content, **keywords):
        options = {key: keywords.pop(key) for key in ReadOptions.model_fields if key in keywords}
        return read_table(save(content), ReadOptions(**options), **keywords)

    return read


@pytest.fixture
def cells():
    """A table's columns as lists, with None for missing."""
    return lambda table: table.frame.astype(object).where(table.frame.notna(), None).to_dict("list")


@pytest.fixture
def small_parts(monkeypatch):
    """Make a few thousand rows behave as millions do."""
    for module in ("delimited", "sources"):
        monkeypatch.setattr(f"lotcast.tables.{module}.PART_BYTES", 20_000)
    monkeypatch.setattr("lotcast.tables.sources._PARQUET_CELLS", 1)
    monkeypatch.setattr("lotcast.tables.inference.LARGE_CELLS", 1_000)
