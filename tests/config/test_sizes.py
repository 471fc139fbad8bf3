import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sorter.config.checks import label_problems
from sorter.config.loading import load_config
from sorter.config.schema import Product
from sorter.errors import InputError
from sorter.simulator.scenes import Scene

GRADES = ["small", "medium", "large"]
Sizes = st.floats(0, 200)


@pytest.mark.parametrize(
    ("length_mm", "width_mm", "size"),
    [(35, 16, "small"), (36, 17, "medium"), (49, 24, "medium"), (50, 25, "large"), (30, 20, "medium")],
)
def test_the_default_grades_are_the_papers(length_mm, width_mm, size):
    assert Product().size_of(length_mm, width_mm) == size


@given(Sizes, Sizes, Sizes, Sizes)
def test_every_item_has_a_grade_and_growing_never_lowers_it(length_mm, width_mm, longer_mm, wider_mm):
    before, after = (
        Product().size_of(length_mm, width_mm),
        Product().size_of(length_mm + longer_mm, width_mm + wider_mm),
    )
    assert GRADES.index(before) <= GRADES.index(after)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"a": {"up_to_length_mm": 10}}, "give it no limits"),
        ({"a": {"up_to_length_mm": 20}, "b": {"up_to_length_mm": 10}, "c": {}}, "smallest first"),
        ({"a": {"up_to_lenght_mm": 20}}, "Did you mean 'up_to_length_mm'"),
    ],
)
def test_a_table_with_a_gap_is_refused(tmp_path, sizes, message):
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(Scene().settings() | {"sizes": sizes}))
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "c.yaml")


def test_a_route_names_a_known_size():
    [(_, problem)] = label_problems(Product(routes={"good/smal": "accept", "good/large": "accept"}), ["good"])
    assert "Did you mean 'small'" in problem
