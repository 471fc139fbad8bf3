"""The two ways in which a command fails. A message says what is wrong, where, and what to do."""

from collections.abc import Iterable
from difflib import get_close_matches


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
    nearest = get_close_matches(wrong, choices, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."
