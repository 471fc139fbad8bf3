import shutil
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from train.drawing import bean, write_photo

from sorter.errors import InputError
from sorter_train.data.dataset import opened_data
from sorter_train.data.layouts import Part, labelled_in
from sorter_train.data.splitting import fold_numbers, set_aside, split
from sorter_train.data.spoiling import spoiled
from sorter_train.data.store import Store
from sorter_train.learning.belt_variation import varied


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def groups_by_name(root, group_by=None):
    with opened_data(root, 32, group_by) as data:
        return {example.entry.path.name: example.group for example in data.examples}


def test_clutter_is_ignored_and_accents_have_one_spelling(tmp_path, rng):
    for name in ("cafe\u0301/A.JPG", "café/day 2/b.png", "no/c.jpeg", "__MACOSX/no/c.jpg", "no/.thumbs/c.jpg"):
        write_photo(tmp_path / name, "good", rng)
    for name in ("no/._c.jpeg", "no/Thumbs.db", ".DS_Store", "LICENSE"):
        (tmp_path / name).write_bytes(b"clutter")
    assert Counter(entry.label for entry in labelled_in(tmp_path).entries) == {"café": 2, "no": 1}


def test_copies_roboflow_names_and_patterns_make_groups(tmp_path, rng):
    for name in ("one", "other", "x_jpg.rf.1", "x_jpg.rf.2", "tray7-a", "tray7-b", "tray8-a"):
        write_photo(tmp_path / "good" / f"{name}.jpg", "good", rng)
    shutil.copy(tmp_path / "good/one.jpg", tmp_path / "good/copy.jpg")
    Image.open(tmp_path / "good/one.jpg").resize((112, 112)).save(tmp_path / "good/larger.jpg", quality=95)
    groups = groups_by_name(tmp_path, r"^(tray\d+)-")
    assert groups["one.jpg"] == groups["copy.jpg"] == groups["larger.jpg"]
    assert groups["x_jpg.rf.1.jpg"] == groups["x_jpg.rf.2.jpg"]
    assert groups["tray7-a.jpg"] == groups["tray7-b.jpg"]
    assert len(set(groups.values())) == 5


def test_given_parts_are_kept_but_a_leaked_picture_goes_to_training(tmp_path, rng):
    for part, count in (("train", 6), ("valid", 2), ("test", 2)):
        for label in ("good", "bad"):
            for index in range(count):
                write_photo(tmp_path / part / label / f"{part}{index}.jpg", label, rng)
    shutil.copy(tmp_path / "train/good/train0.jpg", tmp_path / "test/good/leak.jpg")
    with opened_data(tmp_path, 32) as data:
        parts = split(data.examples, seed=0)
    assert (len(parts.training), len(parts.validation), len(parts.test)) == (13, 4, 4)


@pytest.fixture
def boxes(tmp_path):
    picture = np.zeros((100, 200, 3), np.uint8)
    picture[20:60, 100:180] = (255, 0, 0)
    for folder in ("images", "labels"):
        (tmp_path / "valid" / folder).mkdir(parents=True)
    Image.fromarray(picture).save(tmp_path / "valid/images/a.b.png")
    (tmp_path / "data.yaml").write_bytes(b"\xef\xbb\xbfnames:\r\n  0: no\r\n  1: 1\r\n")
    return tmp_path / "valid/labels/a.b.txt"


def test_yolo_boxes_and_outlines_are_cut_out(tmp_path, boxes):
    boxes.write_bytes(b"\xef\xbb\xbf0 0.7 0.4 0.4 0.4\r\n\r\n1 0 0 0.25 0 0.25 0.5\r\n")
    with opened_data(tmp_path, 32) as data:
        red, black = data.examples
    assert (red.label, black.label, red.entry.part, red.group) == ("no", "1", Part.VALIDATION, black.group)
    assert red.cutout().bgr.shape == (40, 80, 3) and (red.cutout().bgr == (0, 0, 255)).all()
    assert black.cutout().bgr.shape == (50, 50, 3)


@pytest.mark.parametrize("line", ["0 140 40 80 40", "0 0.5 0.5", "0 a b c d", "0 nan 0 0 0", "7 0.5 0.5 0.1 0.1"])
def test_a_bad_box_is_named_by_its_line(tmp_path, boxes, line):
    boxes.write_text(f"0 0.5 0.5 0.1 0.1\n{line}\n")
    with pytest.raises(InputError, match=r"a\.b\.txt, line 2"):
        labelled_in(tmp_path)


@given(st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=6), min_size=1, max_size=40), st.integers(0, 99))
def test_no_group_is_ever_divided_and_no_label_is_emptied(groups, seed):
    examples = [SimpleNamespace(group=group, label=label) for group, labels in enumerate(groups) for label in labels]
    rest, aside = set_aside(examples, 0.2, seed)
    assert len(rest) + len(aside) == len(examples)
    assert not {one.group for one in rest} & {one.group for one in aside}
    assert {one.label for one in rest} == {one.label for one in examples}
    folds = fold_numbers(examples, 5, seed)
    assert len({(one.group, fold) for one, fold in zip(examples, folds, strict=True)}) == len(groups)


def test_a_split_is_stratified():
    examples = [SimpleNamespace(group=index, label="ab"[index < 30]) for index in range(530)]
    assert Counter(one.label for one in set_aside(examples, 0.2, 3)[1]) == {"a": 100, "b": 6}


@given(st.integers(0, 10_000))
def test_varying_keeps_the_whole_item_and_spoiling_changes_it(seed):
    rng = np.random.default_rng(seed)
    cutout = bean("good", rng)
    assert np.count_nonzero(varied(cutout, rng).mask) == pytest.approx(np.count_nonzero(cutout.mask), rel=0.03)
    other = spoiled(cutout, rng)
    changed = (np.abs(other.bgr.astype(int) - cutout.bgr).max(axis=2) > 15) | (other.mask != cutout.mask)
    assert changed[cutout.mask > 0].mean() > 0.04


def test_the_store_shrinks_a_crop_but_keeps_its_size_in_mm(rng):
    small, large = bean("good", rng), bean("good", rng, zoom=5)
    with Store(64) as store:
        slots = store.put(small), store.put(large)
        assert np.array_equal(store.get(slots[0]).bgr, small.bgr)
        assert store.get(slots[1]).bgr.shape == (64, 64, 3)
        assert store.get(slots[1]).area_mm2 == pytest.approx(large.area_mm2, rel=0.03)


@pytest.mark.real_data
def test_real_layouts_are_read_as_they_lie(real_data):
    boxed = labelled_in(real_data / "oil-palm-boxes").entries
    assert len(boxed) > 700 and {entry.label for entry in boxed} == {"Black FFB", "Red FFB"}
    with opened_data(real_data / "oil-palm-ripeness", 32) as data:
        parts = split(data.examples, seed=0)
    training, test = ({one.entry.path.name.split(".rf.")[0] for one in part} for part in (parts.training, parts.test))
    assert len(data.examples) == 1166 and test and not training & test
