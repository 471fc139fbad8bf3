import csv
import json
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.lots.audit import Sample, audited
from sorter.shipped import DEMO_MODEL

LOT = '=HYPERLINK("x")<script>'


@pytest.fixture(scope="module")
def replayed(sorter, film, tmp_path_factory):
    """Two replays with records; the second is the lot, and its rows are in items.csv."""
    folder = shutil.copytree(film, tmp_path_factory.mktemp("lot") / "film")
    config = ("--config", folder / "sorter.yaml")
    (folder / "sorter.yaml").write_text((film / "sorter.yaml").read_text().replace("name: small", "name: '@small'"))
    sorter("run", *config, "--model", DEMO_MODEL)
    assert sorter("report", *config).exit_code == 2 and not (folder / "sorter-data").exists()
    for lot in ("earlier", LOT):
        assert sorter("lot", lot, *config).exit_code == 0
        assert (
            sorter("run", *config, "--model", DEMO_MODEL, "--records", "--items", folder / "items.csv").exit_code == 0
        )
    return lambda *options: sorter("report", *config, *options), list(
        csv.DictReader((folder / "items.csv").read_text().splitlines())
    )


def test_totals_equal_the_item_rows(replayed):
    report, rows = replayed
    figures, keys = json.loads(report("--lot", LOT, "--json", "-").stdout), ("lane", "label", "size", "bin")
    assert figures["items"] == len(rows) > 15 and json.loads(report("--json", "-").stdout)["items"] == 2 * len(rows)
    wanted = Counter(tuple(row[key].lstrip("'") for key in keys) for row in rows)
    assert {tuple(row[key] for key in keys): row["items"] for row in figures["In full"]} == wanted
    grams = sum(1.1 * np.pi / 6 * float(row["length_mm"]) * float(row["width_mm"]) ** 2 / 1000 for row in rows)
    assert figures["estimated kg"] == pytest.approx(grams / 1000, rel=0.01)
    assert len(figures["Judged by"][0]["model SHA-256"]) == 64 and all(
        row["lifetime moves"] for row in figures["Servo wear"]
    )


def test_names_stay_text_and_counts_are_never_called_truth(replayed):
    report, _ = replayed
    table, sheet, page = (report("--lot", LOT, *options).stdout for options in ((), ("--csv", "-"), ("--html", "-")))
    assert LOT in table and "<script>" not in page and "data:image/jpeg" in page
    assert not any(cell.startswith(("=", "@")) for row in csv.reader(sheet.splitlines()) for cell in row)
    assert all("as commanded" in text and "No sample has been counted" in text for text in (table, sheet, page))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--lot", "earler"), "Did you mean 'earlier'"),
        (("--since", "03/04/2027"), "year first"),
        (("--csv", "."), "folder"),
    ],
)
def test_bad_options_are_explained(replayed, options, message):
    result = replayed[0](*options)
    assert result.exit_code == 2 and message in result.stderr


def test_a_worked_audit():
    figures = audited({"accept": 8000, "reject": 2000}, {"accept": Sample(200, 2), "reject": Sample(100, 80)})
    assert [figure.value for figure in figures.values()] == pytest.approx([0.99, 1600 / 1680, 400 / 8320])
    assert figures["accept purity"][1:] == pytest.approx((0.9643, 0.9973), abs=1e-4)
    assert list(audited({"accept": 8000, "reject": 2000}, {"accept": Sample(200, 2)})) == ["accept purity"]
    assert audited({"a": 1, "b": 1}, {"a": Sample(1, 0)}) == {}


@given(st.lists(st.tuples(st.integers(1, 10**6), st.integers(1, 500), st.floats(0, 1)), min_size=2, max_size=4))
def test_each_figure_lies_in_its_interval(bins):
    names = ["reject", "a", "b", "c"]
    counts = {name: count for name, (count, _, _) in zip(names, bins, strict=False)}
    samples = {name: Sample(size, round(share * size)) for name, (_, size, share) in zip(names, bins, strict=False)}
    for value, low, high in audited(counts, samples).values():
        assert -1e-9 <= low <= value + 1e-9 and value - 1e-9 <= high <= 1 + 1e-9


def test_the_intervals_cover_the_truth():
    rng, truth = np.random.default_rng(0), (0.97, 1400 / 1640, 600 / 8360)
    draws = [
        {"accept": Sample(150, rng.binomial(150, 0.03)), "reject": Sample(80, rng.binomial(80, 0.7))}
        for _ in range(400)
    ]
    covered = [
        [
            low <= true <= high
            for true, (_, low, high) in zip(
                truth, audited({"accept": 8000, "reject": 2000}, draw).values(), strict=True
            )
        ]
        for draw in draws
    ]
    assert (np.mean(covered, axis=0) > 0.92).all()
