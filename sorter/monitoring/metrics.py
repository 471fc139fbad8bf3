"""Prometheus metrics, read from the station when they are asked for."""

from collections.abc import Callable, Iterator

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from sorter.station.station import Station
from sorter.station.status import STATES, brief
from sorter.supervision.faults import KINDS


class Metrics(Collector):
    def __init__(self, station: Station, encoded_pictures: Callable[[], int]) -> None:
        self._station, self._encoded_pictures = station, encoded_pictures
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        station, now = self._station, brief(self._station)
        faults = {fault["name"] for fault in now["faults"]}
        yield _gauge("state", "1 for the present state", ["state"], {(name,): name == now["state"] for name in STATES})
        yield _gauge(
            "info", "The lot and the product", ["lot", "product"], {(now["lot"] or "", now["product"] or ""): 1}
        )
        active = {(name, "stop" if kind.stops else "warning"): name in faults for name, kind in KINDS.items()}
        yield _gauge("fault", "1 while a fault stands", ["fault", "kind"], active)
        yield _counter("items", "Items, by bin as commanded", ["lane", "bin", "outcome"], dict(station.activity.counts))
        yield _counter("page_pictures", "Live pictures encoded for viewers", [], {(): self._encoded_pictures()})
        if not (shift := station.shift):
            return
        machine, tally = shift.run.machine, shift.run.tally
        yield _counter("frames", "Frames sorted", [], {(): tally.frames})
        yield _counter("dropped_frames", "Frames that the loop was too late for", [], {(): machine.dropped_frames})
        yield _counter("busy_seconds", "Time spent sorting frames", [], {(): tally.busy_s})
        names = [(lane.config.name,) for lane in machine.lanes]
        moves = dict(zip(names, (servo.moves for servo in machine.timer.servos), strict=True))
        yield _counter("servo_moves", "Flap commands in this run", ["lane"], moves)
        speeds = dict(zip(names, (lane.watcher.motion.speed_mm_s / 1000 for lane in machine.lanes), strict=True))
        yield _gauge("belt_speed_meters_per_second", "As seen", ["lane"], speeds)
        if lateness_s := machine.timer.lateness_s.copy():
            late = {(): float(np.quantile(lateness_s, 0.99))}
            yield _gauge("flap_lateness_seconds", "99th percentile of the latest 10,000 commands", [], late)


def _gauge(name: str, meaning: str, labels: list[str], values: dict) -> Metric:
    return _filled(GaugeMetricFamily(f"sorter_{name}", meaning, labels=labels), values)


def _counter(name: str, meaning: str, labels: list[str], values: dict) -> Metric:
    return _filled(CounterMetricFamily(f"sorter_{name}", meaning, labels=labels), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: dict) -> Metric:
    for labels, value in values.items():
        family.add_metric([str(label) for label in labels], float(value))
    return family
