"""Routes for the teaching set, training, and the models on the machine."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import Body, FastAPI, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from sorter.calibration.shelf import Checked, checked
from sorter.calibration.training import trainer
from sorter.errors import InputError
from sorter.station.station import Station
from sorter.web.operating import Text
from sorter.web.transfers import download, jpeg, uploaded

PAGE_OF_CROPS = 48


def add_routes(app: FastAPI, station: Station) -> None:
    crops, shelf = station.teaching, station.shelf

    @app.get("/api/teaching")
    def overview() -> dict[str, Any]:
        return {
            "counts": crops.counts(),
            "can_train": bool(trainer()),
            "training": asdict(station.training.progress),
            "models": list(shelf.models()),
        }

    @app.get("/api/teaching/crops")
    def crop_names(label: str, start: Annotated[int, Query(ge=0)] = 0) -> list[str]:
        return crops.names(label)[start : start + PAGE_OF_CROPS]

    @app.get("/api/teaching/crop")
    def crop(label: str, name: str) -> Response:
        return jpeg(crops.thumbnail(label, name))

    @app.post("/api/teaching/crop")
    def relabel(label: Text, name: Text, to: Annotated[str | None, Body()] = None) -> None:
        crops.relabel(label, name, to)

    @app.get("/api/teaching/set")
    def whole_set() -> Response:
        return download("teaching.zip", crops.write_zip)

    @app.post("/api/teaching/train")
    def train() -> None:
        routes, counts = station.calibrating().draft.settings.get("routes", {}), crops.counts()
        if not counts:
            raise InputError("Nothing has been poured through yet.")
        station.training.start(crops.folder, [label for label in counts if routes.get(label, "reject") != "reject"])

    @app.post("/api/teaching/stop")
    def stop_training() -> None:
        station.training.stop()

    @app.get("/api/models")
    def model_facts() -> Checked:
        """Of the one that the draft names."""
        config = station.calibrating().draft.config
        facts = checked(config.model, config.model_details) if config and config.model else Checked()
        station.call(lambda: station.calibrating().expect(facts.colours))
        return facts

    @app.post("/api/models")
    async def upload_model(request: Request, name: str) -> str:
        async with uploaded(request) as path:
            return await run_in_threadpool(lambda: shelf.add(name, path.read_bytes()))
