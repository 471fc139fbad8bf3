"""Routes for grading photographs, where there is no belt."""

from typing import Any

from fastapi import FastAPI, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from sorter.station.grader import Grader
from sorter.web.operating import Text
from sorter.web.transfers import download, jpeg, uploaded


def add_routes(app: FastAPI, grader: Grader) -> None:
    @app.get("/api/status")
    def status() -> dict[str, Any]:
        return grader.status()

    @app.post("/api/photos")
    async def grade(request: Request, name: str = "photograph") -> dict[str, Any]:
        async with uploaded(request) as path:
            return await run_in_threadpool(grader.grade, path, name)

    @app.get("/api/items/{number}")
    def picture(number: int) -> Response:
        return jpeg(grader.jpeg(number))

    @app.post("/api/items/{number}")
    def correct(number: int, label: Text) -> None:
        grader.correct(number, label)

    @app.get("/api/teaching/set")
    def corrected_photographs() -> Response:
        return download("teaching.zip", grader.teaching.write_zip)
