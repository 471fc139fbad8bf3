"""What the walk shows of a workbench. It only reads, so it runs on the page's threads."""

from pathlib import Path
from statistics import median
from typing import Any

from sorter.calibration.workbench import PROPOSE_OVER_S, Workbench
from sorter.camera.frame import Frame
from sorter.camera.usb import STABLE_NAMES
from sorter.config.schema import CSI_CAMERAS
from sorter.lane import Lane
from sorter.simulator.endless import SimulatedBelts
from sorter.vision.meters import blur_px, flicker_share, grey_of, light


def offered_sources() -> list[str]:
    cameras = sorted(STABLE_NAMES.glob("by-id/*-index0")) or [Path("/dev/video0")]
    return [str(path) for path in (*cameras, *CSI_CAMERAS)]


def readings(bench: Workbench) -> dict[str, Any]:
    view, machine, flaps, proposer, pour = bench.view, bench.machine, bench.flaps, bench.proposer, bench.pour
    source = view and view.source
    return {
        "settings": {key: value for key, value in bench.draft.settings.items() if key not in ("mqtt", "records")},
        "unmeasured": {"scale": bench.draft.scale_is_guessed, "lanes": bench.draft.unmeasured_lanes},
        "source": str(bench.draft.camera.source),
        "size": source and source.size,
        "is_live": bool(view and view.is_live),
        "trouble": bench.trouble,
        "simulator": _simulator(source, bench) if isinstance(source, SimulatedBelts) else None,
        "proposing": proposer and min(proposer.watched_s / PROPOSE_OVER_S, 1),
        "proposed": bench.proposed,
        "counted": len(bench.counted),
        "lanes": [_lane(lane, bench) for lane in machine.lanes] if machine else [],
        "degrees": flaps.degrees if flaps else {},
        "belt_runs": bool(flaps and flaps.belt_runs),
        "trial": bench.trial,
        "trims": bench.trims,
        "unseen_kinds": sorted({kind for lane in machine.lanes for kind in lane.unseen_kinds} if machine else ()),
        "empty_pours": bench.draft.home.state().unseen_kinds,
        "pour": pour and {"label": pour.folder.name, "saved": pour.saved, "skipped": pour.skipped},
    }


def meters(bench: Workbench) -> dict[str, float | None]:
    view, machine = bench.view, bench.machine
    if not (view and view.latest):
        return {}
    frame: Frame = view.latest
    grey, lanes, rows = grey_of(frame), machine.lanes if machine else [], view.rows.copy()
    speed_mm_s = max((lane.watcher.motion.cruise_mm_s for lane in lanes), default=0)
    camera = bench.draft.camera
    return {
        **light(grey, [lane.config for lane in lanes])._asdict(),
        "blur_px": blur_px(grey),
        "flicker_share": flicker_share(list(rows)) if len(rows) > 1 else None,
        "smear_px": speed_mm_s * camera.exposure_ms / 1000 / camera.mm_per_pixel if speed_mm_s > 1 else None,
    }


def _lane(lane: Lane, bench: Workbench) -> dict[str, Any]:
    speed_mm_s = lane.watcher.motion.cruise_mm_s
    records = [record for record in bench.counted if record.lane == lane.config.name]
    lengths_mm = [record.length_mm for record in records[-50:] if record.is_clear]
    known = speed_mm_s > 1 and lengths_mm
    return {
        "speed_mm_s": speed_mm_s,
        "counted": len(records),
        "late": sum(record.outcome == "late" for record in records[-10:]),
        "least_gate_mm": lane.safe_gate_distance_mm(speed_mm_s),
        "capacity": lane.capacity(speed_mm_s, median(lengths_mm))._asdict() if known else None,
    }


def _simulator(belts: SimulatedBelts, bench: Workbench) -> dict[str, Any]:
    """What a technician would find with a ruler."""
    scene = belts.scene
    edges_px = [lane["roi"]["x"] + lane["roi"]["width"] for lane in bench.draft.settings["lanes"]]
    return {
        "feed": belts.feed,
        "speed": belts.speed,
        "width_mm": scene.size[0] * scene.mm_per_pixel,
        "gates_mm": [round(scene.gate_mm - edge_px * scene.mm_per_pixel) for edge_px in edges_px],
    }
