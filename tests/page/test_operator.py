import json
import re

import cv2
import numpy as np
import pytest
from live.harness import wait_for
from playwright.sync_api import expect
from running import running, simulated_config

from sorter.config.loading import load_config
from sorter.shipped import ROOT
from sorter.supervision.faults import KINDS
from sorter.web.app import STATIC

COLOURS = {"model": str(ROOT / "config" / "pajuro-colours.yaml"), "routes": {"good_state": "accept"}}


@pytest.mark.parametrize("screen", ["desktop", "phone"])
def test_a_shift_on_the_page(open_page, tmp_path, screen):
    config = simulated_config(tmp_path, products={"by colour": COLOURS})
    with running(tmp_path, "run", "--config", config) as machine:
        page = open_page(machine.link, screen)
        state = page.get_by_role("status")
        machine.wait_for_items(30)
        expect(page.get_by_alt_text("Live picture")).to_have_js_property("naturalWidth", 640)
        page.look("sorting")
        page.press_button("It is good_state")
        expect(page.get_by_role("alert")).to_contain_text("Added to the teaching set")
        assert machine.get("teaching")["counts"] == {"good_state": 1}
        for order, result in (("Pause", "Paused"), ("Start", "Sorting"), ("Clean", "Cleaning")):
            page.press_button(order)
            expect(state).to_have_text(result)

        page.press_button("Lots")
        page.get_by_label("Name of the next lot").press_sequentially(lot := "=<b>Año 1</b>")
        page.press_button("Start the lot")
        expect(page.locator("header")).to_contain_text(lot)
        page.press_button("Swing the flaps")
        page.look("flap-test")
        page.press_button("All moved")
        expect(page.get_by_text("test the flaps")).to_have_count(0)
        machine.post("order", order="resume")
        wait_for(lambda: sum(count >= 5 for count in machine.get("audit", lot=lot)["counts"].values()) == 2, 0.2)
        assert "were sent to" in machine.refusal("audit", lot=lot, bin="accept", sampled=5000, defective=0)
        expect(page.get_by_label("Items counted")).to_have_count(2)
        for index, defects in enumerate((1, 4)):
            page.get_by_label("Items counted").nth(index).press_sequentially("5,5")
            page.press_button("Save", index)
            expect(page.get_by_text("Items counted: type a whole number.")).to_be_visible()
            page.get_by_label("Items counted").nth(index).focus()
            for key in ("End", "Backspace", "Backspace", "Tab", str(defects)):
                page.keyboard.press(key)
        for index, defects in enumerate((1, 4)):
            page.press_button("Save", index)
            expect(page.get_by_text(f"{defects} of 5 saved")).to_be_visible()
        expect(page.get_by_role("row", name="Accept purity")).to_contain_text("80%")
        page.look("lots")
        with page.context.expect_page() as opened:
            page.get_by_role("link", name="Report to print").click()
        expect(opened.value.get_by_role("heading", level=1)).to_have_text(f"Sorting report: {lot}")
        expect(opened.value.get_by_role("row", name=f"{lot} passed")).to_be_visible()
        opened.value.close()

        page.press_button("Settings")
        page.get_by_label("Confidence needed to accept").fill("0")
        expect(page.get_by_text("would be sure enough")).to_be_visible()
        assert machine.get("status")["accept_from"] > 0.5
        page.look("settings")
        page.press_button("Apply 50%")
        machine.wait_until(accept_from=0.5)
        assert load_config(config).config.confidence.accept_from == 0.5 and "left guide" in config.read_text()
        with page.expect_download() as download:
            page.press_button("Download a backup")
        assert download.value.path().read_bytes().startswith(b"PK")
        page.get_by_label("Product", exact=True).select_option("by colour")
        page.press_button("Use it")
        expect(page.locator("header")).to_contain_text("by colour")
        page.press_button("Español")
        expect(state).to_have_text("Clasificando")
        page.look("spanish")
        machine.stop()
        expect(state).to_have_text("Sin conexión")


def test_a_grader_with_no_belt(open_page, tmp_path):
    for name, bgr in (("ripe.JPG", (60, 70, 190)), ("leaf.png", (60, 160, 70))):
        cv2.imwrite(str(tmp_path / name), np.full((300, 400, 3), bgr, np.uint8))
    (tmp_path / "notes.jpg").write_text("not a picture")
    with running(tmp_path, "classify", "--serve", "--model", COLOURS["model"]) as machine:
        page = open_page(machine.link, "phone", "es-PE")
        page.get_by_label("Subir fotos").set_input_files(
            [tmp_path / name for name in ("ripe.JPG", "notes.jpg", "leaf.png")]
        )
        expect(page.get_by_role("alert")).to_contain_text("notes.jpg")
        expect(page.locator(".figure")).to_have_text("Dudoso")
        page.look("grader")
        page.press_button("Es bad_state")
        expect(page.get_by_role("row", name="bad_state")).to_contain_text("50%")
        assert "no label" in machine.refusal("items/1", label="../x")
        assert machine.stop() == 0
        assert "good_state" in machine.process.stdout.read()
    assert [path.parent.name for path in tmp_path.glob("grading-data/teaching/*/*.jpg")] == ["bad_state"]


def test_every_sentence_has_its_spanish_and_nothing_comes_from_elsewhere():
    sources = {path: path.read_text() for path in STATIC.rglob("*.*")}
    english = {text for source in sources.values() for text in re.findall(r'\bt\(\s*"([^"]+)"', source)}
    english |= {text for kind in KINDS.values() for text in (kind.cause, kind.remedy)}
    spanish = json.loads(sources[STATIC / "es.json"])
    assert spanish.keys() == english
    assert all(
        sorted(re.findall(r"\{\d\}", one)) == sorted(re.findall(r"\{\d\}", other)) for one, other in spanish.items()
    )
    for source in sources.values():
        assert not re.search(r"https?://(?!www\.w3\.org/2000/svg)|innerHTML|insertAdjacentHTML", source)
