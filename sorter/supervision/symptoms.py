"""Look a running machine over for signs of faults."""

from collections.abc import Collection, Iterator

from sorter.camera.live import Camera
from sorter.machine import Machine
from sorter.supervision.faults import Fault
from sorter.supervision.health import Health

# How long a sign must last. A lane rejects from its first bad frame, so a mere flash need not stop the belt.
PATIENCE_S = {"too_dark": 0.5, "washed_out": 0.5, "belt_stopped": 2.0, "lane_jammed": 5.0}
USUAL_PATIENCE_S = 1.0
STILL_SHARE, MOVING_SHARE = 0.05, 0.5  # of the lane's usual speed
RATE_OVER_S = 2.0
LEAST_RATE_SHARE = 0.8


class Symptoms:
    def __init__(self, machine: Machine, camera: Camera | None) -> None:
        self._machine, self._camera = machine, camera
        self._health = Health() if camera else None
        self._lasted_s: dict[Fault, float] = {}
        self._checked_s: float | None = None
        self._counts: dict[object, int] = {}
        self._rate_from: tuple[float, int] | None = None

    def signs(self, now_s: float, belt_may_run: bool, lanes_off: Collection[str]) -> list[Fault]:
        """A belt that we have stopped, and a lane that is switched off, show nothing wrong."""
        signs = self._health.signs() if self._health else []
        if self._has_risen("dropped", self._machine.dropped_frames):
            signs.append(Fault("loop_behind", detail=f"{self._machine.dropped_frames} dropped"))
        for lane, servo in zip(self._machine.lanes, self._machine.timer.servos, strict=True):
            if (self._has_risen(servo, servo.failed_writes) or servo.failure) and lane.config.name not in lanes_off:
                signs.append(Fault("servo_failed", lane.config.name, str(servo.failure or "")))
        if self._camera and (trouble := self._camera.trouble()):
            self._rate_from, self._lasted_s = None, {}
            return [*signs, Fault(trouble[0], detail=trouble[1])]
        if self._camera:
            signs += self._of_camera(self._camera, now_s)
        return [*signs, *self._of_lanes(now_s, belt_may_run, lanes_off)]

    def _of_camera(self, camera: Camera, now_s: float) -> Iterator[Fault]:
        if camera.device.unlocked:
            yield Fault("camera_unlocked", detail=", ".join(camera.device.unlocked))
        if self._has_risen("damaged", camera.damaged):
            yield Fault("frames_damaged", detail=f"{camera.damaged} so far")
        from_s, delivered = self._rate_from = self._rate_from or (now_s, camera.delivered)
        if now_s >= from_s + RATE_OVER_S:
            self._rate_from = (now_s, camera.delivered)
            if (fps := (camera.delivered - delivered) / (now_s - from_s)) < LEAST_RATE_SHARE * camera.fps:
                yield Fault("camera_slow", detail=f"{fps:.0f} of {camera.fps:.0f} fps")

    def _of_lanes(self, now_s: float, belt_may_run: bool, lanes_off: Collection[str]) -> Iterator[Fault]:
        lanes = {lane.config.name: lane for lane in self._machine.lanes if lane.config.name not in lanes_off}
        # A belt's speed is known only while it carries something that has been seen to move.
        motions = {name: lane.watcher.motion for name, lane in lanes.items() if belt_may_run}
        paces = {name: m.speed_mm_s / m.cruise_mm_s for name, m in motions.items() if m.observed and m.cruise_mm_s > 0}
        some_move = any(pace > MOVING_SHARE for pace in paces.values())
        step_s, self._checked_s = now_s - (self._checked_s or now_s), now_s
        before, self._lasted_s = self._lasted_s, {}
        for name, lane in lanes.items():
            steps_s = {}
            if trouble := lane.trouble:
                steps_s[Fault(trouble, name, ", ".join(lane.unseen_kinds) if trouble.startswith("kind") else "")] = (
                    step_s
                )
            if not lane.fault and paces.get(name, 1) < STILL_SHARE:
                steps_s |= {Fault("belt_stopped", name): step_s, Fault("lane_jammed", name): step_s * some_move}
            self._lasted_s |= {sign: before[sign] + step if sign in before else 0 for sign, step in steps_s.items()}
        return (
            sign for sign, lasted_s in self._lasted_s.items() if lasted_s >= PATIENCE_S.get(sign.name, USUAL_PATIENCE_S)
        )

    def _has_risen(self, counter: object, count: int) -> bool:
        before, self._counts[counter] = self._counts.get(counter, 0), count
        return count > before
