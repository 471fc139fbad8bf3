import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, f1_score
from train.drawing import write_crops, write_photo

from sorter.inference.model_file import packed, read_model
from sorter_train.scoring.metrics import Share, confusion, kappa, macro_f1, mcnemar


def changed_model(model, path, **changes):
    file = read_model(model)
    path.write_bytes(packed(file.content[: file.content.rindex(b"PK\x03\x04")], file.card.model_copy(update=changes)))
    return path


def figures(trainer, tmp_path, *arguments):
    result = trainer(*arguments, "--json", tmp_path / "figures.json")
    assert result.exit_code == 0, result.output
    return json.loads((tmp_path / "figures.json").read_text())


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=50))
def test_kappa_and_macro_f1_agree_with_scikit_learn(pairs):
    truth, said = np.array([*pairs, (0, 0), (1, 1)]).T
    matrix = confusion(truth, said, 4)
    assert kappa(matrix) == pytest.approx(cohen_kappa_score(truth, said), abs=1e-9)
    assert macro_f1(matrix) == pytest.approx(f1_score(truth, said, average="macro"))


def test_worked_cases():
    assert mcnemar(10, 2)["chi_squared"] == pytest.approx(49 / 12)
    assert mcnemar(10, 2)["p_value"] == pytest.approx(2 * (1 + 12 + 66) / 2**12)
    assert mcnemar(0, 0)["p_value"] == 1
    assert (str(Share(8, 10)), str(Share(0, 0))) == ("80.0% (49.0% to 94.3%)", "n/a")


def test_pictures_that_were_trained_on_are_not_scored_even_if_renamed(trainer, crops, model, tmp_path):
    folder = shutil.copytree(crops, tmp_path / "crops")
    for index, path in enumerate(sorted(folder.glob("*/*.png"))):
        path.rename(path.with_name(f"renamed{index}.png"))
    assert figures(trainer, tmp_path, "evaluate", folder, "--model", model)["pictures"] == 24
    write_crops(folder, {"good": 3, "bad": 4}, seed=1)
    assert figures(trainer, tmp_path, "evaluate", folder, "--model", model)["pictures"] == 7
    assert figures(trainer, tmp_path, "evaluate", folder, "--model", model, "--all")["pictures"] == 127


def test_compare_counts_mistakes_purity_and_disagreements(trainer, model, tmp_path):
    folder = write_crops(tmp_path / "new", {"good": 20, "bad": 10}, wrong_every=10, seed=1)
    gloomy = changed_model(model, tmp_path / "gloomy.tflite", offsets=[1000, 0])
    found = figures(trainer, tmp_path, "compare", folder, "--model", model, "--model", gloomy)
    ours = found["models"][0]
    assert ours["confusion"] == [[9, 1], [2, 18]] and ours["accuracy"]["value"] == 0.9
    at_default = next(row for row in ours["thresholds"] if row["accept_from"] == 0.99)
    assert [at_default[name]["value"] for name in ("purity", "yield", "defects_passed")] == [18 / 19, 0.9, 0.1]
    (pair,) = found["mcnemar"]
    assert (pair["only_first_right"], pair["only_second_right"]) == (18, 1) and pair["p_value"] < 0.001


def test_the_report_is_self_contained_and_labels_stay_text(trainer, model, tmp_path):
    label = "<b>$\\x$ [red]豆"
    folder = write_crops(tmp_path / "new", {"good": 10, "bad": 10}, wrong_every=10, seed=1)
    (folder / "bad").rename(folder / label)
    odd = changed_model(model, tmp_path / "odd.tflite", labels=[label, "good"])
    result = trainer("evaluate", folder, "--model", odd, "--html", tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text()
    assert label in result.stdout and "<b>" not in html and "&lt;b&gt;$\\x$ [red]豆" in html
    assert re.findall(r'src="([^;]*)', html) == ["data:image/svg+xml", "data:image/jpeg", "data:image/jpeg"]


def test_a_label_that_the_model_lacks_is_an_error(trainer, model, tmp_path):
    result = trainer("evaluate", write_crops(tmp_path, {"leaf": 2}), "--model", model)
    assert result.exit_code == 2 and "has no label 'leaf'" in result.stderr


def test_check_finds_nothing_in_a_sound_set(trainer, tmp_path):
    found = figures(trainer, tmp_path, "check", write_crops(tmp_path / "crops", {"good": 100, "bad": 100}))
    assert found["findings"] == [] and found["background_only_accuracy"] == pytest.approx(0.5, abs=0.1)


def test_check_finds_what_was_planted(trainer, tmp_path):
    rng, root = np.random.default_rng(0), tmp_path / "set"
    for label, count, paper in (("good", 120, (200, 200, 200)), ("bad", 30, (150, 190, 220))):
        for index in range(count):
            write_photo(root / "train" / label / f"{index}.jpg", label, rng, paper)
    write_photo(root / "train/good/wrong.jpg", "bad", rng)
    (root / "train/good/cut.jpg").write_bytes((root / "train/good/0.jpg").read_bytes()[:700])
    (root / "valid/good").mkdir(parents=True)
    shutil.copy(root / "train/good/1.jpg", root / "valid/good/leak.jpg")
    shutil.copy(root / "train/good/2.jpg", root / "train/bad/twice.jpg")
    found = {one["kind"]: " ".join(one["files"]) for one in figures(trainer, tmp_path, "check", root)["findings"]}
    assert {"imbalance", "background"} < set(found)
    assert "cut.jpg" in found["unreadable"] and "wrong.jpg looks like bad" in found["wrong_labels"]
    assert "leak.jpg" in found["duplicates_across_splits"] and "twice.jpg" in found["duplicates_across_labels"]
