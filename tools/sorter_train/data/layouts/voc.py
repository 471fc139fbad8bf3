"""Pascal VOC: an XML file of boxes for each picture."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from sorter.errors import InputError
from sorter.files import read_bytes
from sorter_train.data.layouts.boxes import add_boxes
from sorter_train.data.layouts.entry import Box, Labelled
from sorter_train.data.layouts.inventory import Inventory, missing, picture_stem

MOST_BYTES = 4 * 1024 * 1024


def read_voc(file: Path, inventory: Inventory) -> Labelled | None:
    """None for other XML."""
    try:
        annotation = fromstring(read_bytes(file, "annotation", MOST_BYTES))
    except DefusedXmlException as error:
        raise InputError(f"{file} declares XML entities, which are not read.") from error
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{file} is not valid XML in UTF-8: {error}.") from error
    if annotation.tag != "annotation":
        return None
    found, stated = Labelled(), annotation.findtext("filename", "").strip()
    # Files are often renamed in pairs, which leaves the name inside stale.
    is_stale = picture_stem(stated) != file.stem and inventory.has_picture_called(file.stem)
    written = file.stem if is_stale or not stated else stated
    if picture := inventory.picture(written, file):
        size = _number(annotation, "size/width", file, "0"), _number(annotation, "size/height", file, "0")
        add_boxes(found, file, picture, [_object(one, file) for one in annotation.findall("object")], size)
    else:
        found.left_out.append(missing(file, written))
    return found


def _object(element: Element, file: Path) -> tuple[str, Box]:
    if not (name := element.findtext("name", "").strip()):
        raise InputError(f"{file}: an object has no <name>.")
    left, top, right, bottom = (_number(element, f"bndbox/{edge}", file) for edge in ("xmin", "ymin", "xmax", "ymax"))
    return name, (left, top, right, bottom)


def _number(element: Element, path: str, file: Path, default: str = "") -> float:
    text = element.findtext(path, "").strip() or default
    try:
        return float(text)
    except ValueError as error:
        raise InputError(f"{file}: <{path}> should be a number of pixels, not '{text[:40]}'.") from error
