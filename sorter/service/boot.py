"""What the Pi must load at boot for a config's wiring."""

import re
import subprocess

from sorter.config.schema import PWM_CHANNELS, Config
from sorter.errors import InputError
from sorter.shipped import PWM_OVERLAY

OVERLAY_NAME = "sorter-pwm"
BEGIN, END = "# sorter: from here, written by 'sorter install-service'", "# sorter: to here"


def pwm_block_pins(config: Config) -> list[int]:
    pins = (lane.servo.pin for lane in config.lanes)
    return [pin for pin in pins if pin in PWM_CHANNELS and config.hardware.servos == "pwm"]


def with_boot_lines(config_txt: str, config: Config) -> str:
    """config.txt with our block added or replaced, and every other line kept."""
    block = "\n".join([BEGIN, "[all]", *_boot_lines(config), END])
    ours = re.compile(f"{re.escape(BEGIN)}(?:(?!{re.escape(BEGIN)}).)*?{re.escape(END)}", re.DOTALL)
    replaced, count = ours.subn(lambda _: block, config_txt)
    return replaced if count else f"{config_txt}\n{block}\n"


def compiled_overlay(pins: list[int]) -> bytes:
    names = ", ".join(f'"gpio{pin}"' for pin in pins)
    source = re.sub(r'pins = ".*;', f"pins = {names};", PWM_OVERLAY.read_text(encoding="utf-8"))
    try:
        return subprocess.check_output(["dtc", "-@", "-I", "dts", "-O", "dtb"], input=source.encode())
    except FileNotFoundError as error:
        raise InputError("The overlay needs dtc. Run 'sudo apt install device-tree-compiler'.") from error


def _boot_lines(config: Config) -> list[str]:
    hardware = config.hardware
    lines = [f"dtoverlay={OVERLAY_NAME}"] if pwm_block_pins(config) else []
    pins = (lane.servo.pin for lane in config.lanes)
    lines += [f"dtoverlay=pwm-pio,gpio={pin}" for pin in pins if hardware.uses_pio(pin)]
    if hardware.servos == "pca9685":
        # The empty dtoverlay ends any overlay above, which would otherwise take the dtparam for its own.
        lines += ["dtoverlay=", "dtparam=i2c_arm=on", f"dtoverlay=i2c-pwm-pca9685a,addr={hardware.pca9685_address:#x}"]
    if hardware.relay_pin is not None:
        lines.append(f"gpio={hardware.relay_pin}=op,dl")  # off from power-on
    return lines
