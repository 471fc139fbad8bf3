"""The Pi's own supply and temperature. Other computers have neither of these sensors, and report nothing."""

from pathlib import Path

from sorter.supervision.faults import Fault

SENSORS = Path("/sys/class/hwmon")
THROTTLING_C = 80


class Health:
    def __init__(self) -> None:
        sensors = {name.read_text().strip(): name.parent for name in SENSORS.glob("*/name")}
        self._supply, self._cpu = sensors.get("rpi_volt"), sensors.get("cpu_thermal")
        self.has_sensors = bool(self._supply or self._cpu)

    def signs(self) -> list[Fault]:
        """The supply's alarm clears itself within 2 s, so ask more often than that."""
        signs = [Fault("under_voltage")] if _reading(self._supply, "in0_lcrit_alarm") else []
        if (celsius := _reading(self._cpu, "temp1_input") / 1000) >= THROTTLING_C:
            signs.append(Fault("overheating", detail=f"{celsius:.0f} C"))
        return signs


def _reading(sensor: Path | None, name: str) -> int:
    try:
        return int((sensor / name).read_text()) if sensor else 0
    except (OSError, ValueError):  # a sensor that is not ready is no reason to stop sorting
        return 0
