from types import SimpleNamespace

import numpy as np
from train.drawing import bean

from sorter.inference.likeness import looks_of
from sorter_train.learning.strangers import likenesses


def kinds_covered_by_good(**pours):
    rng = np.random.default_rng(0)
    examples = [
        SimpleNamespace(label=label, looks=looks_of(bean(kind, rng)), area_mm2=None, made_up=False)
        for label, counts in pours.items()
        for kind, count in counts.items()
        for _ in range(count)
    ]
    good = likenesses(examples, list(pours))[0]
    return {kind for kind in ("good", "bad", "stone", "leaf") if good.covers(looks_of(bean(kind, rng)), None)}


def test_strays_in_a_lesson_let_no_strangers_in():
    assert kinds_covered_by_good(good={"good": 90, "bad": 9, "stone": 1}, bad={"bad": 50}) == {"good"}
    assert kinds_covered_by_good(good={"good": 90, "bad": 5, "stone": 5}) == {"good"}


def test_a_second_variety_under_one_label_is_familiar():
    assert {"good", "leaf"} <= kinds_covered_by_good(good={"good": 90, "leaf": 10}, bad={"bad": 50})
