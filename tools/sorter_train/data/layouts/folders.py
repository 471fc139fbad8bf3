"""Labels from the names of folders, with or without splits above or below them."""

from collections import Counter, defaultdict
from pathlib import Path

from sorter.errors import InputError
from sorter.files import normal_name
from sorter_train.data.layouts.contrast import contrasts
from sorter_train.data.layouts.entry import Entry, Part
from sorter_train.data.layouts.inventory import shared_depth
from sorter_train.data.layouts.naming import (
    are_sized_as_splits,
    folded,
    in_one_spelling,
    is_named_good,
    is_series,
    part_named,
    parts_of_splits,
)

Places = dict[Path, tuple[str, ...]]  # the folders above each picture
Levels = dict[Path, tuple[str, str]]  # its outer folder, and its inner one or ""


def labelled_by_folder(root: Path, places: Places) -> list[Entry]:
    """Loose pictures get no entry."""
    while (wrapper := _wrapper(root, places)) is not None:
        root, places = root / wrapper, {path: folders[1:] for path, folders in places.items() if folders}
    levels = _levels(places)
    if not levels:
        return []
    if _outer_are_splits(root, levels):
        return in_one_spelling(_under_splits(root, levels))
    parts = {inner: part_named(inner) for _, inner in levels.values()}
    has_splits = Part.TRAINING in parts.values()
    return [Entry(path, outer, parts[inner] if has_splits else None) for path, (outer, inner) in levels.items()]


def _wrapper(root: Path, places: Places) -> str | None:
    """Unzipping often adds a folder above the set. Taken for a label, it would teach that defects are good."""
    outer = {folders[0] for folders in places.values() if folders}
    inner = sorted({folders[1] for folders in places.values() if folders[1:]})
    if len(outer) != 1 or not inner:
        return None
    name = outer.pop()
    if (is_named_good(name) and not any(map(is_named_good, inner))) or (is_series(inner) and not part_named(name)):
        raise InputError(
            f"{root} holds just the folder '{name}', with folders such as '{inner[0]}' inside. "
            f"If those are the labels, give {root / name}. If all are one kind, move the pictures out of them."
        )
    return name


def _levels(places: Places) -> Levels:
    """Folders that only wrap others, as in train/images/ripe, are passed over."""
    below: dict[str, list[tuple[str, ...]]] = defaultdict(list)
    for folders in filter(None, places.values()):
        below[folders[0]].append(folders[1:])
    wrappers = {outer: shared_depth(rest[:-1] for rest in rests) for outer, rests in below.items()}
    levels = {}
    for path, folders in places.items():
        if folders:
            inner = "".join(folders[1 + wrappers[folders[0]] :][:1])
            levels[path] = normal_name(folders[0]), "" if inner == folders[0] else normal_name(inner)
    return levels


def _outer_are_splits(root: Path, levels: Levels) -> bool:
    """Splits repeat the same folders inside. So do labels that are each kept by day, and those must be told apart."""
    sizes = Counter(outer for outer, _ in levels.values())
    pairs = {(outer, folded(inner)) for outer, inner in levels.values()}
    inners = Counter(inner for _, inner in pairs if inner)
    is_repeated = max(inners.values(), default=0) > 1
    if any(map(is_named_good, sizes)) and not any(map(is_named_good, inners)):
        return False
    parts = Counter(map(part_named, sizes))
    if parts[Part.TRAINING] or (is_repeated and parts[Part.TEST] == 1):
        return True
    if len(sizes) == 1 or Part.TRAINING in map(part_named, inners):
        return False
    if any(map(is_named_good, inners)) and not any(map(is_named_good, sizes)):
        return True
    nested, flat = ({outer for outer, inner in pairs if bool(inner) is wanted} for wanted in (True, False))
    if not is_repeated and not (len(inners) > 1 and len(nested - flat) == 1 and flat):
        return False

    # The names say no more, but splits look alike and labels do not.
    outer, inner = contrasts(levels)
    could_be_labels = is_repeated and len(inners) > 1
    if could_be_labels and are_sized_as_splits(sizes):
        if inner >= outer and (inner or not is_series(inners)):
            return True
        if outer > inner and is_series(inners):
            return False
    elif could_be_labels and inner and not outer:
        return True
    elif outer > inner or (outer and not could_be_labels):
        return False
    raise InputError(
        f"In {root}, the labels could be the folders {_some(sizes)} or the folders {_some(inners)} inside them. "
        "If the outer ones are splits, name them train, valid and test. If they are the labels, move the pictures "
        "up into them."
    )


def _under_splits(root: Path, levels: Levels) -> list[Entry]:
    parts = parts_of_splits(Counter(outer for outer, _ in levels.values()))
    entries = []
    for path, (outer, inner) in levels.items():
        if inner:
            entries.append(Entry(path, inner, parts[outer]))
        elif parts[outer] is None:
            raise InputError(f"{root / outer} lies beside the splits, but has no folders of labels. Move it into one.")
        elif parts[outer] is not Part.TEST and any(inner for _, inner in levels.values()):
            raise InputError(f"{path} has no label. Move it into a label's folder.")
        elif parts[outer] is not Part.TEST:  # test pictures often come without labels
            return []
    return entries


def _some(names: Counter[str]) -> str:
    return ", ".join(f"'{name}'" for name in sorted(names)[:3])
