"""A zipped data set, unpacked for as long as it is in use."""

import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from sorter.errors import InputError
from sorter.records.photographs import SUFFIXES, is_clutter
from sorter_train.data.layouts.inventory import ANNOTATION_SUFFIXES, MOST_FILES
from sorter_train.data.layouts.naming import is_named_good

MOST_BYTES = 100 * 2**30
MOST_EXPANSION = 100  # photographs hardly compress
ALWAYS_ALLOWED_BYTES = 256 * 2**20
MOST_DEPTH = 32
_UNZIP_IT = "Unzip it yourself, and give the folder."


@contextmanager
def unpacked(data: Path) -> Iterator[Path]:
    """A folder stays as it is. Errors name the zip, and not the temporary folder."""
    if not data.is_file():
        yield data
        return
    with tempfile.TemporaryDirectory() as temporary:
        _extract(data, Path(temporary))
        root = _inside_wrapper(Path(temporary))
        try:
            yield root
        except InputError as error:
            raise InputError(str(error).replace(str(root), str(data))) from error


def _extract(path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path, metadata_encoding="utf-8") as archive:
            members = [member for member in archive.infolist() if _is_wanted(member)]
            _check_size(path, members, folder)
            for member in members:
                archive.extract(member, folder)  # which keeps every name inside the folder
    except UnicodeDecodeError as error:
        raise InputError(f"The names in {path} are not UTF-8. {_UNZIP_IT}") from error
    except RuntimeError as error:  # NotImplementedError is one
        raise InputError(f"{path} needs a password, or is compressed in a rare way. {_UNZIP_IT}") from error
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError) as error:
        if path.suffix.lower() == ".zip":
            raise InputError(f"The zip {path} is cut off or damaged. Download it again.") from error
        raise InputError(f"{path} is not a folder or a zip. Give the folder that holds the whole set.") from error
    except OSError as error:
        raise InputError(f"Cannot unzip {path}: {error.strerror or error}.") from error
    if not members:
        raise InputError(f"There are no pictures in {path}. If it holds other zips, unzip them and give the folder.")


def _is_wanted(member: zipfile.ZipInfo) -> bool:
    member.filename = member.filename.replace("\\", "/")  # as Windows PowerShell writes them
    name = PurePosixPath(member.filename)
    return name.suffix.lower() in SUFFIXES | ANNOTATION_SUFFIXES and not any(map(is_clutter, name.parts))


def _check_size(path: Path, members: list[zipfile.ZipInfo], folder: Path) -> None:
    """zipfile gives no more of a member than its header states, so the headers can be held to."""
    size = sum(member.file_size for member in members)
    most = min(MOST_BYTES, max(MOST_EXPANSION * path.stat().st_size, ALWAYS_ALLOWED_BYTES))
    if len(members) > MOST_FILES or any(member.filename.count("/") > MOST_DEPTH for member in members):
        raise InputError(f"{path} is past the limit of {MOST_FILES:,} files, {MOST_DEPTH} folders deep.")
    if size > most:
        raise InputError(f"{path} unzips to {size / 2**20:,.0f} MiB, past its limit of {most / 2**20:,.0f} MiB.")
    if size > shutil.disk_usage(folder).free:
        raise InputError(f"{path} unzips to {size / 2**20:,.0f} MiB, more than is free in {folder.parent}. {_UNZIP_IT}")


def _inside_wrapper(folder: Path) -> Path:
    """Zipping a folder puts it around the set. One with no folders inside may be a label."""
    first, *others = folder.iterdir()
    is_wrapper = not others and first.is_dir() and any(inner.is_dir() for inner in first.iterdir())
    return first if is_wrapper and not is_named_good(first.name) else folder
