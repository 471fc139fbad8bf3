import unicodedata

import pytest

from sorter.config.loading import load_config
from sorter.config.reference import reference
from sorter.errors import InputError
from sorter.shipped import PAPER_CONFIG, ROOT

CONFIG = """\
camera: {source: belt.avi, size: [640, 480], mm_per_pixel: 0.75}
routes: {good: accept}
lanes:
  - name: one
    roi: {x: 10, y: 10, width: 400, height: 140}
    direction: right
    gate_distance_mm: 120
    servo: {pin: 12, bins: {accept: 0, reject: 45}}
  - name: two
    roi: {x: 10, y: 200, width: 400, height: 140}
    direction: left
    gate_distance_mm: 100
    servo: {pin: 13, bins: {accept: 0, reject: 45}}
"""


@pytest.fixture
def load(tmp_path):
    def loaded(text, encoding="utf-8"):
        (tmp_path / "sorter.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "sorter.yaml").config

    return loaded


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (
            "gate_distance_mm: 100",
            "gate_distanse_mm: 100",
            "line 12: .*'gate_distanse_mm'. Did you mean 'gate_distance_mm'",
        ),
        ("routes:", "rutes:", "line 2: .*Did you mean 'routes'"),
        ("direction: left", "direction: left\n    direction: up", "line 12: the key 'direction' is repeated.* line 11"),
        ("pin: 13", "pin: 12", "line 13: .*lanes 'one' and 'two' both use pin 12"),
        ("name: two", "name: one", "line 9: .*lane name 'one' is repeated"),
        ("good: accept", "good: acept", "line 2: .*no bin 'acept'. Did you mean 'accept'"),
        ("y: 200", "y: 400", "line 10: .*outside the 640x480 frame"),
        ("reject: 45", "waste: 45", "line 8: .*no 'reject' bin"),
        ("reject: 45", "reject: 1", "under 5 degrees apart"),
        ("reject: 45", "reject: 145", "line 8: .*less than or equal to 90"),
        ("_mm: 120", "_mm: 120,5", "line 7: .*decimals with a point"),
        ("_mm: 120", "_mm: nan", "line 7: .*finite"),
        ("    direction: left\n", "", "line 9: lanes.1..direction: this is required"),
        ("    direction: left", "\tdirection: left", "line 11: .*spaces, not tabs"),
        ("direction: left", "direction:\tleft", "line 11: .*has a tab"),
        ("_mm: 100", "_mm: 100\t# measured", "line 12: .*has a tab"),
        ("direction: left", "direction: left\x0b", "line 11: .*control character 0x0b"),
        ("accept: 0", "accept: 7,5", "line 8: the comma in '7,5' .*decimals with a point"),
        ("reject: 45}", "reject: 45,5}", "line 8: the comma in '45,5'"),
        ("0.75}", "1,25}", "line 1: the comma in '1,25'"),
        ("good: accept", "good:accept", "line 2: 'good:accept' has no value"),
        ("belt.avi", "belt, monday.avi", "line 1: 'monday.avi' has no value.*in quotes"),
        (CONFIG, "", "holds no settings"),
        (CONFIG, "a: &a [*a]", "too deeply nested"),
        (CONFIG, "#" * 300_000, "larger than the limit"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named_with_its_line(load, right, wrong, message):
    with pytest.raises(InputError, match=message):
        load(CONFIG.replace(right, wrong))


@pytest.mark.parametrize("space", ["\xa0", "\u202f", "\u3000"])
def test_a_no_break_space_anywhere_is_harmless_or_named_with_its_line(load, space):
    clean = load(CONFIG)
    places = [(at, at + 1) for at, one in enumerate(CONFIG) if one == " "]
    for start, end in places + [(at, at) for at, one in enumerate(CONFIG) if one in " \n"]:
        try:
            assert load(CONFIG[:start] + space + CONFIG[end:]) == clean
        except InputError as error:
            line = CONFIG.count("\n", 0, start) + 1
            assert f"line {line}: this line has a no-break space" in str(error)


def test_a_no_break_space_in_a_name_or_a_comment_and_an_empty_value_stay_as_they_are(load):
    text = CONFIG.replace("name: one", "name: n\xa01 # a:\xa0b").replace("two", "'b:\xa0c'")
    config = load(text.replace("size: [640, 480]", "size: "))
    assert ([lane.name for lane in config.lanes], config.camera.size) == (["n\xa01", "b:\xa0c"], None)


@pytest.mark.parametrize("command", ["report", "lot", "park", "doctor"])
def test_with_no_config_at_hand_the_option_is_suggested(sorter, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sorter.shipped.SERVICE_CONFIG", tmp_path / "absent" / "sorter.yaml")
    result = sorter(command)
    assert result.exit_code == 2 and "--config" in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    text = CONFIG.replace("one", "pequeño")
    assert load(text.replace("\n", "\r\n"), encoding) == load(text)


def test_a_legacy_encoding_is_refused_with_the_remedy(load):
    with pytest.raises(InputError, match="Save it again with the encoding UTF-8"):
        load(CONFIG.replace("one", "pequeño"), "cp1252")


@pytest.mark.parametrize("label", ["no", "1", "01", "1.50", "off", "2027-01-02", "café"])
def test_a_label_stays_as_typed(load, label):
    typed = unicodedata.normalize("NFD", label)
    config = load(CONFIG.replace("good:", f"{typed}:").replace("name: one", f"name: {typed}"))
    assert config.routes == {label: "accept"}
    assert config.lanes[0].name == label


def test_lanes_can_share_settings_through_an_anchor(load):
    text = CONFIG.replace("- name: one", "- &first\n    name: one").replace(
        "    gate_distance_mm: 100", "    <<: *first"
    )
    assert [(lane.direction, lane.gate_distance_mm) for lane in load(text).lanes] == [("right", 120), ("left", 120)]


def test_paths_are_relative_to_the_file(load, tmp_path):
    assert load(CONFIG + "model: m/a.tflite").model == tmp_path / "m" / "a.tflite"


def test_the_shipped_config_names_a_model_that_is_there():
    assert load_config(PAPER_CONFIG).config.model.is_file()


def test_the_reference_in_the_docs_is_current():
    assert (ROOT / "docs" / "config.md").read_text(encoding="utf-8") == reference(), "run `make docs`"
