"""Routes for the calibration walk. Whatever changes the workbench does so on its own thread."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Body, FastAPI
from starlette.responses import JSONResponse, Response

from sorter.calibration.backup import check_product
from sorter.calibration.draft import Draft
from sorter.calibration.readings import meters, offered_sources, readings
from sorter.calibration.shelf import checked
from sorter.calibration.workbench import Workbench
from sorter.config.loading import ConfigFile
from sorter.config.schema import Roi
from sorter.errors import InputError
from sorter.simulator.endless import FEEDS, SPEEDS_MM_S, SimulatedBelts
from sorter.station.station import Station
from sorter.web.operating import Switch, Text

LaneNumber = Annotated[int, Body(embed=True, ge=0)]


def add_routes(app: FastAPI, station: Station) -> None:
    def order(act: Callable[[Workbench], Any]) -> Any:
        return station.call(lambda: act(station.calibrating()))

    def edit(change: Callable[[Draft], None]) -> None:
        def edit_and_refresh(bench: Workbench) -> None:
            change(bench.draft)
            bench.refresh()

        order(edit_and_refresh)

    @app.get("/api/bench")
    def bench_readings() -> Response:
        return JSONResponse(readings(station.calibrating()))

    @app.get("/api/bench/meters")
    def bench_meters() -> dict[str, float | None]:
        return meters(station.calibrating())

    @app.get("/api/bench/sources")
    def sources() -> list[str]:
        return offered_sources()

    @app.post("/api/bench/source")
    def choose_source(source: Text) -> None:
        if source not in offered_sources():
            raise InputError(f"There is no camera {source!r}.")
        edit(lambda draft: draft.use_source(Path(source)))

    @app.post("/api/bench/settings")
    def change_settings(changes: dict[str, Any]) -> None:
        edit(lambda draft: draft.edit(changes))

    @app.post("/api/bench/propose")
    def propose() -> None:
        order(Workbench.propose)

    @app.post("/api/bench/lanes")
    def add_lane() -> None:
        edit(Draft.add_lane)

    @app.post("/api/bench/region")
    def move_region(lane: LaneNumber, roi: Roi) -> None:
        edit(lambda draft: draft.move_lane(lane, roi.model_dump()))

    @app.post("/api/bench/gate")
    def measure_gate(lane: LaneNumber, distance_mm: Annotated[float, Body()]) -> None:
        edit(lambda draft: draft.measure_gate(lane, distance_mm))

    @app.post("/api/bench/count")
    def count(passed: Annotated[int | None, Body(embed=True, ge=1, le=1000)] = None) -> dict[str, Any] | None:
        """With no number it starts a count, and with one it ends it."""
        return order(lambda bench: bench.judge_count(passed) if passed else bench.count_afresh())

    @app.post("/api/bench/jog")
    def jog(lane: LaneNumber, degrees: Annotated[float, Body(ge=-90, le=90)]) -> None:
        order(lambda bench: bench.hardware().jog(lane, degrees))

    @app.post("/api/bench/swing")
    def swing(lane: LaneNumber) -> None:
        order(lambda bench: bench.hardware().swing(lane))

    @app.post("/api/bench/park")
    def park() -> None:
        order(Workbench.make_safe)

    @app.post("/api/bench/belt")
    def run_belt(on: Switch) -> None:
        order(lambda bench: bench.run_belt(on))

    @app.post("/api/bench/trial")
    def trial(lane: LaneNumber, on: Switch, later_s: Annotated[float, Body(ge=-1, le=1)] = 0) -> None:
        order(lambda bench: bench.set_trial((lane, later_s) if on else None))

    @app.post("/api/bench/trims")
    def trims(lane: LaneNumber, action: Annotated[Literal["keep", "apply"], Body()]) -> None:
        order(lambda bench: bench.keep_trim() if action == "keep" else bench.apply_trims(lane))

    @app.post("/api/bench/pour")
    def pour(label: Annotated[str | None, Body(embed=True)] = None) -> None:
        order(lambda bench: bench.set_pour(label))

    @app.post("/api/bench/nothing-poured")
    def forget_pour(label: Text) -> None:
        station.home.note_pour(label, was_seen=True)

    @app.post("/api/bench/simulator")
    def simulate(feed: Text, speed: Text) -> None:
        def restage(bench: Workbench) -> None:
            belts = bench.view and bench.view.source
            if not isinstance(belts, SimulatedBelts) or feed not in FEEDS or speed not in SPEEDS_MM_S:
                raise InputError("The simulator has no such feed or speed, or is not the source.")
            belts.feed, belts.speed = feed, speed
            bench.start_again_soon()

        order(restage)

    @app.post("/api/bench/model")
    def use_model(name: Text) -> None:
        path = station.shelf.path(name)
        labels = checked(path).labels
        edit(lambda draft: draft.use_model(path, labels))

    @app.post("/api/bench/save")
    def save(sort: Switch) -> None:
        draft = station.calibrating().draft
        config = draft.config
        if config and config.model and (draft.scale_is_guessed or draft.unmeasured_lanes):
            raise InputError(
                "Measure the scale and each distance to a flap first: a guess would let bad items through."
            )
        if config and (config.model or sort):
            check_product(ConfigFile(station.home.config, config, {}), None)
        order(lambda bench: bench.draft.save())
        if sort:
            station.go_to("sorting")
