"""A running machine's orders, through its page's routes."""

import io
import shutil
import zipfile

import pytest
import yaml
from live.harness import wait_for
from running import running, simulated_config

from sorter.config.loading import load_config
from sorter.lots.reporting import report
from sorter.shipped import DEMO_MODEL, ROOT

GOOD = {"good_state": "accept"}


def test_products_switch_while_it_runs_and_a_broken_one_changes_nothing(tmp_path):
    (tmp_path / "cut.tflite").write_bytes(DEMO_MODEL.read_bytes()[:9000])
    products = {
        "seed": {"model": str(ROOT / "config" / "pajuro-colours.yaml"), "routes": {"bad_state": "accept"}},
        "cut": {"model": "cut.tflite", "routes": GOOD},
        "gone": {"model": "gone.tflite", "routes": GOOD},
        "misrouted": {"model": str(DEMO_MODEL), "routes": {"god_state": "accept"}},
    }
    config = simulated_config(tmp_path, products=products)
    with running(tmp_path, "run", "--config", config) as machine:
        machine.wait_for_items(3)
        for name, cause in (
            ("cut", "cut off"),
            ("misrouted", "Did you mean 'good_state'"),
            ("sed", "Did you mean 'seed'"),
        ):
            assert cause in machine.refusal("products", name=name)
        machine.wait_until(product=None, state="sorting")
        assert machine.web.get("/api/backup").status_code == 200
        machine.post("products", name="seed")
        machine.post("lots", name="second")
        machine.wait_until(product="seed", lot="second")
        wait_for(lambda: sum(lane["items"] - lane["rejected"] for lane in machine.get("status")["lanes"]) > 8, 0.1)
        assert machine.stop() == 0
    rows = next(
        s for s in report(tmp_path / "sorter-data" / "records.sqlite", "second", None).sections if s.title == "In full"
    ).rows
    assert {label for _, label, _, bin_name, *_ in rows if bin_name == "accept"} == {"bad_state"}
    with running(tmp_path, "run", "--config", config) as machine:
        machine.wait_until(product="seed", lot="second", state="sorting")


def test_a_failed_flap_test_stops_sorting_across_a_restart_until_one_passes(tmp_path):
    config = simulated_config(tmp_path)
    with running(tmp_path, "run", "--config", config) as machine:
        machine.wait_until(state="sorting")
        machine.post("flap-test", passed=False)
        machine.wait_until(state="stopped")
    with running(tmp_path, "run", "--config", config) as machine:
        machine.wait_until(state="stopped")
        machine.post("order", order="resume")
        machine.wait_for_items(4)
        status = machine.get("status")
        assert all(lane["items"] == lane["rejected"] for lane in status["lanes"])
        assert "flap_failed" in [fault["name"] for fault in status["faults"]]
        assert machine.web.get("/health").status_code == 503
        machine.post("flap-test", passed=True)
        machine.wait_until(state="sorting")


def test_cleaning_counts_nothing_and_sorting_follows(tmp_path, sorter):
    config = simulated_config(tmp_path)
    with running(tmp_path, "run", "--config", config) as machine:
        machine.wait_for_items(3)
        assert "Pause first" in machine.refusal("flap-test/swing")
        machine.post("order", order="clean")
        machine.wait_until(state="cleaning")
        before = machine.items()

        def metric(name):
            return sum(
                float(line.split()[-1])
                for line in machine.web.get("/metrics").text.splitlines()
                if line.startswith(name)
            )

        moves = metric("sorter_servo_moves_total")
        machine.post("flap-test/swing")
        wait_for(lambda: metric("sorter_servo_moves_total") == moves + 12, every_s=0.1)
        assert machine.items() == before
        machine.post("lane", name="small", on=False)
        wait_for(lambda: not machine.get("status")["lanes"][0]["on"], every_s=0.05)
        assert machine.web.post("/api/restore", content=machine.web.get("/api/backup").content).status_code == 200
        machine.wait_until(mode="sorting", state="cleaning")
        assert not machine.get("status")["lanes"][0]["on"]
        machine.post("lane", name="small", on=True)
        assert sorter("lot", "  ", "--config", config).exit_code == 2
        assert sorter("lot", "from the shell", "--config", config).exit_code == 0
        machine.wait_until(lot="from the shell", flap_test_due=True)
        machine.post("order", order="resume")
        wait_for(lambda: all(lane["items"] > lane["rejected"] for lane in machine.get("status")["lanes"]), every_s=0.1)
        assert machine.web.get("/health").json()["state"] == "sorting"


@pytest.mark.parametrize("broken", [None, "camera: [unclosed\n"])
def test_a_service_with_no_sound_config_serves_the_walk_and_a_backup_mends_it(tmp_path, sorter, broken):
    first, second = tmp_path / "first", tmp_path / "second"
    config = simulated_config(first, model="my model.tflite")
    shutil.copy(DEMO_MODEL, first / "my model.tflite")
    with running(first, "run", "--config", config) as machine:
        backup = machine.web.get("/api/backup").content
        result = sorter("calibrate", "--config", config)
        assert result.exit_code == 0 and f"{machine.link}#calibrate" in result.stdout
    assert sorter("link", "--config", config).exit_code == 2

    second.mkdir()
    if broken:
        (second / "sorter.yaml").write_text(broken)
    with running(second, "run", "--service", "--config", "sorter.yaml", "--source", "simulator") as machine:
        machine.wait_until(mode="calibrating", state="stopped")
        assert ("not valid YAML" if broken else "No such file") in machine.get("status")["problem"]
        assert machine.web.get("/health").status_code == 503
        for spoilt in (b"not a zip", backup[:-5000], without_its_model(backup)):
            assert machine.web.post("/api/restore", content=spoilt).status_code == 400
        assert (second / "sorter.yaml").exists() == bool(broken)
        assert machine.web.post("/api/restore", content=backup).status_code == 200
        machine.wait_until(state="sorting", problem=None)
        machine.post("mode", mode="calibrating")
        machine.wait_until(mode="calibrating")
        for changes in ({"model": "/etc/passwd"}, {"camera": {"source": "/etc"}}, {"mqtt": {"host": "a"}}):
            assert "can change only" in machine.refusal("bench/settings", **changes)
        wait_for(lambda: machine.get("bench")["size"])
        machine.post("bench/lanes")
        assert "a guess" in machine.refusal("bench/save", sort=True)
        assert machine.stop() == 0
    assert load_config(second / "sorter.yaml").config.model.read_bytes() == DEMO_MODEL.read_bytes()
    assert "left guide" in (second / "sorter.yaml").read_text()
    assert [path.read_text() for path in second.glob("sorter-data/backups/*")] == [broken] * bool(broken)


def without_its_model(backup):
    spoilt = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(backup)) as whole, zipfile.ZipFile(spoilt, "w") as archive:
        for name in whole.namelist():
            archive.writestr(name, whole.read(name)[:9000])
    return spoilt.getvalue()


def test_a_service_takes_up_a_mended_config_unaided(tmp_path):
    config = simulated_config(tmp_path)
    sound = config.read_text()
    config.write_text(yaml.safe_dump(yaml.safe_load(sound) | {"modle": "x"}))
    with running(tmp_path, "run", "--service", "--config", config) as machine:
        wait_for(lambda: "Did you mean 'model'" in (machine.web.get("/health").json()["problem"] or ""), every_s=0.1)
        config.write_text(sound)
        wait_for(lambda: machine.web.get("/health").status_code == 200, every_s=0.1)
    assert machine.log().count("cannot sort") == 1
