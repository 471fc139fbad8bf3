import copy

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sorter.config.loading import load_config
from sorter.config.saving import config_from, save_config, settings_of
from sorter.shipped import PAPER_CONFIG

SHARED = """\
camera: {mm_per_pixel: 1}  # measured in May
routes: {no: accept, 1: accept}
lanes:
  - &first
    name: a
    roi: {x: 0, y: 0, width: 99, height: 40}
    direction: left
    gate_distance_mm: 9
    servo: {pin: 12, bins: &bins {accept: 0, reject: 45}}
  - <<: *first
    name: b
    servo: {pin: 13, bins: *bins}
"""


def saved(path, change):
    wanted = copy.deepcopy(settings_of(load_config(path).config, path))
    change(wanted)
    save_config(path, config_from(wanted, path), path.parent / "backups")
    assert settings_of(load_config(path).config, path) == wanted
    return path.read_text()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_only_the_changed_line_changes_and_the_old_file_is_kept(tmp_path, ending):
    (path := tmp_path / "sorter.yaml").write_bytes(
        old := PAPER_CONFIG.read_text().replace("\n", ending).encode("utf-8-sig")
    )
    text = saved(path, lambda wanted: wanted["lanes"][0].update(gate_distance_mm=131))
    assert text == PAPER_CONFIG.read_text().replace("gate_distance_mm: 120 #", "gate_distance_mm: 131 #")
    saved(path, lambda wanted: wanted["lanes"].pop(1))
    assert "from the belt's end to the flap" in path.read_text()
    assert [kept.read_bytes() for kept in sorted((tmp_path / "backups").iterdir())] == [
        old,
        text.replace("\n", ending).encode(),
    ]


@pytest.mark.parametrize("lane", [0, 1])
def test_an_edit_to_one_lane_does_not_reach_another_through_an_alias(tmp_path, lane):
    (path := tmp_path / "sorter.yaml").write_text(SHARED)
    assert "measured in May" in saved(path, lambda wanted: wanted["lanes"][lane]["servo"]["bins"].update(accept=-7))


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["null", "~", "no", "1e3", "<<a", "a: b", "#x"])
    | st.text("añ'\"#:- *&!%{[1", min_size=1).map(str.strip).filter(bool)
)
def test_any_name_comes_back_as_it_was_typed(tmp_path, name):
    (path := tmp_path / "sorter.yaml").write_text(SHARED)
    saved(path, lambda wanted: (wanted["lanes"][1].update(name=f"{name}b"), wanted["routes"].update({name: "accept"})))


def test_a_save_that_fails_leaves_the_old_file(tmp_path, mocker):
    (path := tmp_path / "sorter.yaml").write_text(SHARED)
    mocker.patch("os.fsync", side_effect=[None, None, OSError(28, "No space left on device")])
    with pytest.raises(OSError, match="No space"):
        saved(path, lambda wanted: wanted["camera"].update(fps=20))
    assert path.read_text() == SHARED and not list(tmp_path.glob(".*"))
