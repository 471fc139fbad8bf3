"""A kind that matches the belt cannot be guarded, so real flaps stay shut, and every tool says why."""

import pytest
import yaml

from sorter.actuation.wiring import wiring
from sorter.cli.running import RunOptions
from sorter.clock import VirtualClock
from sorter.errors import InputError
from sorter.home import Home
from sorter.machine import Machine
from sorter.shipped import DEMO_MODEL
from sorter.simulator.filming import Film
from sorter.simulator.scenes import named_scene
from sorter.simulator.world import World
from sorter.sorting.judge import Judge


@pytest.fixture
def filmed(sorter, tmp_path):
    def film(scene, *options):
        folder = tmp_path / scene
        assert sorter("simulate", folder, "--scene", scene, "--seconds", 7, *options).exit_code == 0
        return folder / "sorter.yaml"

    return film


@pytest.mark.parametrize("model", [DEMO_MODEL, DEMO_MODEL.parents[1] / "config" / "pajuro-colours.yaml"])
@pytest.mark.parametrize(
    ("scene", "allowed", "fault"), [("dark", False, "kind_unseen"), ("dark", True, None), ("plain", False, None)]
)
def test_real_flaps_open_only_if_every_kind_stands_out_or_that_is_waived(pi, model, scene, allowed, fault):
    world = World(named_scene(scene, seconds=4))
    config, clock, items = world.scene.config().model_copy(update={"allow_unseen_kinds": allowed}), VirtualClock(), []
    with (
        wiring(config, True, clock, []) as (pins, _),
        Machine(config, Judge.from_file(model, config), clock, pins, [items.append]) as machine,
    ):
        machine.run(Film(world).frames())
    assert {lane.fault for lane in machine.lanes} == {fault} and items
    assert any(1500 in pi.widths_us(lane.servo.pin) for lane in config.lanes) == (fault is None)


def test_the_doctor_names_the_kind_and_a_replay_only_warns(sorter, filmed, pi):
    config = filmed("dark")
    assert "FAIL  kinds: These do not stand out" in (said := sorter("doctor", "--config", config).stdout)
    assert "'bad_state' on lane 'small'" in said
    replay = sorter("run", "--config", config)
    assert replay.exit_code == 0 and "Fault kind_faint" in replay.stdout and "kind bad_state" in replay.stdout


def test_a_pour_that_counts_nothing_bars_real_flaps_until_one_succeeds(sorter, filmed, pi, tmp_path):
    config, lit = filmed("empty"), filmed("plain", "--only", "bad_state")
    capture = ("capture", "--config", config, "--label", "black", "--out", tmp_path / "crops")
    failed = sorter(*capture)
    assert failed.exit_code == 2 and "stood out" in failed.output and Home(config).state().unseen_kinds == ["black"]
    with pytest.raises(InputError, match="pour of 'black' counted next to nothing"):
        RunOptions(config, gpio="hardware").prepared()
    assert RunOptions(config).prepared()
    assert sorter(*capture, "--source", lit.with_name("belt.avi")).exit_code == 0
    assert RunOptions(config, gpio="hardware").prepared()


def test_a_pour_of_items_that_barely_show_bars_real_flaps_too(sorter, filmed, tmp_path):
    config = filmed("dark", "--only", "bad_state")
    sorter("capture", "--config", config, "--label", "black", "--out", tmp_path / "crops")
    assert Home(config).state().unseen_kinds == ["black"]


def test_a_compressed_film_of_a_plain_belt_raises_no_fault(sorter, filmed):
    assert "Fault" not in sorter("run", "--config", filmed("plain")).stdout


def test_a_pour_that_keeps_nothing_gives_the_reason(sorter, filmed, tmp_path):
    config = filmed("plain")
    settings = yaml.safe_load(config.read_text())
    for lane in settings["lanes"]:
        lane["direction"] = "left"
    config.write_text(yaml.safe_dump(settings))
    failed = sorter("capture", "--config", config, "--label", "any", "--out", tmp_path / "crops")
    assert failed.exit_code == 2 and "wrong_way" in failed.output and not Home(config).state().unseen_kinds
