"""Files to and from the browser. Large ones pass through the disk, not through memory."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import IO

from fastapi import Request
from starlette.background import BackgroundTask
from starlette.responses import Response, StreamingResponse

CHUNK_BYTES = 256 * 1024


def jpeg(content: bytes) -> Response:
    return Response(content, media_type="image/jpeg")


def download(name: str, write: Callable[[IO[bytes]], None]) -> Response:
    file = TemporaryFile()  # noqa: SIM115  the response closes it
    write(file)
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Content-Length": str(file.tell())}
    file.seek(0)
    chunks = iter(lambda: file.read(CHUNK_BYTES), b"")
    return StreamingResponse(chunks, 200, headers, "application/zip", BackgroundTask(file.close))


@asynccontextmanager
async def uploaded(request: Request) -> AsyncIterator[Path]:
    """The guard has already refused one that is too large."""
    with NamedTemporaryFile(delete=False) as file:
        path = Path(file.name)
        try:
            async for chunk in request.stream():
                file.write(chunk)
            file.close()
            yield path
        finally:
            file.close()
            path.unlink()
