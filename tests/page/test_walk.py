"""The whole calibration walk in a browser, on the simulator, from no config to sorting."""

from dataclasses import replace

import pytest
from live.harness import wait_for
from playwright.sync_api import expect
from running import running

from sorter.actuation.mock_pins import MockPins
from sorter.clock import VirtualClock
from sorter.config.loading import load_config
from sorter.machine import Machine
from sorter.shipped import DEMO_MODEL
from sorter.simulator.endless import SimulatedBelts
from sorter.simulator.filming import Film
from sorter.simulator.scoring import Referee
from sorter.simulator.world import World
from sorter.sorting.judge import Judge


def drag(page, target, right, down):
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    if page.viewport_size["width"] > 500:
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + right, y + down, steps=3)
        page.mouse.up()
        return
    touch = page.context.new_cdp_session(page)
    for kind, share in (("touchStart", 0), ("touchMove", 0.9), ("touchMove", 1), ("touchEnd", None)):
        points = [] if share is None else [{"x": x + share * right, "y": y + share * down}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def type_in(page, label, text):
    page.get_by_label(label).first.select_text()
    page.keyboard.type(str(text))
    page.keyboard.press("Enter")


class Walk:
    def __init__(self, page, machine):
        self.page, self.machine = page, machine

    def bench(self):
        return self.machine.get("bench")

    def until(self, condition):
        wait_for(lambda: condition(self.bench()), every_s=0.1)
        self.page.wait_for_timeout(800)  # for the page to catch up

    def lane(self, index):
        return self.bench()["settings"]["lanes"][index]

    def picture(self):
        expect(self.page.locator(".meter .badge.good")).to_have_count(3)
        self.page.look("1-picture")

    def lanes(self):
        page = self.page
        page.press_button("Find the lanes")
        expect(page.locator(".region")).to_have_count(3)
        page.press_button("Add a lane")
        expect(page.locator(".region")).to_have_count(4)
        page.press_button("Remove", 3)
        expect(page.locator(".region")).to_have_count(3)
        before = self.lane(0)["roi"]
        drag(page, page.locator(".region").first, -24, 0)
        self.until(lambda _: self.lane(0)["roi"]["x"] < before["x"] - 10)
        drag(page, page.locator(".handle").first, -20, 3)
        self.until(lambda _: self.lane(0)["roi"]["width"] < before["width"] - 10)
        type_in(page, "Name", "pequeño")
        expect(page.locator(".region").first).to_contain_text("pequeño")
        page.look("2-lanes")
        page.press_button("Start counting")
        self.until(lambda bench: 0 < bench["counted"] < 9)
        type_in(page, "Items passed", 500)
        page.press_button("They have all passed")
        expect(page.get_by_text("of 500 were missed")).to_be_visible()
        expect(page.get_by_text("too like the belt")).to_be_visible()

    def scale(self):
        page, layer = self.page, self.page.locator(".marking")
        width = layer.bounding_box()["width"]
        for share in (0.1, 0.9):
            layer.click(position={"x": share * width, "y": 60})
        type_in(page, "Distance between them", "192,0")
        page.press_button("Set the scale")
        self.until(lambda bench: bench["settings"]["camera"]["mm_per_pixel"] == pytest.approx(0.375, abs=0.003))
        type_in(page, "Distance between them", 384)
        page.press_button("Set the scale")
        self.until(lambda bench: bench["settings"]["camera"]["mm_per_pixel"] == pytest.approx(0.75, abs=0.005))
        page.look("3-scale")

    def servos(self):
        page = self.page
        assert self.bench()["degrees"] == {} and len(self.bench()["unmeasured"]["lanes"]) == 3
        page.get_by_label("Angle of belt2").fill("2")
        self.until(lambda bench: bench["degrees"] == {"1": 2})
        page.press_button("−1°", 1)  # noqa: RUF001
        self.until(lambda bench: bench["degrees"] == {"1": 1})
        page.press_button("This is accept 0°", 1)
        self.until(lambda _: self.lane(1)["servo"]["bins"] == {"accept": 1, "reject": 45})
        page.press_button("Swing", 2)
        self.until(lambda bench: bench["degrees"].get("2") == 45)
        page.look("4-servos")

    def timing(self):
        """The last lane's distance is entered 6 mm short: 20 ms at the fast speed, and 40 ms at the slow."""
        page = self.page
        for index, gate_mm in enumerate(self.bench()["simulator"]["gates_mm"]):
            page.get_by_label("Lane", exact=True).select_option(index=index)
            page.wait_for_timeout(900)
            type_in(page, "Region's end to belt's end", entered_mm := gate_mm - 6 * (index == 2))
            self.until(lambda _, index=index, mm=entered_mm: self.lane(index)["gate_distance_mm"] == mm)
        page.press_button("Start the trial")
        for speed, speed_mm_s, trims_ms in (("fast", 300, (10, 20)), ("slowly", 150, (30, 40))):
            page.get_by_label("Its belts run").select_option(label=speed)
            for trim_ms in trims_ms:
                page.press_button("Later")
                expect(page.get_by_text(f"+{trim_ms} ms")).to_be_visible()
            self.until(
                lambda bench, v=speed_mm_s: bench["lanes"] and abs(bench["lanes"][2]["speed_mm_s"] - v) < 0.03 * v
            )
            page.press_button("They land cleanly now")
            expect(page.get_by_text(f"mm/s: {trims_ms[-1]} ms")).to_be_visible()
        expect(page.get_by_text("items an hour")).to_be_visible()
        page.look("5-timing")
        page.press_button("Apply the correction")
        self.until(lambda _: self.lane(2)["gate_distance_mm"] == pytest.approx(gate_mm, abs=1))
        page.get_by_label("Its belts run").select_option(label="fast")
        self.until(lambda bench: bench["simulator"]["speed"] == "fast")

    def teach(self, crops, trains):
        page = self.page
        for label in ("good_state", "bad_state"):
            page.get_by_label("The simulator pours").select_option(label=label)
            self.until(lambda bench, label=label: bench["simulator"]["feed"] == label)
            type_in(page, "Name of this kind", label)
            page.press_button("Start pouring")
            self.until(lambda bench: bench["pour"] and bench["pour"]["saved"] >= crops)
            page.press_button("That is all of this kind")
            self.until(lambda bench: not bench["pour"])
        page.get_by_label("The simulator pours").select_option(label="a mixture")
        before = self.machine.get("teaching")["counts"]
        page.press_button(f"bad_state ({before['bad_state']})")
        page.locator(".dense button").first.click()
        expect(page.get_by_role("button", name="Move to good_state")).to_be_visible()
        page.look("6-review")
        page.press_button("Delete 1")
        expect(page.get_by_role("button", name=f"bad_state ({before['bad_state'] - 1})")).to_be_visible()
        if trains:
            page.press_button("Train")
            expect(page.get_by_text("Training…")).to_be_visible(timeout=200_000)
            page.get_by_role("button", name="Use this model").click(timeout=400_000)
        else:
            with page.expect_download() as download:
                page.get_by_role("link", name="Download the set").click()
            assert download.value.path().read_bytes().count(b"good_state/") == 2 * before["good_state"]
            page.get_by_label("Upload a model").set_input_files(__file__)
            expect(page.get_by_role("alert")).to_contain_text("not a .tflite file")
            page.get_by_label("Upload a model").set_input_files(DEMO_MODEL)
        expect(page.get_by_label("good_state goes to")).to_have_value("accept")
        page.look("6-teach")


@pytest.mark.parametrize(("screen", "crops", "trains"), [("desktop", 90, True), ("phone", 6, False)])
def test_from_a_bare_machine_to_sorting(open_page, tmp_path, screen, crops, trains):
    with running(tmp_path, "calibrate", "--config", "sorter.yaml", "--source", "simulator") as machine:
        page = open_page(machine.link, screen)
        walk = Walk(page, machine)
        for step in (walk.picture, walk.lanes, walk.scale, walk.servos, walk.timing, lambda: walk.teach(crops, trains)):
            step()
            page.get_by_role("button", name="Next:").click()
        assert not (tmp_path / "sorter.yaml").exists()
        page.look("7-save")
        page.press_button("Save and start sorting")
        expect(page.get_by_role("status")).to_have_text("Sorting")
        machine.wait_for_items(3)
        assert machine.stop() == 0

    config = load_config(tmp_path / "sorter.yaml").config
    world, clock = World(replace(SimulatedBelts().scene, seconds=15, seed=77)), VirtualClock()
    referee = Referee(world)
    with Machine(
        config, Judge.from_file(config.model, config), clock, MockPins(clock, [referee.note_pulse]), []
    ) as sorter:
        sorter.run(Film(world).frames())
    score = referee.score()
    assert score.bad_accepted == 0 and score.good_accepted >= 0.95 * score.good > 30
