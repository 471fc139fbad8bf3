"""The page's files, and its routes put together."""

from pathlib import Path

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.responses import JSONResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from sorter.errors import SorterError
from sorter.station.grader import Grader
from sorter.station.station import Station
from sorter.web import calibrating, grading, operating, recording, teaching
from sorter.web.guard import Guard

STATIC = Path(__file__).parent / "static"

log = structlog.get_logger()


def make_app(subject: Station | Grader, token: str | None) -> ASGIApp:
    app = FastAPI(openapi_url=None)
    if isinstance(subject, Grader):
        grading.add_routes(app, subject)
    else:
        for part in (operating, recording, calibrating, teaching):
            part.add_routes(app, subject)
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    for kind in (SorterError, OSError, IndexError, RequestValidationError, Exception):
        app.add_exception_handler(kind, _explain)
    return Guard(app, token)


def _explain(request: Request, error: Exception) -> Response:
    status, message = 400, str(error)
    if isinstance(error, RequestValidationError):
        cause = error.errors()[0]
        message = f"{cause['loc'][-1]}: {cause['msg']}."
    elif isinstance(error, OSError):
        status, message = 507, f"{error.filename or 'A file'}: {error.strerror or error}."
    elif isinstance(error, IndexError):
        message = "There is no such lane."
    elif not isinstance(error, SorterError):
        log.error("the page failed", path=request.url.path, exc_info=error)
        status, message = 500, "Something went wrong. The log has the cause."
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status)
