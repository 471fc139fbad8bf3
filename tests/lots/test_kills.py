"""`kill -9` at random moments. KILLS=50 makes it the long version."""

import os
import random
import sqlite3
import time
from contextlib import closing

from running import running, simulated_config


def test_the_database_always_opens_and_has_lost_at_most_the_last_second(tmp_path):
    config, rng, kept = simulated_config(tmp_path), random.Random(0), 0
    for _ in range(int(os.environ.get("KILLS", 3))):
        with running(tmp_path, "run", "--config", config) as machine:
            machine.wait_for_items(1)
            time.sleep(rng.uniform(0, 1))
            counted = machine.items()
            time.sleep(1)
            machine.process.kill()
        with closing(sqlite3.connect(f"file:{tmp_path}/sorter-data/records.sqlite?mode=ro", uri=True)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            rows, total = database.execute("SELECT (SELECT count(*) FROM items), sum(items) FROM totals").fetchone()
        assert rows == total >= kept + counted
        kept = rows
