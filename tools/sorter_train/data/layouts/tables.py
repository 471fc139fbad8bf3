"""A table of pictures and their labels, as a spreadsheet or a data site saves it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from sorter.errors import InputError
from sorter.files import normal_name, read_text
from sorter_train.data.layouts.boxes import add_boxes
from sorter_train.data.layouts.entry import Box, Entry, Labelled, Part
from sorter_train.data.layouts.inventory import PICTURE_SUFFIX, Inventory, missing, picture_stem
from sorter_train.data.layouts.naming import folded, in_one_spelling, is_named_good, part_named

MOST_BYTES = 128 * 1024 * 1024
MOST_COLUMNS = 1000
SAMPLED_ROWS = 200
DELIMITERS = ",;\t| "
_LABEL_TITLES = ("label", "labels", "class", "classname", "labelname", "category", "classes", "target", "grade")
_FILE_TITLE = re.compile("file|image|path|photo|picture")
_CORNER_TITLES = ("xmin", "ymin", "xmax", "ymax")
_OTHER_BOX_TITLE = re.compile(r"(bbox|box|region|points).*|[xy](\d|min|max|center|centre)?|left|top|c[xy]")
_GRADES_TITLES = {"file", "label", "confidence", "outcome"}  # what `sorter classify` writes: guesses, not labels
_YES, _NO = re.compile(r"1([.,]0+)?|true|x", re.IGNORECASE), re.compile(r"(0([.,]0+)?|false)?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: list[str]

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    file: Path
    header: Row  # with no cells if there is none
    rows: list[Row]
    picture_column: int

    @property
    def titles(self) -> list[str]:
        return [re.sub(r"[\W_]", "", cell.casefold()) for cell in self.header.cells]

    def where(self, row: Row) -> str:
        return f"{self.file}, line {row.line}"

    def values(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]


def read_table(file: Path, inventory: Inventory) -> Labelled | None:
    """None if it names no pictures."""
    if not (table := _table(file, inventory)):
        return None
    if _GRADES_TITLES.issubset(table.titles) or "submission" in file.stem.lower():
        return Labelled()
    pictures = [inventory.picture(row[table.picture_column], file) for row in table.rows]
    width = max(len(row.cells) for row in table.rows)
    columns = [column for column in range(width) if column != table.picture_column and any(table.values(column))]
    split_column = next((column for column in columns if _names_parts(table.values(column))), None)
    labels = _labels(table, [column for column in columns if column != split_column], pictures)
    if labels is None:
        return Labelled(unlabelled=[picture for picture in pictures if picture])
    found, corners = Labelled(), _corner_columns(table)
    for row, picture, label in zip(table.rows, pictures, labels, strict=True):
        part = None if split_column is None else part_named(row[split_column])
        if not picture:
            found.left_out.append(missing(table.where(row), row[table.picture_column]))
        elif label and corners:
            add_boxes(found, table.where(row), picture, [(label, _corners(table, row, corners))], part=part)
        elif label:
            found.entries.append(Entry(picture, label, part))
    found.entries = in_one_spelling(found.entries)
    return found


def _table(file: Path, inventory: Inventory) -> Table | None:
    # A spreadsheet that expected semicolons leaves its own after the last cell of a row of commas.
    text = re.sub(r"(?<!;);++(?=[\r\n]|\Z)", "", read_text(file, "table", MOST_BYTES))
    delimiter, column = _picture_column(text, inventory)
    if column is None:
        return None
    rows = list(_rows(text, delimiter, file))
    # Titles and notes may stand above the header, and totals below the rows.
    is_named = [picture_stem(row[column]) != row[column] or inventory.has_picture_called(row[column]) for row in rows]
    has_suffixes = any(picture_stem(row[column]) != row[column] for row in rows)
    if not has_suffixes and sum(is_named) < len(rows) / 2 - 1:  # a few numbers can match by chance
        return None
    named = [row for row, is_one in zip(rows, is_named, strict=True) if is_one]
    usual_width = Counter(len(row.cells) for row in named).most_common(1)[0][0]
    above = [row for row in rows[: is_named.index(True)] if len(row.cells) >= min(usual_width, 2)]
    titled = (row for row in reversed(above) if {folded(cell) for cell in row.cells} & {*_LABEL_TITLES})
    header = next(titled, above[-1] if above else Row(0, []))
    least_width = min((len(row.cells) for row in named if row.cells[1:]), default=1)
    most_width = max(len(header.cells), usual_width) if header.cells else 2 if delimiter == " " else least_width
    for row, is_one in zip(rows, is_named, strict=True):
        if is_one and len(row.cells) > most_width:
            raise InputError(f"{file}, line {row.line} has more cells than expected. Put any '{delimiter}' in quotes.")
        if not is_one and PICTURE_SUFFIX.search(" ".join(row.cells)):
            raise InputError(
                f"{file}, line {row.line} is not laid out like the other rows, with '{delimiter}' between cells."
            )
    return Table(file, header, named, column)


def _rows(text: str, delimiter: str, file: Path | None = None) -> Iterator[Row]:
    """Those that hold something, without their empty last cells."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for raw in reader:
            cells = [normal_name(cell) for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if len(cells) > MOST_COLUMNS:
                raise csv.Error(f"it has more than the limit of {MOST_COLUMNS:,} columns")
            if any(re.search("[\r\n]", cell) and delimiter in cell and PICTURE_SUFFIX.search(cell) for cell in cells):
                raise csv.Error("a quotation mark is not closed, so the next rows run into this one")
            if cells:
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{file}, line {line}: {error}.") from error


def _picture_column(text: str, inventory: Inventory) -> tuple[str, int | None]:
    """The delimiter and the column that name the most pictures."""
    best: tuple[tuple[int, ...], str, int | None] = ((0,), ",", None)
    for delimiter in DELIMITERS:
        rows: list[Row] = []
        with suppress(InputError):  # reported when the whole table is read
            rows.extend(islice(_rows(text, delimiter), SAMPLED_ROWS))
        for column in range(max((len(row.cells) for row in rows), default=0)):
            names = {row[column] for row in rows if inventory.has_picture_called(row[column])}
            # Row numbers can pass for the names of numbered pictures, so a suffix or a title counts for more.
            suffixes = sum(picture_stem(name) != name for name in names)
            is_titled = any(_FILE_TITLE.search(row[column].casefold()) for row in rows[:10] if row[column] not in names)
            divided = sum(len(row.cells) > 1 for row in rows if row[column] in names)
            if (
                names
                and (score := (1, suffixes, is_titled and 2 * len(names) > len(rows), len(names), divided)) > best[0]
            ):
                best = score, delimiter, column
    return best[1:]


def _names_parts(values: list[str]) -> bool:
    parts = {part_named(value) for value in set(values)}
    return None not in parts and (Part.TRAINING in parts or len(parts) == 1)


def _labels(table: Table, columns: list[int], pictures: list[Path | None]) -> list[str] | None:
    """One for each row; None if the table is only a list of pictures."""
    titles = dict(enumerate(table.titles))
    titled = [column for title in _LABEL_TITLES for column in columns if titles.get(column) == title]
    if not titled:
        columns = [column for column in columns if not _counts_rows(table.values(column))]
        if not columns:
            return None
        ticks = [column for column in columns if table.header[column] and _are_ticks(table.values(column))]
        if len(ticks) > 1 and not any(_could_be_labels(table.values(one)) for one in columns if one not in ticks):
            return _ticked(table, ticks)
        if any(is_named_good(picture.parent.name) for picture in pictures if picture):
            return None  # the folders are the labels, and this is something else about the pictures
    column = _titled_column(table, titled) if titled else _untitled_column(table, columns, pictures)
    for row in table.rows:
        if not row[column] and not any(part_named(cell) is Part.TEST for cell in row.cells):
            raise InputError(
                f"{table.where(row)}: {row[table.picture_column]} has no label. Give one, or delete the row."
            )
    return table.values(column)


def _titled_column(table: Table, titled: list[int]) -> int:
    """Several may say the same, as a class's name and its number do."""
    kinds = [len(set(table.values(column))) for column in titled]
    if len({tuple(row[column] for column in titled) for row in table.rows}) > min(kinds):
        raise _which_column(table, titled)
    return min(titled, key=lambda column: all(value.isdigit() for value in table.values(column)))


def _untitled_column(table: Table, columns: list[int], pictures: list[Path | None]) -> int:
    possible = [column for column in columns if _could_be_labels(table.values(column))]
    possible = [column for column in possible if len(set(table.values(column))) > 1] or possible
    if len(possible) != 1 or (len(columns) > len(_CORNER_TITLES) and not table.header.cells):
        raise _which_column(table, possible or columns)
    pairs = {(path.parent.name, label) for path, label in zip(pictures, table.values(possible[0]), strict=True) if path}
    folders = {folder for folder, _ in pairs if not part_named(folder)}
    if table.header.cells and 1 < len(folders) < len(pairs):  # the folders could be the labels, and they disagree
        raise _which_column(table, possible)
    return possible[0]


def _which_column(table: Table, columns: list[int]) -> InputError:
    names = ", ".join(f"'{table.header[column] or table.rows[0][column]}'" for column in columns[:10])
    return InputError(
        f"{table.file} does not show which column holds the labels: it has {names}. Give that column alone the "
        "title `label`, or move the file out of the set if it has none."
    )


def _counts_rows(values: list[str]) -> bool:
    return len(values) > 2 and all(map(str.isdigit, values)) and len(set(values)) == len(values)


def _could_be_labels(values: list[str]) -> bool:
    return 2 * sum(map(bool, values)) > len(values) and len(set(values)) <= max(len(values) / 2, 2)


def _are_ticks(values: list[str]) -> bool:
    return all(_YES.fullmatch(value) or _NO.fullmatch(value) for value in set(values))


def _ticked(table: Table, columns: list[int]) -> list[str]:
    """A column for each label, as Roboflow exports."""
    labels = []
    for row in table.rows:
        ticked = [table.header[column] for column in columns if _YES.fullmatch(row[column])]
        if len(ticked) != 1:
            has = " and ".join(f"'{label}'" for label in ticked) or "no label"
            raise InputError(f"{table.where(row)}: {row[table.picture_column]} has {has}. A picture needs just one.")
        labels.append("" if ticked == ["Unlabeled"] else ticked[0])
    return labels


def _corner_columns(table: Table) -> list[int]:
    titles = table.titles
    if {*_CORNER_TITLES} <= {*titles}:
        return [titles.index(title) for title in _CORNER_TITLES]
    if any(map(_OTHER_BOX_TITLE.fullmatch, titles)):
        raise InputError(f"{table.file} holds boxes, which are read only from the columns {', '.join(_CORNER_TITLES)}.")
    return []


def _corners(table: Table, row: Row, columns: list[int]) -> Box:
    try:
        left, top, right, bottom = (float(row[column]) for column in columns)
    except ValueError as error:
        raise InputError(f"{table.where(row)}: a box's corners should be numbers of pixels, such as 12.5.") from error
    return left, top, right, bottom
