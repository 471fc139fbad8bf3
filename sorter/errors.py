"""The two ways in which a command fails. A message says what is wrong, where, and what to do."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_CHOICES = 30


class SorterError(Exception):
    exit_code = 1


class InputError(SorterError):
    """A file, option or setting that cannot be used."""

    exit_code = 2


class RunError(SorterError):
    """Something broke while running."""


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """The nearest choice as a question, or else all of them."""
    choices = list(choices)
    folded = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(wrong.casefold(), folded, n=1):
        return f"Did you mean '{folded[nearest[0]]}'?"
    return f"Choose from: {', '.join(choices[:MOST_CHOICES])}{', and more' * (len(choices) > MOST_CHOICES)}."
