import cv2
import numpy as np
import yaml


def test_a_pour_becomes_a_yolo_set_in_which_every_visible_item_has_a_box(sorter, tmp_path):
    for label, seconds in (("bad_state", 4.5), ("good_state", 8)):
        film = tmp_path / label
        sorter("simulate", film, "--scene", "blue", "--only", label, "--seconds", seconds)
        options = ("--config", film / "sorter.yaml", "--label", label, "--out", tmp_path / "set", "--boxes")
        assert sorter("capture", *options).exit_code == 0
    assert yaml.safe_load((tmp_path / "set" / "data.yaml").read_text())["names"] == ["bad_state", "good_state"]
    assert list((tmp_path / "set" / "valid" / "images").iterdir())

    red_px = boxed_px = box_px = 0
    for labels in (tmp_path / "set").glob("*/labels/*.txt"):
        rows = np.loadtxt(labels, ndmin=2)
        if rows[0, 0] == 1:
            picture = cv2.imread(str(labels.parents[1] / "images" / f"{labels.stem}.jpg")).astype(int)
            red, boxed = picture[..., 2] > picture[..., 0] + 40, np.zeros(picture.shape[:2], bool)
            for x, y, width, height in rows[:, 1:] * (picture.shape[1::-1] * 2):
                boxed[round(y - height / 2) : round(y + height / 2), round(x - width / 2) : round(x + width / 2)] = True
            red_px, boxed_px, box_px = red_px + red.sum(), boxed_px + (red & boxed).sum(), box_px + boxed.sum()
    assert boxed_px > 0.92 * red_px and boxed_px > 0.6 * box_px


def test_someone_elses_data_set_is_left_alone(sorter, film, tmp_path):
    (tmp_path / "data.yaml").write_text(theirs := "names: {0: palm}\ntrain: ../train\n")
    result = sorter("capture", "--config", film / "sorter.yaml", "--label", "a", "--out", tmp_path, "--boxes")
    assert result.exit_code == 2 and (tmp_path / "data.yaml").read_text() == theirs
