"""The rows that a live model has been given, on disk, in a form that any version can take up."""

import json
import sqlite3
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from lotcast import storage
from lotcast.core.errors import UserError
from lotcast.history.log import Log, merge
from lotcast.models.history import History, Tracks

#: The journal keeps this many values at least, and twice as many at most.
_KEPT_VALUES = 5_000_000
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS layouts (id INTEGER PRIMARY KEY, columns TEXT UNIQUE);
    CREATE TABLE IF NOT EXISTS batches (id INTEGER PRIMARY KEY, layout, segment, cells);
    CREATE TABLE IF NOT EXISTS snapshot (version, last_batch, structure, arrays);
"""
_SUFFIXES = (".json", ".npz")


class Journal:
    """A SQLite file of recent batches, and a snapshot of the state that older ones led to."""

    def __init__(self, path: Path, history: History, version: str) -> None:
        self._history, self._version, reader = history, version, history.reader
        sensors = reader.sensors.numbers
        self._offsets = np.array(
            [0, *(c.offset for c in sensors), 0, *(c.offset for c in reader.late)]
        )
        # A name says all that its numbers depend on, so it means the same in any version.
        target = [reader.target.name, reader.target.classes] if reader.target else None
        names = [[reader.has_dates, history.segments], *(c.name for c in sensors), target]
        self._names = [json.dumps(name) for name in (*names, *(c.name for c in reader.late))]
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            self._database.executescript(_SCHEMA)
            layout = [json.dumps(self._names)]
            self._database.execute("INSERT OR IGNORE INTO layouts (columns) VALUES (?)", layout)
        except (OSError, sqlite3.Error) as error:
            raise UserError(
                f"Cannot keep the live state in {path} ({error}). Give another path or, if the "
                "file is damaged, delete it and send the recent rows again."
            ) from error
        self._layout = self._value("SELECT id FROM layouts WHERE columns = ?", *layout)
        self._values = self._value("SELECT coalesce(sum(length(cells)), 0) / 8 FROM batches")

    def _value(self, query: str, *parameters: object) -> int:
        return int(self._database.execute(query, parameters).fetchone()[0])

    def add(self, segment: str, log: Log) -> None:
        """Append a batch of one segment's rows."""
        cells = np.column_stack([log.times, log.readings, log.results]) + self._offsets
        insert = "INSERT INTO batches (layout, segment, cells) VALUES (?, ?, ?)"
        self._database.execute(insert, (self._layout, segment, cells.tobytes()))
        self._values += cells.size

    def trim(self, tracks: Tracks) -> None:
        """If it is too long, store `tracks`, which have taken all its rows, and drop the oldest."""
        if self._values <= 2 * _KEPT_VALUES:
            return
        with TemporaryDirectory() as folder:
            stem = Path(folder, "tracks")
            storage.write({segment: track.compact() for segment, track in tracks.items()}, stem)
            files = [stem.with_suffix(suffix).read_bytes() for suffix in _SUFFIXES]
        with self._database as database:
            database.execute("BEGIN")
            database.execute("DELETE FROM snapshot")
            database.execute(
                "INSERT INTO snapshot SELECT ?, max(id), ?, ? FROM batches", (self._version, *files)
            )
            # The newest batch stays, or else its id would be given out again.
            database.execute(
                "DELETE FROM batches WHERE id < (SELECT max(id) FROM (SELECT id, "
                "sum(length(cells)) OVER (ORDER BY id DESC) AS size FROM batches) WHERE size >= ?)",
                (8 * _KEPT_VALUES,),
            )
        self._values = _KEPT_VALUES

    def replay(self) -> Tracks:
        """The tracks as the journal's rows leave them, from this version's snapshot or training."""
        tracks: Tracks = {}
        last, query = 0, "SELECT last_batch, structure, arrays FROM snapshot WHERE version = ?"
        for last, *files in self._database.execute(query, (self._version,)).fetchall():  # noqa: B007
            with TemporaryDirectory() as folder:
                for suffix, content in zip(_SUFFIXES, files, strict=True):
                    Path(folder, "tracks" + suffix).write_bytes(content)
                tracks = storage.read(Path(folder, "tracks"))
        batches = self._database.execute(
            "SELECT segment, columns, cells FROM batches JOIN layouts ON layout = layouts.id "
            "WHERE batches.id > ? ORDER BY segment, batches.id",
            (last,),
        )
        for segment, own in groupby(batches, lambda batch: batch[0]):
            track, log = self._history.track(segment, tracks), self._read([b[1:] for b in own])
            if len(log := log.take(np.flatnonzero(log.times > track.states[0].time))):
                tracks[segment] = self._history.extended(track, log, np.zeros(len(log), bool))[0]
        return tracks

    def _read(self, batches: list[tuple[str, bytes]]) -> Log:
        """Batches in any layouts as one log in this version's. A column that they lack is empty."""
        parts, sizes = [], []
        for layout, alike in groupby(batches, lambda batch: batch[0]):
            names, blobs = json.loads(layout), [blob for _, blob in alike]
            cells = np.frombuffer(b"".join(blobs)).reshape(-1, len(names))
            places = [names.index(name) if name in names else -1 for name in self._names]
            parts.append(np.where(np.array(places) < 0, np.nan, cells[:, places] - self._offsets))
            sizes += [len(blob) // (8 * len(names)) for blob in blobs]
        sensors = len(self._history.reader.sensors.numbers)
        times, readings, results = np.split(np.concatenate(parts), [1, 1 + sensors], axis=1)
        log = Log(times[:, 0], readings.astype(np.float32), results)
        return merge(log, np.repeat(np.arange(len(sizes)), sizes))[0]

    def close(self) -> None:
        """Close the file."""
        self._database.close()
