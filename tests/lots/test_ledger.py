import sqlite3
from contextlib import closing, suppress

import pytest
from lots.records import NOISE, SETUP, record, section

from sorter.errors import InputError
from sorter.home import Home
from sorter.lots import database, ledger
from sorter.lots.ledger import Ledger, Tick
from sorter.lots.reporting import report

NOON = 1_800_000_000.0


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "sorter.yaml")


def opened(home, quota_bytes=1e9):
    own = Ledger(home, home.folder, quota_bytes, patient=True)
    own.note(SETUP)
    own.note(Tick(0, NOON))
    return closing(own)


def write(own, count, **changes):
    for number in range(count):
        own.note(record(item=number, **changes))
    with suppress(InputError):
        own.errand()


def query(own, text):
    with closing(database.open_to_read(own.path)) as connection:
        return connection.execute(text).fetchall()


def test_order_and_running_time_survive_a_clock_that_jumps(home):
    with opened(home) as own:
        for number, (run_s, wall_s) in enumerate([(60, NOON + 60), (120, NOON - 86_400), (180, NOON + 9e6)], 1):
            write(own, number)
            own.note(Tick(run_s, wall_s, "camera_lost" if number == 2 else None, ((12, "small", 5),)))
    figures = report(own.path, None, None)
    assert [row[1:3] for row in section(figures, "Rate over time")] == [(2.0, 3), (1.0, 3)]
    assert figures.facts["running hours"] == 0.05 and section(figures, "Downtime") == [("camera_lost", 1.0)]
    with opened(home) as own:
        own.note(Tick(1, NOON, None, ((12, "small", 5),)))
    assert section(report(own.path, None, None), "Servo wear") == [("small", 12, 20)]


def test_since_is_exact_within_a_period(home):
    with opened(home) as own:
        for second in range(1, 701):
            own.note(Tick(second, NOON + second))
            own.note(record())
    for since_s in (0, 100.5, 300, 699.5, 9999):
        figures, wanted = report(own.path, None, NOON + since_s), sum(second >= since_s for second in range(1, 701))
        assert figures.facts["items"] == sum(row[2] for row in section(figures, "Lengths")) == wanted


def test_the_quota_holds_and_totals_stay(home):
    with opened(home, 1e6) as own:
        for _ in range(30):
            write(own, 60, bin="reject", cutout=NOISE)
            write(own, 500)
    assert own.path.stat().st_size < 1.3e6 and report(own.path, None, None).facts["items"] == 30 * 560
    assert query(own, "SELECT min(id) > 1, max(id) FROM items") == [(1, 30 * 560)]
    assert 2e5 < query(own, "SELECT sum(length(jpeg)) FROM pictures")[0][0] <= 5.1e5


@pytest.mark.parametrize("pragma", ["max_page_count = 1", "query_only = 1"])
def test_a_full_or_read_only_disk_is_shown_and_loses_no_total(home, mocker, pragma):
    real = database.open_to_write

    def failing(path):
        connection = real(path)
        connection.execute(f"PRAGMA {pragma}")
        return connection

    mocker.patch.object(ledger, "MOST_UNWRITTEN_ROWS", 700)
    patched = mocker.patch.object(database, "open_to_write", side_effect=failing)
    with opened(home) as own:
        write(own, 1000)
        assert [sign.name for sign in own.signs()] == ["records_failed"] and "300 item rows lost" in own.signs()[
            0
        ].detail
        patched.side_effect = real
        write(own, 0)
        assert not own.signs()
    assert report(own.path, None, None).facts["items"] == 1000 and query(own, "SELECT count(*) FROM items") == [(700,)]


@pytest.mark.parametrize("start", [0, 4096])
def test_a_damaged_database_is_set_aside_whole(home, start):
    with opened(home) as own:
        write(own, 5)
    damaged = own.path.read_bytes()[:start].ljust(own.path.stat().st_size, b"\x07")
    own.path.write_bytes(damaged)
    with pytest.raises(InputError, match="cannot be read"):
        report(own.path, None, None)
    with opened(home) as own:
        write(own, 3)
        write(own, 0)
        assert [sign.name for sign in own.signs()] == ["records_damaged"]
    assert own.set_aside.read_bytes() == damaged and report(own.path, None, None).facts["items"] == 3


def test_migrations_keep_what_is_there_and_a_newer_file_is_left_alone(home, mocker):
    with opened(home) as own:
        write(own, 5)
    mocker.patch.object(database, "MIGRATIONS", [*database.MIGRATIONS, "ALTER TABLE lots ADD COLUMN buyer TEXT;"])
    with opened(home) as own:
        write(own, 1)
    assert query(own, "SELECT count(*), max(buyer) FROM items, lots") == [(6, None)]
    mocker.stopall()
    before = own.path.read_bytes()
    with opened(home) as own:
        write(own, 1)
        assert "newer sorter" in own.signs()[0].detail
    assert own.path.read_bytes() == before


def test_only_one_process_writes(home):
    with opened(home) as first, opened(home) as second:
        write(first, 1)
        write(second, 1)
        assert [len(own.signs()) for own in (first, second)] in ([0, 1], [1, 0])
    with closing(sqlite3.connect(first.path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
