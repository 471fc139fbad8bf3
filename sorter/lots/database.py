"""The records' schema, and opening them. Order is by row id everywhere, since a Pi's clock can jump."""

import itertools
import os
import sqlite3
from pathlib import Path

from sorter.errors import InputError

FILE_NAME = "records.sqlite"
LONGEST_JOURNAL_BYTES = 4 * 1024 * 1024

# Each takes the schema one version on. Never change one that has been released; add another.
MIGRATIONS = [
    """
    CREATE TABLE lots (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, flap_test TEXT);
    CREATE TABLE periods (
        id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, lot INTEGER NOT NULL REFERENCES lots,
        product TEXT NOT NULL, config_sha256 TEXT NOT NULL, model_sha256 TEXT NOT NULL,
        started REAL NOT NULL, seconds REAL NOT NULL);
    CREATE TABLE items (
        id INTEGER PRIMARY KEY, period INTEGER NOT NULL REFERENCES periods, offset_s REAL NOT NULL,
        lane TEXT NOT NULL, item INTEGER NOT NULL, seen_s REAL NOT NULL, gate_s REAL, label TEXT NOT NULL,
        confidence REAL NOT NULL, outcome TEXT NOT NULL, bin TEXT NOT NULL,
        length_mm REAL NOT NULL, width_mm REAL NOT NULL, size TEXT NOT NULL, grams REAL NOT NULL);
    CREATE INDEX items_by_period ON items (period);
    CREATE TABLE pictures (item INTEGER PRIMARY KEY, through_bytes INTEGER NOT NULL, jpeg BLOB NOT NULL);
    CREATE TABLE totals (
        period INTEGER, lane TEXT, label TEXT, size TEXT, bin TEXT, outcome TEXT, items INTEGER, grams REAL,
        PRIMARY KEY (period, lane, label, size, bin, outcome)) WITHOUT ROWID;
    CREATE TABLE lengths (period INTEGER, mm INTEGER, items INTEGER, PRIMARY KEY (period, mm)) WITHOUT ROWID;
    CREATE TABLE downtime (period INTEGER, cause TEXT, seconds REAL, PRIMARY KEY (period, cause)) WITHOUT ROWID;
    CREATE TABLE servos (pin INTEGER PRIMARY KEY, lane TEXT NOT NULL, moves INTEGER NOT NULL);
    CREATE TABLE audits (
        id INTEGER PRIMARY KEY, lot INTEGER NOT NULL REFERENCES lots, bin TEXT NOT NULL,
        sampled INTEGER NOT NULL, defective INTEGER NOT NULL);
    """,
]


def open_to_write(path: Path) -> sqlite3.Connection:
    """Only one connection may ever write: SQLite before 3.51.3 can corrupt a file that two are writing."""
    database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    try:
        version = _version(database, path)
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute(f"PRAGMA journal_size_limit = {LONGEST_JOURNAL_BYTES}")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            database.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")
    except (sqlite3.Error, InputError):
        database.close()
        raise
    return database


def open_to_read(path: Path) -> sqlite3.Connection:
    if not path.is_file():
        raise InputError(f"There are no records at {path}. A live run keeps them, and a replay does with --records.")
    # Even a reader makes the journal if there is none. Where it may not, no journal means that the file is complete.
    is_shut = not os.access(path.parent, os.W_OK) and not path.with_name(f"{path.name}-wal").exists()
    address = f"{path.absolute().as_uri()}?mode=ro&immutable={is_shut:d}"
    database = sqlite3.connect(address, uri=True, isolation_level=None)
    database.execute("BEGIN")  # so that every query sees the same moment
    if _version(database, path) < len(MIGRATIONS):
        raise InputError(f"The records at {path} are empty or from an older sorter. The next run updates them.")
    return database


def is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def set_aside(path: Path) -> Path:
    """Keep a damaged database, with its journal, for someone to recover."""
    names = (path.with_name(f"{path.stem}-damaged-{number}{path.suffix}") for number in itertools.count(1))
    aside = next(name for name in names if not name.exists())
    for ending in ("-wal", "-shm", ""):
        if (part := path.with_name(path.name + ending)).exists():
            part.rename(aside.with_name(aside.name + ending))
    return aside


def _version(database: sqlite3.Connection, path: Path) -> int:
    version = database.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise InputError(f"The records at {path} were written by a newer sorter. Update sorter.")
    return version
