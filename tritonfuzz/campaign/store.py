"""A campaign's state: one SQLite file in its folder, changed in whole steps."""

from __future__ import annotations

import fcntl
import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import CannotRun
from ..triage import Signature, Suspect
from .summary import Listed

FORMAT = 1
FILE = "campaign.sqlite"

_SCHEMA = f"""
BEGIN;
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE counts (name TEXT PRIMARY KEY, value REAL);
CREATE TABLE findings (id TEXT PRIMARY KEY, title, signature, statements, size, triton, new, known, hits);
CREATE TABLE suspects (key TEXT PRIMARY KEY, signature, hits, counted_for, suspect);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class Waiting:
    """Failures with one signature, of which one example waits for triage."""

    key: str
    signature: Signature
    hits: int
    counted_for: str | None
    """The finding that probably explains them, and has their hits meanwhile."""


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    with ExitStack() as cleanup:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = cleanup.enter_context((folder / ".lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield Store(cleanup.enter_context(closing(sqlite3.connect(folder / FILE))), folder)
        except BlockingIOError:
            raise CannotRun(f"Another campaign is running in {folder}.") from None
        except OSError as error:
            raise CannotRun(f"Cannot write to {error.filename or folder}: {error.strerror}.") from error
        except sqlite3.DatabaseError as error:
            raise CannotRun(f"Cannot use {folder / FILE}: {error}.") from error


class Store:
    """Findings and waiting suspects are mirrored in memory. Changes last once they are committed."""

    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self._database = database
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version not in (0, FORMAT):
            raise CannotRun(
                f"{folder} holds a campaign of format {version}, and this version reads {FORMAT}."
            )
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;" + _SCHEMA * (not version)
        )
        self.counts: dict[str, float] = dict(database.execute("SELECT * FROM counts"))
        self.findings = {
            id: Listed(id, title, _signature(signature), statements, size, triton, bool(new), *rest)
            for id, title, signature, statements, size, triton, new, *rest in database.execute(
                "SELECT * FROM findings"
            )
        }
        rows = database.execute("SELECT key, signature, hits, counted_for FROM suspects")
        self.waiting = {key: Waiting(key, _signature(signature), *rest) for key, signature, *rest in rows}

    def commit(self) -> None:
        self._database.commit()

    def get(self, name: str, default: Any = None) -> Any:
        row = self._database.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def set(self, **values: Any) -> None:
        rows = [(name, json.dumps(value)) for name, value in values.items()]
        self._database.executemany("REPLACE INTO settings VALUES (?, ?)", rows)

    def add(self, counts: Mapping[str, float]) -> None:
        totals = {name: self.counts.get(name, 0) + value for name, value in counts.items()}
        self.counts |= totals
        self._database.executemany("REPLACE INTO counts VALUES (?, ?)", totals.items())

    def put_finding(self, f: Listed) -> None:
        self.findings[f.id] = f
        row = (
            f.id,
            f.title,
            json.dumps(f.signature.dump()),
            f.statements,
            f.size,
            f.triton,
            f.new,
            f.known,
            f.hits,
        )
        self._database.execute("REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def add_hits(self, id: str, hits: int) -> None:
        self.put_finding(replace(self.findings[id], hits=self.findings[id].hits + hits))

    def put_waiting(self, waiting: Waiting, suspect: Suspect | None = None) -> None:
        """With no `suspect`, the example stays what it was."""
        self.waiting[waiting.key] = waiting
        row = waiting.key, json.dumps(waiting.signature.dump()), waiting.hits, waiting.counted_for
        self._database.execute(
            "INSERT INTO suspects VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (key) DO UPDATE SET hits = excluded.hits, counted_for = excluded.counted_for, "
            "suspect = coalesce(excluded.suspect, suspect)",
            (*row, suspect and json.dumps(suspect.dump())),
        )

    def suspect(self, key: str) -> Suspect:
        (stored,) = self._database.execute("SELECT suspect FROM suspects WHERE key = ?", (key,)).fetchone()
        return Suspect.load(json.loads(stored))

    def drop_waiting(self, key: str) -> Waiting:
        self._database.execute("DELETE FROM suspects WHERE key = ?", (key,))
        return self.waiting.pop(key)


def _signature(text: str) -> Signature:
    return Signature.load(json.loads(text))
