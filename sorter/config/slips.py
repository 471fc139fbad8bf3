"""Slips of typing and pasting that YAML misreads, or reports without their cause."""

import re

import yaml

Slip = tuple[int, str]  # a line's number, and what is wrong there

_ODD_SPACE = "[\xa0\u1680\u2000-\u200b\u202f\u205f\u2060\u3000]"
_QUOTED_OR_COMMENT = re.compile(r"""(?<![^ \[{,])("[^"]*"|'[^']*')|(?<![^ ])#.*""")
# Where YAML needs a plain space. Inside a name, another kind is the user's text.
_MISPLACED_SPACE = re.compile(rf"^[ -]*{_ODD_SPACE}|[:,{{\[]{_ODD_SPACE}|{_ODD_SPACE}[#{{\[]|[}}\]] *{_ODD_SPACE}")


def odd_space(text: str) -> Slip | None:
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), 1):
        if re.search(_ODD_SPACE, line) and _MISPLACED_SPACE.search(_QUOTED_OR_COMMENT.sub("''", line)):
            return number, "this line has a no-break space, as text copied from a web page may. Type its spaces again."
    return None


def tab(text: str, failed_line: int) -> Slip | None:
    line = "".join(text.splitlines()[failed_line - 1 : failed_line])
    if "\t" in _QUOTED_OR_COMMENT.sub("", line):
        return failed_line, "this is not valid YAML: the line has a tab. Use spaces, not tabs."
    return None


def bare_entry(text: str, mapping: yaml.MappingNode) -> Slip | None:
    """In braces, YAML takes whatever follows a comma for a key, even with no colon: `{accept: 7,5}` has a key 5."""
    before = ""
    for key, value in mapping.value if mapping.flow_style else ():
        if value.value == "" and ":" not in text[key.end_mark.index : value.end_mark.index]:
            line, typed = key.start_mark.line + 1, str(key.value)
            if before[-1:].isdigit() and typed[:1].isdigit():
                return line, f"the comma in '{before},{typed}' ends the value. Write decimals with a point."
            return (
                line,
                f"'{typed}' has no value. Put a space after a colon, and text with a comma in quotes.",
            )
        before = str(value.value) if isinstance(value, yaml.ScalarNode) else ""
    return None
