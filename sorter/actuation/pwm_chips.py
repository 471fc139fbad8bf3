"""Find the kernel's PWM channel for a servo. Chip numbers change between kernels, so go by the chip's device."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from sorter.config.schema import PWM_CHANNELS, HardwareConfig
from sorter.errors import InputError

PWM_CLASS = Path("/sys/class/pwm")
HEADER_PWM = "1f00098000.pwm"  # 1f0009c000.pwm looks just like it, and drives the fan
OVERLAY_FIX = "Run 'sudo sorter install-service' and reboot, to load the overlay."
STOP_THE_OTHER = "If that is the service, run 'sudo systemctl stop sorter'."


class ChannelAddress(NamedTuple):
    chip: Path
    number: int

    @property
    def folder(self) -> Path:
        return self.chip / f"pwm{self.number}"


def find_channel(pin: int, hardware: HardwareConfig) -> ChannelAddress:
    chips = {(chip / "device").resolve().name: chip for chip in PWM_CLASS.glob("pwmchip*")}
    if hardware.servos == "pca9685":
        address = hardware.pca9685_address
        for device, chip in chips.items():
            if device.endswith(f"-{address:04x}") and "pca9685" in (chip / "device" / "name").read_text():
                return ChannelAddress(chip, pin)
        raise InputError(f"No PCA9685 is at I2C address {address:#x}. Check its wiring and power. {OVERLAY_FIX}")
    if pio_chip := chips.get(f"pwm_pio@{pin:x}"):
        _check_routing(pin, f"PIO{pin}")
        return ChannelAddress(pio_chip, 0)
    if pin in PWM_CHANNELS and HEADER_PWM in chips:
        _check_routing(pin, f"PWM0_CHAN{PWM_CHANNELS[pin]}")
        return ChannelAddress(chips[HEADER_PWM], PWM_CHANNELS[pin])
    raise InputError(
        f"Pin {pin} has no hardware PWM on this computer. On a Raspberry Pi 5: {OVERLAY_FIX} "
        "To sort without servos, use 'sorter run --gpio mock'."
    )


def _check_routing(pin: int, function: str) -> None:
    """A channel takes every write whether or not it reaches its pin."""
    try:
        answer = subprocess.run(["pinctrl", "get", str(pin)], capture_output=True, text=True, timeout=5).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"Cannot check where pin {pin} leads: {error}. Run 'sudo apt install raspi-utils'.") from error
    routed = re.search(r"= (\S+)", answer)
    if not routed:
        raise InputError(f"'pinctrl get {pin}' gave no answer. Add this user to the group 'gpio'.")
    if routed[1] != function:
        raise InputError(
            f"Pin {pin} is routed to '{routed[1]}', not {function}, so its servo would get no pulses. "
            f"Stop any other program that uses the pin. {OVERLAY_FIX}"
        )
