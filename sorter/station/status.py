"""A station's state in brief, as the page, the health check and MQTT all give it."""

from contextlib import suppress
from typing import Any

from sorter.errors import InputError
from sorter.home import State
from sorter.station.station import Station

STATES = ("sorting", "paused", "waiting", "cleaning", "stopped", "calibrating", "starting")


def brief(station: Station) -> dict[str, Any]:
    shift, problem = station.shift, station.problem
    status = shift.run.supervisor.status if shift else None
    faults = [
        {
            "name": f.name,
            "lane": f.lane,
            "stops": f.kind.stops,
            "cause": f.kind.cause,
            "remedy": f.kind.remedy,
            "detail": f.detail,
        }
        for f in (status.faults if status else ())
    ]
    state = status.state if status else "stopped" if problem else "calibrating" if station.bench else "starting"
    return {
        "state": state,
        "problem": problem,
        "faults": faults,
        "lot": station.ledger and station.ledger.lot,
        "product": shift and shift.choice.name,
    }


def for_page(station: Station) -> dict[str, Any]:
    shift, state = station.shift, State()
    with suppress(InputError):
        state = station.home.state()
    mode = "sorting" if shift else "calibrating" if station.bench else None
    view = brief(station) | {
        "mode": mode if mode and not station.next_mode else "changing",
        "can_calibrate": station.can_calibrate,
        "flap_test_due": bool(station.ledger) and state.flaps_tested_for != state.lot,
        "flap_has_failed": bool(shift and shift.flap_has_failed),
    }
    if shift:
        choice, lanes_off = shift.choice, shift.run.supervisor.status.lanes_off
        view |= {
            "lanes": [
                station.activity.lane(lane.name) | {"on": lane.name not in lanes_off} for lane in choice.config.lanes
            ],
            "bins": list(dict.fromkeys(name for lane in choice.config.lanes for name in lane.servo.bins)),
            "rejected": station.activity.rejected(),
            "labels": sorted(choice.judge.labels, key=lambda label: label not in choice.config.routes)[:8],
            "accept_from": choice.judge.gate.accept_from,
            "discard_below": choice.judge.gate.discard_below,
        }
    return view
