"""Photographs as phones and cameras save them."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from pi_heif import register_heif_opener
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from sorter.errors import InputError
from sorter.vision.crop import BACKDROP

SUFFIXES = {
    ".avif",
    ".bmp",
    ".gif",
    ".heic",
    ".heif",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
}
MOST_PIXELS = 120_000_000
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
_TOO_LARGE = f"it is larger than the limit of {MOST_PIXELS // 1_000_000} megapixels"

register_heif_opener()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MOST_PIXELS is the limit
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")  # remarks on odd EXIF data


def is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name in _SYSTEM_FOLDERS


def pictures_under(folder: Path) -> Iterator[Path]:
    return (path for path in files_under(folder) if path.suffix.lower() in SUFFIXES)


def files_under(folder: Path) -> Iterator[Path]:
    """In name order, at any depth, without what operating systems leave behind."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read the folder {error.filename}: {error.strerror}.") from error

    visited = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # links can form a loop
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_clutter(name))
        yield from (Path(parent, name) for name in sorted(files) if not is_clutter(name))


@contextmanager
def opened_picture(path: Path) -> Iterator[Image.Image]:
    """Whatever goes wrong in decoding it becomes one InputError."""
    try:
        with Image.open(path) as picture:
            if picture.width * picture.height > MOST_PIXELS:
                raise ValueError(_TOO_LARGE)
            yield picture
    except Image.DecompressionBombError as error:
        raise InputError(f"Cannot read the picture {path}: {_TOO_LARGE}.") from error
    except UnidentifiedImageError as error:
        raise InputError(f"Cannot read the picture {path}: it is empty, damaged or not a picture.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or str(error).strip().rstrip(".")
        raise InputError(f"Cannot read the picture {path}: {reason}.") from error


def photograph_bgr(picture: Image.Image, most_side_px: int) -> np.ndarray:
    """Upright, in sRGB, no larger than asked, and with the backdrop behind anything transparent."""
    profile = picture.info.get("icc_profile") if picture.mode in ("RGB", "RGBA") else None
    zoom = min(most_side_px / max(picture.size), 1)
    picture.draft(None, (max(round(picture.width * zoom), 1), max(round(picture.height * zoom), 1)))
    if picture.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
        picture = picture.convert("I").point(lambda level: level / 257).convert("L")
    mode = "RGBA" if picture.has_transparency_data else "RGB"
    picture = picture if picture.mode == mode else picture.convert(mode)
    picture.thumbnail((most_side_px, most_side_px), Image.Resampling.BOX, reducing_gap=None)
    picture = ImageOps.exif_transpose(picture)
    if profile:  # phones save Display P3, whose numbers mean stronger colours
        with suppress(ImageCms.PyCMSError):  # viewers ignore a broken profile too
            ImageCms.profileToProfile(picture, io.BytesIO(profile), ImageCms.createProfile("sRGB"), inPlace=True)
    if mode == "RGBA":
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, (BACKDROP,) * 3), picture)
    return cv2.cvtColor(np.asarray(picture.convert("RGB")), cv2.COLOR_RGB2BGR)
