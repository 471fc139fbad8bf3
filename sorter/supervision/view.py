"""Keep what the lanes have learnt of the camera's view, from one run to the next, until it is calibrated again."""

import threading
from contextlib import suppress

from pydantic import BaseModel, ConfigDict, ValidationError

from sorter.errors import InputError
from sorter.home import Home
from sorter.machine import Machine
from sorter.supervision.drift import baseline_name
from sorter.vision.geometry import Perspective
from sorter.vision.landmarks import Landmarks


class View(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    format: int = 1
    perspectives: dict[str, Perspective] = {}  # by lane
    landmarks: Landmarks | None = None


class ViewKeeper:
    """Making one gives the machine what was kept. So a camera that moved while the machine was off is noticed."""

    def __init__(self, home: Home, machine: Machine) -> None:
        self._home, self._machine = home, machine
        config = machine.config
        lanes = [(lane.name, lane.roi, lane.direction) for lane in config.lanes]
        self._name = baseline_name(f"view {config.camera.size} {lanes}")
        self._kept, self._writing = View(), threading.Lock()
        with suppress(OSError, ValidationError):
            self._kept = View.model_validate_json((home / self._name).read_bytes())
        machine.recall([self._kept.perspectives.get(lane.name) for lane in config.lanes], self._kept.landmarks)

    def tend(self) -> None:
        """Each part is written once, when it has been learnt, and off the loop."""
        machine, kept = self._machine, self._kept
        learnt = {lane.config.name: known for lane in machine.lanes if (known := lane.watcher.geometry.settled)}
        if learnt.keys() - kept.perspectives.keys() or (machine.pose.landmarks and not kept.landmarks):
            self._kept = View(perspectives=kept.perspectives | learnt, landmarks=machine.pose.landmarks)
            threading.Thread(target=self._write, name="view").start()

    def _write(self) -> None:
        with self._writing, suppress(InputError, OSError):  # the records' fault already says that the disk has failed
            self._home.write(self._name, self._kept.model_dump_json().encode())
