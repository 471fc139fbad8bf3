"""Put settings into a YAML text, keeping its comments and every line that need not change."""

import io
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from sorter.files import normal_name

_ON_ONE_LINE = ("size", "roi", "bins", "pulse_us")


def rewritings(old: bytes, before: dict[str, Any], wanted: dict[str, Any]) -> Iterator[bytes]:
    """The gentlest first. It may be wrong where lanes share settings through aliases; the next keep less."""
    for sections_anew in ((), ("lanes",), tuple(wanted)):
        yaml = YAML()
        yaml.indent(sequence=4, offset=2)
        yaml.width, yaml.preserve_quotes = 4096, True
        try:
            document = yaml.load(old.decode("utf-8-sig").replace("\r\n", "\n"))
        except (YAMLError, UnicodeDecodeError):
            document = None
        document = document if isinstance(document, CommentedMap) else CommentedMap()
        for section in sections_anew:
            document[section] = _node(wanted[section], section)
        text = io.StringIO()
        yaml.dump(_merged(document, before, wanted, ""), text)
        yield text.getvalue().replace("\n", "\r\n" if b"\r\n" in old else "\n").encode()


def _merged(node: Any, before: Any, after: Any, key: object) -> Any:
    if before == after:
        return node
    if isinstance(node, CommentedMap) and isinstance(after, dict):
        keys = {normal_name(str(own)): own for own in node}
        for name in keys.keys() - map(str, after):
            del node[keys[name]]
        for name, value in after.items():
            own, was = keys.get(str(name), name), before.get(name) if isinstance(before, dict) else None
            if own not in node or was != value:
                node[own] = _merged(node.get(own), was if own in node else None, value, name)
        return node
    if isinstance(node, CommentedSeq) and isinstance(after, list):
        olds = before if isinstance(before, list) else [None] * len(node)
        if key == "lanes" and olds is before and len(after) < len(olds):  # each lane keeps its own comments
            gone = [index for index, lane in enumerate(olds) if all(lane["name"] != kept["name"] for kept in after)]
            for index in reversed(gone[: len(olds) - len(after)]):
                del node[index]
                olds = olds[:index] + olds[index + 1 :]
        del node[len(after) :]
        for index, (was, value) in enumerate(zip(olds[: len(node)], after, strict=False)):
            node[index] = _merged(node[index], was, value, "")
        node.extend(_node(value, "") for value in after[len(node) :])
        return node
    return _node(after, key)


def _node(value: Any, key: object) -> Any:
    node: Any = value
    if isinstance(value, dict):
        node = CommentedMap((name, _node(inner, name)) for name, inner in value.items())
    elif isinstance(value, list):
        node = CommentedSeq(_node(inner, "") for inner in value)
    if node is not value and key in _ON_ONE_LINE:
        node.fa.set_flow_style()
    return node
