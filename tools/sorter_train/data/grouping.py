"""Which pictures belong together: copies, views of one item, boxes of one photograph, or names that say so."""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path

import cv2
import numpy as np

from sorter.errors import InputError
from sorter.files import normal_name
from sorter.vision.crop import Cutout

THUMBNAIL_SIDE_PX = 16
COPY_NEIGHBOURS = 4
# An exact search in so many dimensions compares nearly every pair. A copy is so near that a rough one finds it.
SEARCH_SLACK = 2
# A picture resized or saved again differs by a level or so; two pictures differ by a good part of their detail.
COPY_MOST_LEVELS = 3.0
COPY_MOST_SHARE_OF_DETAIL = 0.08
ROBOFLOW_MARK = ".rf."


def compiled_pattern(group_by: str | None, paths: list[Path], option: str = "--group-by") -> re.Pattern[str] | None:
    if group_by is None:
        return None
    try:
        pattern = re.compile(normal_name(group_by))
    except re.error as error:
        raise InputError(f"{option} is not a regular expression: {error}.") from error
    if not any(named_group(pattern, path) for path in paths):
        raise InputError(f"{option} '{group_by}' matches no file's name, such as {paths[0].name}.")
    return pattern


def thumbnail_of(cutout: Cutout) -> np.ndarray:
    return cv2.resize(cutout.bgr, (THUMBNAIL_SIDE_PX,) * 2, interpolation=cv2.INTER_AREA)


def originals_of(fingerprints: list[bytes], thumbnails: Sequence[np.ndarray | None]) -> list[int]:
    """One number for each picture, shared by its exact and near copies."""
    from scipy.spatial import KDTree

    links = _sharing([[fingerprint] for fingerprint in fingerprints])
    repeats = {index for index, _ in links}
    known = [(index, small) for index, small in enumerate(thumbnails) if small is not None and index not in repeats]
    if len(known) > 1:
        coarse = np.array([cv2.resize(small, (3, 3), interpolation=cv2.INTER_AREA).ravel() for _, small in known])
        reach = COPY_MOST_LEVELS * np.sqrt(coarse.shape[1])
        nearest = KDTree(coarse).query(coarse, COPY_NEIGHBOURS, eps=SEARCH_SLACK, distance_upper_bound=reach)[1]
        for (index, small), others in zip(known, nearest, strict=True):
            candidates = (known[other] for other in others if other < len(known))
            links += [(index, other) for other, its in candidates if other != index and _is_copy(small, its)]
    return _components(len(fingerprints), links)


def groups_of(
    paths: list[Path], items: Sequence[str | None], originals: list[int], pattern: re.Pattern[str] | None
) -> list[int]:
    keys = []
    for path, item, original in zip(paths, items, originals, strict=True):
        source, mark, _ = path.name.partition(ROBOFLOW_MARK)
        named = pattern and named_group(pattern, path)
        found = {"file": path, "item": item, "copy": str(original), "source": mark and source, "name": named}
        keys.append([pair for pair in found.items() if pair[1]])
    return _components(len(paths), _sharing(keys))


def named_group(pattern: re.Pattern[str], path: Path) -> str | None:
    match = pattern.search(normal_name(path.name))
    return match and ("/".join(match.groups("")) if pattern.groups else match[0])


def _is_copy(one: np.ndarray, other: np.ndarray) -> bool:
    difference = cv2.norm(one, other) / np.sqrt(one.size)
    return difference <= min(COPY_MOST_LEVELS, COPY_MOST_SHARE_OF_DETAIL * cv2.meanStdDev(one)[1].mean())


def _sharing(keys: Sequence[Sequence[Hashable]]) -> list[tuple[int, int]]:
    """Links from each holder of a key to its first holder."""
    first: dict[Hashable, int] = {}
    pairs = ((index, first.setdefault(key, index)) for index, own in enumerate(keys) for key in own)
    return [(index, earlier) for index, earlier in pairs if index != earlier]


def _components(count: int, links: list[tuple[int, int]]) -> list[int]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ends = np.array(links, int).reshape(-1, 2).T
    return connected_components(coo_array((np.ones(len(links)), ends), (count, count)), directed=False)[1].tolist()
