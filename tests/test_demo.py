import re


def test_the_demo_ends_with_a_clean_score(sorter):
    result = sorter("demo", "--seconds", 10)
    beans, accepted, good = re.search(
        r"(\d+) beans: 0 missed, 0 invented. Accepted (\d+) of (\d+) good and 0 of", result.stdout
    ).groups()
    assert int(beans) > 15 and accepted == good
    assert "never seen a real bean" in result.stdout
