"""What waits to be written, the statements that write it, and the quota."""

import secrets
import sqlite3
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

PICTURE_SHARE = 0.5  # of the quota
PRUNED_ROWS = 5000  # at a time, so that no commit takes long

TotalKey = tuple[str, str, str, str, str]  # lane, label, size, bin, outcome


class Setup(NamedTuple):
    """What judged the items."""

    product: str
    config_sha256: str
    model_sha256: str
    density_g_cm3: float


@dataclass
class Period:
    """A few minutes of one lot under one setup. The rest is what it has gained since it was last written."""

    lot: str
    setup: Setup
    started: float  # on the wall clock, for people only
    from_s: float  # on the run's clock
    seconds: float = 0.0
    key: str = field(default_factory=lambda: secrets.token_hex(8))
    items: list[tuple[tuple, bytes | None]] = field(default_factory=list)  # a row, and perhaps a JPEG
    totals: dict[TotalKey, list[float]] = field(default_factory=lambda: defaultdict(lambda: [0, 0.0]))
    lengths: Counter[int] = field(default_factory=Counter)
    downtime_s: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def forget_written(self) -> None:
        for gains in (self.items, self.totals, self.lengths, self.downtime_s):
            gains.clear()


def lot_id(database: sqlite3.Connection, name: str) -> int:
    database.execute("INSERT OR IGNORE INTO lots (name) VALUES (?)", (name,))
    return database.execute("SELECT id FROM lots WHERE name = ?", (name,)).fetchone()[0]


def write_period(database: sqlite3.Connection, period: Period) -> None:
    database.execute(
        "INSERT INTO periods VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) "
        "ON CONFLICT (key) DO UPDATE SET seconds = excluded.seconds",
        (period.key, lot_id(database, period.lot), *period.setup[:3], period.started, period.seconds),
    )
    number = database.execute("SELECT id FROM periods WHERE key = ?", (period.key,)).fetchone()[0]
    through_bytes = _picture_span(database)[1]
    for row, jpeg in period.items:
        item = database.execute(f"INSERT INTO items VALUES (NULL, ?{', ?' * len(row)})", (number, *row)).lastrowid
        if jpeg:
            through_bytes += len(jpeg)
            database.execute("INSERT OR REPLACE INTO pictures VALUES (?, ?, ?)", (item, through_bytes, jpeg))
    database.executemany(
        "INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?, ?, ?) "
        "ON CONFLICT DO UPDATE SET items = items + excluded.items, grams = grams + excluded.grams",
        [(number, *key, *sums) for key, sums in period.totals.items()],
    )
    for table, column, gains in (("lengths", "items", period.lengths), ("downtime", "seconds", period.downtime_s)):
        database.executemany(
            f"INSERT INTO {table} VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET {column} = {column} + excluded.{column}",
            [(number, *gain) for gain in gains.items()],
        )


def write_moves(database: sqlite3.Connection, moves: Counter[tuple[int, str]]) -> None:
    database.executemany(
        "INSERT INTO servos VALUES (?, ?, ?) "
        "ON CONFLICT DO UPDATE SET lane = excluded.lane, moves = moves + excluded.moves",
        [(*servo, count) for servo, count in moves.items()],
    )


def prune(database: sqlite3.Connection, quota_bytes: float) -> None:
    """The oldest pictures and item rows go. SQLite uses their pages again, so the file stops growing."""
    oldest, newest = _picture_span(database)
    if (keep_from := newest - PICTURE_SHARE * quota_bytes) > oldest:
        kept = database.execute("SELECT item FROM pictures WHERE through_bytes > ? LIMIT 1", (keep_from,)).fetchone()
        database.execute("DELETE FROM pictures WHERE item < ?", kept)
    while _used_bytes(database) > quota_bytes:
        first, last = (database.execute(f"SELECT {end}(id) FROM items").fetchone()[0] for end in ("min", "max"))
        if first == last:  # the newest stays, or its id would be given again
            return
        until = first + min(PRUNED_ROWS, (last - first + 9) // 10)
        database.execute("DELETE FROM items WHERE id < ?", (until,))
        database.execute("DELETE FROM pictures WHERE item < ?", (until,))


def _picture_span(database: sqlite3.Connection) -> list[int]:
    query = "SELECT coalesce((SELECT through_bytes FROM pictures ORDER BY item {} LIMIT 1), 0)"
    return [database.execute(query.format(order)).fetchone()[0] for order in ("ASC", "DESC")]


def _used_bytes(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size
