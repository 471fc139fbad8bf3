"""Reading and writing users' files without losing any."""

import os
import shutil
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sorter.errors import InputError

MOST_LABEL_BYTES = 1024 * 1024
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def normal_name(text: str) -> str:
    """One spelling for accents, which macOS stores in folder names as two characters."""
    return unicodedata.normalize("NFC", text.strip())


def read_bytes(path: Path, what: str, most_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            # Asking for the limit itself would allocate it.
            size = os.fstat(file.fileno()).st_size
            content = file.read(min(size or most_bytes, most_bytes) + 1)
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}.") from error
    if len(content) > most_bytes:
        raise InputError(f"The {what} {path} is larger than the limit of {most_bytes // 1024:,} KiB.")
    return content


def read_text(path: Path, what: str, most_bytes: int) -> str:
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := read_bytes(path, what, most_bytes).decode("utf-8-sig")):
            return text
    raise InputError(f"The {what} {path} is not UTF-8 text. Save it again with the encoding UTF-8.")


def read_labels(path: Path, count: int | None = None) -> list[str]:
    """One on each line. A blank line may stand for a class, so it is passed over only if the rest come to `count`."""
    lines = [normal_name(line) for line in read_text(path, "list of labels", MOST_LABEL_BYTES).splitlines()]
    filled = [index for index, line in enumerate(lines) if line]
    if filled and len(filled) != count and "" in lines[filled[0] : filled[-1]]:
        raise InputError(
            f"{path}, line {lines.index('', filled[0]) + 1} is blank. "
            "Delete that line or, if it stands for a class, name the class."
        )
    return [lines[index] for index in filled]


def made_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    return folder


def write_whole(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Replace a file so that a power cut leaves the old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, partial)
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from error
    if os.name == "posix":  # the new name lasts only once its folder is on the disk too
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def held_lock(path: Path, purpose: str) -> Iterator[None]:
    """It ends with the process, however that ends."""
    from filelock import FileLock, Timeout

    try:
        lock = FileLock(path, timeout=0, mode=0o666, thread_local=False).acquire()
    except Timeout as error:
        raise InputError(f"Another sorter is already {purpose} ({path}).") from error
    with lock:
        yield


def as_text(value: str) -> str:
    """Keep a spreadsheet from running a user's name or label as a formula."""
    return f"'{value}" if value.startswith(_FORMULA_STARTS) else value


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before anything is opened, outputs that cannot be written or that would overwrite something in use."""
    taken = [path for path in inputs if path]
    for path in filter(None, outputs):
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"Cannot write {path}: permission denied.")
        if path.is_char_device():
            continue
        if any(_same_file(path, other) for other in taken):
            raise InputError(f"Cannot write {path}: this command also uses that file. Choose another name.")
        taken.append(path)


def _same_file(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()
