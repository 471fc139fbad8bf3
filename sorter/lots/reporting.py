"""A lot's figures, as plain tables. They come from the totals, so the number of items does not matter."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from sorter.config.schema import REJECT
from sorter.errors import InputError, suggestion
from sorter.files import normal_name
from sorter.lots.audit import FORMULAS, METHOD, Sample, audited
from sorter.lots.database import open_to_read

MOST_BARS = 40
MOST_PICTURES = 24
CAVEAT = (
    "Classes are the model's opinion, and bins are as commanded: the machine cannot see a stuck flap or a stripped "
    "gear. Weights are estimated from size. Only a bin audit says what is really in a bin."
)

Cell = str | int | float


@dataclass(frozen=True)
class Section:
    title: str
    columns: tuple[str, ...]
    rows: list[tuple[Cell, ...]]
    note: str = ""
    charted: str | None = None  # a column to draw as bars


@dataclass(frozen=True)
class Report:
    facts: dict[str, Cell]
    sections: list[Section]
    pictures: list[tuple[str, bytes]] = field(default_factory=list)  # the latest rejected, with why


def lot_names(path: Path) -> list[str]:
    """Newest first."""
    with _reading(path) as database:
        return [name for (name,) in database.execute("SELECT name FROM lots ORDER BY id DESC")]


def report(path: Path, lot: str | None, since: float | None) -> Report:
    with _reading(path) as database:
        return _Reporter(database, lot, since).report()


def audit_of(path: Path, lot: str) -> dict[str, Any]:
    with _reading(path) as database:
        counts, samples = _Reporter(database, lot, None).bins()
    return {"counts": counts, "samples": samples, "figures": audited(counts, samples)}


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(open_to_read(path)) as database:
            yield database
    except sqlite3.DatabaseError as error:
        raise InputError(f"The records at {path} cannot be read: {error}.") from error


class _Reporter:
    def __init__(self, database: sqlite3.Connection, lot: str | None, since: float | None) -> None:
        self._database = database
        self._lot = lot = lot and normal_name(lot)
        lots = dict(database.execute("SELECT name, id FROM lots ORDER BY id DESC"))
        if lot is not None and lot not in lots:
            raise InputError(f"There is no lot '{lot}'. {suggestion(lot, lots)}")
        self._given = {"lot": lots.get(lot), "since": -math.inf if since is None else since}

    def _rows(self, query: str) -> list[tuple]:
        """A period that straddles `since` is counted from its item rows."""
        tables = """
            WITH chosen AS (
                SELECT *, min(seconds, started + seconds - :since) AS counted_s FROM periods
                WHERE lot = coalesce(:lot, lot) AND started + seconds >= :since),
            whole AS (SELECT id FROM chosen WHERE started >= :since),
            tail AS (
                SELECT items.* FROM chosen CROSS JOIN items ON period = chosen.id
                WHERE started < :since AND started + offset_s >= :since),
            counts AS (
                SELECT * FROM totals WHERE period IN whole
                UNION ALL SELECT period, lane, label, size, bin, outcome, 1, grams FROM tail)
        """
        return self._database.execute(tables + query, self._given).fetchall()

    def report(self) -> Report:
        counts = self._rows(
            "SELECT lane, label, size, bin, outcome, sum(items), sum(grams) FROM counts GROUP BY 1, 2, 3, 4, 5"
        )
        periods = self._rows(
            "SELECT max(started, :since), counted_s, coalesce(n, 0) FROM chosen "
            "LEFT JOIN (SELECT period, sum(items) AS n FROM counts GROUP BY 1) ON period = id ORDER BY id"
        )
        items, seconds = sum(row[5] for row in counts), sum(row[1] for row in periods)
        facts: dict[str, Cell] = {
            "lot": self._lot or "(all lots)",
            "from": _time(periods[0][0]) if periods else "",
            "until": _time(periods[-1][0] + periods[-1][1]) if periods else "",
            "running hours": round(seconds / 3600, 3),
            "items": items,
            "estimated kg": round(sum(row[6] for row in counts) / 1000, 3),
        }
        rejected = [
            (*row[:4], "by label" if row[4] == "sorted" else row[4], *row[5:]) for row in counts if row[3] == REJECT
        ]
        sections = [
            *self._audit(),
            _grouped("By bin, as commanded", counts, items, bin=3),
            _grouped("By lane", counts, items, lane=0),
            _grouped("By class, as the model saw it", counts, items, label=1),
            _grouped("By size", counts, items, size=2),
            _grouped("Reasons for rejection", rejected, items, reason=4),
            _grouped("In full", counts, items, lane=0, label=1, size=2, bin=3),
            _rates(periods),
            self._lengths(),
            *self._upkeep(),
        ]
        pictures = self._rows(
            "SELECT outcome, label, jpeg FROM items CROSS JOIN pictures ON pictures.item = items.id "
            "WHERE period IN (SELECT DISTINCT period FROM counts ORDER BY period DESC LIMIT 2) "
            f"ORDER BY items.id DESC LIMIT {MOST_PICTURES}"
        )
        return Report(facts, sections, [(label if why == "sorted" else why, jpeg) for why, label, jpeg in pictures])

    def _lengths(self) -> Section:
        counts = self._rows(
            "SELECT mm, items FROM lengths WHERE period IN whole UNION ALL SELECT CAST(length_mm AS INT), 1 FROM tail"
        )
        lengths = [mm for mm, _ in counts] or [0]
        step = math.ceil((max(lengths) - min(lengths) + 1) / MOST_BARS)
        bars = dict.fromkeys(range(min(lengths) // step * step, max(lengths) + 1, step) if counts else (), 0)
        for mm, items in counts:
            bars[mm // step * step] += items
        rows: list[tuple[Cell, ...]] = [(mm, mm + step, items) for mm, items in bars.items()]
        return Section("Lengths", ("from mm", "under mm", "items"), rows, charted="items")

    def _upkeep(self) -> list[Section]:
        downtime = self._rows(
            "SELECT cause, round(sum(downtime.seconds * coalesce(counted_s / chosen.seconds, 1)) / 60, 2) "
            "FROM downtime JOIN chosen ON period = id GROUP BY 1 ORDER BY 2 DESC"
        )
        tests = self._rows(
            "SELECT name, coalesce(flap_test, 'not done') FROM lots WHERE id IN (SELECT lot FROM chosen)"
        )
        setups = self._rows("SELECT product, config_sha256, model_sha256 FROM chosen GROUP BY 1, 2, 3 ORDER BY min(id)")
        return [
            Section("Downtime", ("cause", "minutes"), downtime, "While the program ran. Time switched off is unknown."),
            Section("Flap test", ("lot", "result"), tests),
            Section("Servo wear", ("lane", "pin", "lifetime moves"), self._rows("SELECT lane, pin, moves FROM servos")),
            Section("Judged by", ("product", "config SHA-256", "model SHA-256"), setups),
        ]

    def bins(self) -> tuple[dict[str, int], dict[str, Sample]]:
        """Counts and samples of the whole lot, since that is what the bins hold."""
        # A bin's latest count stands, so that a mistyped one can be entered again.
        samples = {
            row[0]: Sample(*row[1:])
            for row in self._rows("SELECT bin, sampled, defective FROM audits WHERE lot = :lot ORDER BY id")
        }
        counts = dict(
            self._rows("SELECT bin, sum(items) FROM totals JOIN periods ON period = id WHERE lot = :lot GROUP BY 1")
        )
        return counts, samples

    def _audit(self) -> list[Section]:
        counts, samples = self.bins()
        figures = audited(counts, samples)
        rows: list[tuple[Cell, ...]] = [
            (name, *(round(100 * share, 1) for share in estimate), FORMULAS[name]) for name, estimate in figures.items()
        ]
        unsampled = [name for name in counts if name not in samples]
        missing = f"No sample has been counted from: {', '.join(unsampled)}. " if unsampled else ""
        note = (missing + METHOD * bool(rows)).strip() if self._lot else "An audit belongs to one lot: choose it."
        taken: list[tuple[Cell, ...]] = [(name, counts.get(name, 0), *sample) for name, sample in samples.items()]
        return [
            Section("Bin audit", ("figure", "%", "from %", "to %", "formula"), rows, note),
            Section("Samples", ("bin", "commanded", "sampled", "defective"), taken),
        ]


def _grouped(title: str, counts: list[tuple], total: int, **columns: int) -> Section:
    sums: dict[tuple[str, ...], list[float]] = defaultdict(lambda: [0, 0.0])
    for row in counts:
        entry = sums[tuple(row[index] or "(none)" for index in columns.values())]
        entry[:] = entry[0] + row[5], entry[1] + row[6]
    rows: list[tuple[Cell, ...]] = [
        (*key, items, round(100 * items / total, 1), round(grams / 1000, 3))
        for key, (items, grams) in sorted(sums.items())
    ]
    return Section(title, (*columns, "items", "% of all", "estimated kg"), rows)


def _rates(periods: list[tuple]) -> Section:
    """In the order of running, whatever the clock said."""
    step, rows = math.ceil(len(periods) / MOST_BARS), list[tuple[Cell, ...]]()
    for first in range(0, len(periods), step or 1):
        seconds, items = (sum(period[column] for period in periods[first : first + step]) for column in (1, 2))
        rows.append((_time(periods[first][0]), round(seconds / 60, 1), items, round(3600 * items / max(seconds, 1))))
    return Section("Rate over time", ("from", "minutes", "items", "items an hour"), rows, charted="items an hour")


def _time(wall_s: float) -> str:
    return datetime.fromtimestamp(wall_s).isoformat(" ", "minutes")
