"""Whether a video file ends before its container says that it does. OpenCV does not pass on what FFmpeg knows."""

import os
import struct
from collections import Counter
from pathlib import Path
from typing import BinaryIO

BLANK_TAIL_BYTES = 4096
MOST_CHUNKS = 1_000_000
MOST_INDEX_BYTES = 64 * 1024 * 1024
_MP4_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"styp")
_MP4_MEDIA_BOXES = (b"mdat", b"moov", b"moof")
_UNKNOWN_RIFF_SIZE = 0xFFFFFFFF  # left by a writer that could not go back, as into a pipe
_MATROSKA, _MATROSKA_SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_FLV_TAG_HEADER_BYTES = 11


def is_incomplete(path: Path) -> bool:
    """False for a container that states no length."""
    with path.open("rb") as file:
        size, start = os.fstat(file.fileno()).st_size, file.read(8)
        # A download or a copy that stopped may have set the whole length aside first.
        if not any(_bytes_at(file, max(size - BLANK_TAIL_BYTES, 0), BLANK_TAIL_BYTES)):
            return True
        if start.startswith(b"GIF8"):
            return _bytes_at(file, size - 1, 1) != b";"
        if start[4:] in _MP4_FIRST_BOXES:
            return _mp4_overruns(file, size)
        if start.startswith(b"RIFF"):
            return _riff_overruns(file, size)
        if start.startswith(_MATROSKA):
            return _matroska_overruns(file, size)
        if start.startswith(b"FLV"):  # each tag is followed by its own length
            length = int.from_bytes(_bytes_at(file, size - 4, 4))
            stated = int.from_bytes(_bytes_at(file, max(size - 3 - length, 0), 3))
            return stated + _FLV_TAG_HEADER_BYTES != length
    return False


def indexed_frames(path: Path) -> int:
    """Those in an AVI's index, else 0. Its frames have no times of their own, so losing some mistimes the rest."""
    with path.open("rb") as file:
        at = 12 if _bytes_at(file, 8, 4) == b"AVI " else 0
        for _ in range(MOST_CHUNKS if at else 0):
            header = _bytes_at(file, at, 8)
            if len(header) < 8:
                break
            length = int.from_bytes(header[4:], "little")
            if header.startswith(b"idx1"):
                index = file.read(min(length, MOST_INDEX_BYTES))
                entries = struct.iter_unpack("<2s2s8xI", index[: len(index) // 16 * 16])
                streams = Counter(stream for stream, kind, size in entries if kind in (b"dc", b"db") and size)
                return streams[min(streams, default=b"")]
            at += 8 + length + length % 2
    return 0


def _mp4_overruns(file: BinaryIO, size: int) -> bool:
    at = 0
    for _ in range(MOST_CHUNKS):
        header = _bytes_at(file, at, 16)
        length, kind = int.from_bytes(header[:4]), header[4:8]
        length = int.from_bytes(header[8:]) if length == 1 else length
        if length < 8 or at + length > size:  # some phones append notes that are not boxes
            return kind in _MP4_MEDIA_BOXES and at + length > size
        at += length
    return False


def _riff_overruns(file: BinaryIO, size: int) -> bool:
    """A long AVI is several RIFF chunks."""
    at = 0
    while at < size and (header := _bytes_at(file, at, 8)).startswith(b"RIFF"):
        if (length := int.from_bytes(header[4:], "little")) in (0, _UNKNOWN_RIFF_SIZE):
            return False
        at += 8 + length
    return at > size


def _matroska_overruns(file: BinaryIO, size: int) -> bool:
    start = _bytes_at(file, 0, 1024)
    _, found, rest = start.partition(_MATROSKA_SEGMENT)
    if not (found and rest):
        return False
    width = 9 - rest[0].bit_length()  # the leading zeros of a length say how many bytes it has
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(rest[:width]) & unknown
    return length != unknown and len(start) - len(rest) + width + length > size


def _bytes_at(file: BinaryIO, offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count)
