"""Routes for watching and running the machine."""

import time
from typing import Annotated, Any, Literal

from fastapi import Body, FastAPI, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse, Response

from sorter.calibration.backup import restore_backup, write_backup
from sorter.config.loading import load_config
from sorter.errors import InputError
from sorter.monitoring.metrics import Metrics
from sorter.records.thumbnails import thumbnail_jpeg
from sorter.station.station import Mode, Station
from sorter.station.status import brief, for_page
from sorter.web.picture import LivePicture
from sorter.web.transfers import download, jpeg, uploaded

Text = Annotated[str, Body(embed=True, max_length=200)]
Switch = Annotated[bool, Body(embed=True)]


def add_routes(app: FastAPI, station: Station) -> None:
    live = LivePicture(station)
    metrics = Metrics(station, lambda: live.encoded)

    @app.get("/api/status")
    def status() -> Response:
        station.viewed_s = time.monotonic()
        return JSONResponse(for_page(station))

    @app.get("/api/picture")
    async def picture() -> Response:
        return jpeg(await live.jpeg())

    @app.get("/health")
    def health() -> Response:
        """A pause is no ill health; a stop, or being unable to sort, is."""
        now = brief(station)
        return JSONResponse(now, 503 if now["state"] in ("stopped", "starting") else 200)

    @app.get("/metrics")
    def prometheus() -> Response:
        return Response(metrics.text(), media_type="text/plain; version=0.0.4")

    @app.post("/api/mode")
    def change_mode(mode: Annotated[Mode, Body(embed=True)]) -> None:
        station.go_to(mode)

    @app.post("/api/order")
    def give_order(order: Annotated[Literal["pause", "resume", "clean"], Body(embed=True)]) -> None:
        getattr(station.sorting().run.supervisor, order)()

    @app.post("/api/lane")
    def switch_lane(name: Text, on: Switch) -> None:
        station.sorting().run.supervisor.switch_lane(name, on)

    @app.get("/api/items/{number}")
    def item_picture(number: int) -> Response:
        if not (cutout := station.activity.item(number).cutout):
            raise InputError("That item was never wholly in view.")
        return jpeg(thumbnail_jpeg(cutout))

    @app.post("/api/items/{number}")
    def teach_item(number: int, label: Text) -> None:
        station.teaching.add_item(label, number, station.activity.item(number))

    @app.get("/api/threshold")
    def preview_threshold(accept_from: Annotated[float, Query(gt=0, le=1)]) -> dict[str, Any]:
        return station.activity.preview(station.sorting().choice.judge.gate, accept_from)

    @app.post("/api/threshold")
    def apply_threshold(accept_from: Annotated[float, Body(embed=True, gt=0, le=1)]) -> None:
        station.set_threshold(accept_from)

    @app.get("/api/products")
    def products() -> list[str]:
        return list(load_config(station.home.config).config.products)

    @app.post("/api/products")
    def switch_product(name: Annotated[str | None, Body(embed=True)] = None) -> None:
        station.switch_product(name)

    @app.get("/api/backup")
    def back_up() -> Response:
        return download("sorter-backup.zip", lambda file: write_backup(station.home, file))

    @app.post("/api/restore")
    async def restore(request: Request) -> None:
        station.check_can_calibrate()
        async with uploaded(request) as path:
            await run_in_threadpool(restore_backup, station.home, path)
        station.go_to("sorting")
