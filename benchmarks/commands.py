"""Time each command as a user calls it, on a usual input and on one ten times the size. Prints a Markdown table.

python benchmarks/commands.py [NAME ...]
"""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from urllib.request import urlopen

from sorter.home import Home
from sorter.lane import ItemRecord
from sorter.lots.ledger import Ledger, Tick
from sorter.lots.storing import Setup
from sorter.shipped import DEMO_MODEL
from sorter.sorting.gate import Outcome

SECONDS, ITEMS = 20, 100_000
PAGES = (
    "api/status",
    "api/picture",
    "metrics",
    "api/teaching",
    "api/teaching/set",
    "api/audit?lot=unnamed",
    "api/report?lot=unnamed",
)


def timed(*command: object) -> float:
    started_s = time.perf_counter()
    subprocess.run([str(part) for part in command], check=True, capture_output=True)
    return time.perf_counter() - started_s


def write_lot(folder: Path, items: int) -> None:
    """At the fast pace of three lanes, with sizes, classes and reasons mixed."""
    rng, started = random.Random(items), time.time()
    with closing(Ledger(Home(folder / "sorter.yaml"), folder, 1e9, patient=True)) as ledger:
        ledger.note(Setup("", "0" * 64, "1" * 64, 1.1))
        for number in range(items):
            if number % 4 == 0:
                ledger.note(Tick(number / 18, started + number / 18))
            label, outcome = rng.choice("abcd"), rng.choices(list(Outcome)[:5], (90, 4, 2, 3, 1))[0]
            bin_name = "accept" if (label, outcome) == ("a", Outcome.SORTED) else "reject"
            lane, size, length_mm = rng.choice("xyz"), rng.choice("SML"), rng.uniform(25, 60)
            ledger.note(ItemRecord(lane, number, 0, 0, label, 1, outcome, bin_name, length_mm, 20, size, None, True))


def page_times_s(folder: Path, config: Path, model: Path) -> dict[str, float]:
    """While it sorts the simulator, with this folder's lot and crops as its own."""
    data = config.with_name("sorter-data")
    shutil.rmtree(data, ignore_errors=True)
    shutil.copytree(folder / "crops", data / "teaching")
    shutil.copy(folder / "records.sqlite", data)
    command = ["sorter", "run", "--config", config, "--model", model, "--source", "simulator", "--listen", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as sorter:
        link, times_s = sorter.stdout.readline().split()[-1], {}
        time.sleep(5)
        for path in PAGES:
            started_s = time.perf_counter()
            urlopen(link + path).read()
            times_s[path.partition("?")[0]] = time.perf_counter() - started_s
        sorter.terminate()
        sorter.communicate()
    return times_s


def measure(folder: Path, times: int, wanted: list[str]) -> dict[str, str]:
    results, crops, model = {}, folder / "crops", folder / "model.tflite"

    def row(name: str, size: str, *command: object) -> None:
        if not wanted or name.split()[0] in wanted:
            results[name] = f"{timed(*command):.1f} s ({size})"

    film = f"{SECONDS * times} s of film"
    for seed, label in enumerate(("bad_state", "good_state"), 40):
        config = folder / label / "sorter.yaml"
        timed(
            "sorter",
            "simulate",
            config.parent,
            "--scene",
            "worn",
            "--only",
            label,
            "--seconds",
            SECONDS * times,
            "--seed",
            seed,
        )
        results["capture"] = (
            f"{timed('sorter', 'capture', '--config', config, '--label', label, '--out', crops):.1f} s ({film})"
        )
    pictures = f"{len(list(crops.glob('*/*.png'))):,} crops"
    shutil.copy(DEMO_MODEL, model)
    row(
        "run", film, "sorter", "run", "--config", config, "--model", model, "--records", "--items", folder / "items.csv"
    )
    row(
        "calibrate --auto",
        film,
        "sorter",
        "calibrate",
        "--auto",
        "--source",
        config.with_name("belt.avi"),
        "--config",
        folder / "a.yaml",
    )
    row("classify", pictures, "sorter", "classify", crops, "--model", model, "--csv", folder / "grades.csv")
    write_lot(folder, ITEMS * times)
    for name, options in (("report", ()), ("report --html", ("--html", folder / "report.html"))):
        row(
            name,
            f"{ITEMS * times:,} items",
            "sorter",
            "report",
            "--records",
            folder / "records.sqlite",
            "--lot",
            "unnamed",
            *options,
        )
    for path, seconds in page_times_s(folder, config, model).items() if not wanted or "page" in wanted else ():
        results[f"/{path}"] = f"{1000 * seconds:.0f} ms"
    row("check", pictures, "sorter-train", "check", crops)
    row("fit", pictures, "sorter-train", "fit", crops, "--out", model)
    row(
        "evaluate --html",
        pictures,
        "sorter-train",
        "evaluate",
        crops,
        "--model",
        model,
        "--all",
        "--html",
        folder / "e.html",
    )
    return results


if __name__ == "__main__":
    columns = []
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            columns.append(measure(Path(scratch), times, sys.argv[1:]))
    print("| Command | Usual | Ten times |\n|---|---|---|")
    print(f"| `sorter --help` | {min(timed('sorter', '--help') for _ in range(5)):.2f} s | |")
    for name in columns[0]:
        print(f"| `{name}` | {columns[0][name]} | {columns[1][name]} |")
