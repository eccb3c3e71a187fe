"""MLflow stores absolute paths. A moved store would lose its models, and a copy write back."""

import sqlite3

#: MLflow's own first experiment, whose location tells where the store was last used.
_DEFAULT_EXPERIMENT = 0
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def relocate(store: sqlite3.Connection, artifacts: str) -> None:
    """Rewrite every path to lie under the URI `artifacts`, all at once or not at all."""
    query = "SELECT artifact_location FROM experiments WHERE experiment_id = ?"
    (location,) = store.execute(query, [_DEFAULT_EXPERIMENT]).fetchone()
    former = location.removesuffix(f"/{_DEFAULT_EXPERIMENT}")
    if former == artifacts:
        return
    with store:
        for table, column in _PATH_COLUMNS:
            store.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old)) = :old",
                {"old": f"{former}/", "new": f"{artifacts}/"},
            )
