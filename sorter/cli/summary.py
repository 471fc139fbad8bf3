"""The table that closes a run."""

from collections import defaultdict

import numpy as np
from rich import box
from rich.table import Table

from sorter.camera.live import Camera
from sorter.cli.terminal import results
from sorter.config.schema import REJECT
from sorter.lane import Lane
from sorter.machine import Machine
from sorter.records.tally import Tally
from sorter.sorting.gate import Outcome
from sorter.supervision.faults import KINDS

_BY_LABEL = "by label"


def print_summary(tally: Tally, machine: Machine, camera: Camera | None = None) -> None:
    console = results()
    names = [lane.config.name for lane in machine.lanes]
    bins = sorted({name for lane in machine.lanes for name in lane.config.servo.bins}, key=lambda b: (b == REJECT, b))
    reasons = [outcome for outcome in Outcome if tally.items(bin_name=REJECT, outcome=outcome)]

    table = Table("lane", box=box.SIMPLE_HEAD)
    for heading in ("items", "an hour", *bins):
        table.add_column(heading, justify="right")
    table.add_column("why rejected")
    for lane in [*names, None] if len(names) > 1 else [*names]:
        why = [
            f"{count} {_BY_LABEL if reason is Outcome.SORTED else reason}"
            for reason in reasons
            if (count := tally.items(lane, REJECT, reason))
        ]
        counts = (tally.items(lane), tally.per_hour(lane), *(tally.items(lane, name) for name in bins))
        table.add_row(lane or "all", *(f"{count:,.0f}" for count in counts), ", ".join(why))
    console.print(table)

    times_ms = (1000 * tally.busy_s / max(tally.frames, 1), *(1000 * tally.frame_time_s(q) for q in (0.5, 0.99, 1)))
    dropped = f", {machine.dropped_frames} dropped" if machine.dropped_frames else ""
    console.print(f"{tally.frames:,} frames in {tally.elapsed_s:.1f} s of belt time{dropped}.")
    if camera and (camera.damaged or camera.repeated):
        console.print(f"The camera also sent {camera.damaged} damaged and {camera.repeated} repeated frames.")
    console.print("Frame time, ms: mean {:.2f}, median {:.2f}, 99% {:.2f}, worst {:.2f}.".format(*times_ms))
    if machine.timer.lateness_s:
        late_ms = 1000 * np.quantile(machine.timer.lateness_s, [0.5, 0.99, 1])
        console.print("Flap commands late by, ms: median {:.2f}, 99% {:.2f}, worst {:.2f}.".format(*late_ms))
    for fault, details in _troubles(machine).items():
        kind = KINDS[fault]
        console.print(f"Fault {fault} ({', '.join(details)}): {kind.cause}. {kind.remedy}", soft_wrap=True)
    for machine_lane in machine.lanes:
        if late := tally.items(machine_lane.config.name, outcome=Outcome.LATE):
            console.print(_late_advice(machine_lane, late), soft_wrap=True)


def _troubles(machine: Machine) -> dict[str, list[str]]:
    details = defaultdict(list)
    for (name, fault), lasted_s in machine.troubles.items():
        details[fault].append(f"{name} for {max(lasted_s, 0.1):.1f} s")
    for lane in machine.lanes:
        if lane.trouble in ("kind_unseen", "kind_faint"):
            details[lane.trouble] += [
                kind for label in lane.unseen_kinds if (kind := f"kind {label}") not in details[lane.trouble]
            ]
    return details


def _late_advice(lane: Lane, late: int) -> str:
    config, speed_mm_s = lane.config, lane.watcher.motion.cruise_mm_s
    if lane.jury and lane.jury.court.workers and lane.safe_gate_distance_mm(speed_mm_s) <= config.gate_distance_mm:
        return f"Lane '{config.name}': {late} late: the model answered too slowly. Use a smaller one, or slow the belt."
    return (
        f"Lane '{config.name}': {late} late: the flap could not turn in time. At {speed_mm_s:.0f} mm/s, "
        f"a gate_distance_mm of {lane.safe_gate_distance_mm(speed_mm_s):.0f} always leaves time for it; "
        f"it is {config.gate_distance_mm:.0f}. Move the region upstream or the flap downstream, or slow the belt."
    )
