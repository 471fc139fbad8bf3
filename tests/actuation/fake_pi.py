"""A Pi 5's PWM files, pinctrl and lgpio in a temporary folder, keeping the kernel's rules."""

import errno
import os
import sys
from collections import defaultdict
from types import SimpleNamespace

from sorter.actuation import kernel_pwm, lines, pwm_chips
from sorter.config.schema import PWM_CHANNELS
from sorter.supervision import health

HEADER, FAN = "1f00098000.pwm", "1f0009c000.pwm"
FRESH = {"period": 0, "duty_cycle": 0, "enable": 0, "polarity": "normal"}
FRESH_PCA9685 = {"period": 5_079_040, "enable": 1}


class LgpioError(Exception):
    pass


class FakePi:
    def __init__(self, folder, monkeypatch, chips=(HEADER, FAN), gpio_chip=0):
        self._folder = folder = folder / "pi"
        self.pulses = defaultdict(list)  # by device and channel: each width in microseconds, 0 for none
        self.written = set()  # devices
        self.broken = set()  # devices and channels
        self.udev_delay = 2  # how many times a new file is found unwritable
        self._waiting = {}
        self._periods = {}  # a PCA9685 has one for all channels, which cannot change under another that is enabled
        for name in ("pwm", "hwmon", "dev", "bin", "routes"):
            (folder / name).mkdir(parents=True)
        for number, device in enumerate(chips):
            (folder / "devices" / device).mkdir(parents=True)
            (folder / "devices" / device / "name").write_text("pca9685-pwm\n")
            (folder / f"pwm/pwmchip{number}").mkdir()
            (folder / f"pwm/pwmchip{number}/device").symlink_to(folder / "devices" / device)
        for pin, channel in PWM_CHANNELS.items():
            self.route(pin, f"PWM0_CHAN{channel}")
        (folder / "bin/pinctrl").write_text(f'#!/bin/sh\ncat "{folder}/routes/$2"\n')
        (folder / "bin/pinctrl").chmod(0o755)
        self.sense("rpi_volt", "in0_lcrit_alarm", 0)
        self.sense("cpu_thermal", "temp1_input", 55_000)
        monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setattr(pwm_chips, "PWM_CLASS", folder / "pwm")
        monkeypatch.setattr(kernel_pwm, "write_value", self._write)
        monkeypatch.setattr(kernel_pwm, "is_writable", self._is_writable)
        monkeypatch.setattr(health, "SENSORS", folder / "hwmon")

        self.levels, self.line_writes, self.software_pulses = {}, [], defaultdict(list)
        self.open_handles, self.stretched_pins = set(), set()
        self._owners, self._handles, self._gpio_chip = {}, [], gpio_chip
        for number in {gpio_chip, 0, 10, 11}:
            (folder / f"dev/gpiochip{number}").touch()
        monkeypatch.setattr(lines, "DEVICES", folder / "dev")
        monkeypatch.setitem(sys.modules, "lgpio", self._lgpio())

    def route(self, pin, function):
        (self._folder / f"routes/{pin}").write_text(f"{pin}: a0    pd | lo // GPIO{pin} = {function}\n")

    def sense(self, sensor, name, value):
        (self._folder / "hwmon" / sensor).mkdir(exist_ok=True)
        (self._folder / "hwmon" / sensor / "name").write_text(f"{sensor}\n")
        (self._folder / "hwmon" / sensor / name).write_text(f"{value}\n")

    def leave(self, channel, chip=0, **state):
        """A channel as a dead process left it."""
        folder = self._folder / f"pwm/pwmchip{chip}/pwm{channel}"
        folder.mkdir(exist_ok=True)
        for name, value in (FRESH | state).items():
            (folder / name).write_text(f"{value}\n")

    def widths_us(self, pin):
        return self.pulses[HEADER, PWM_CHANNELS[pin]]

    def _is_writable(self, path):
        waits = self._waiting.get(path, 0)
        self._waiting[path] = waits - 1
        return waits <= 0

    def _write(self, path, value):
        chip = path.parent if path.name == "export" else path.parent.parent
        device = (chip / "device").resolve().name
        self.written.add(device)
        is_pca9685 = "-" in device
        if path.name == "export":
            if (chip / f"pwm{value}").exists():
                raise OSError(errno.EBUSY, "Device or resource busy")
            self.leave(value, int(chip.name.removeprefix("pwmchip")), **(FRESH_PCA9685 if is_pca9685 else {}))
            self._waiting |= {chip / f"pwm{value}" / name: self.udev_delay for name in FRESH}
            return
        channel = (device, int(path.parent.name.removeprefix("pwm")))
        if self._waiting.get(path, 0) > 0:
            raise OSError(errno.EACCES, "Permission denied")
        if channel in self.broken:
            raise OSError(errno.EIO, "Input/output error")
        state = {name: (path.parent / name).read_text().strip() for name in FRESH} | {path.name: str(value)}
        period, duty = (int(state[name]) if state[name].isdigit() else -1 for name in ("period", "duty_cycle"))
        if not period or not 0 <= duty <= period:
            raise OSError(errno.EINVAL, "Invalid argument")
        if is_pca9685 and state["enable"] == "1":
            others = [file for file in chip.glob("pwm*/enable") if file.parent != path.parent]
            if period != self._periods.get(device) and any(file.read_text() == "1\n" for file in others):
                raise OSError(errno.EBUSY, "Device or resource busy")
            self._periods[device] = period
        path.write_text(f"{value}\n")
        high_ns = duty if state["polarity"] == "normal" else period - duty
        width_us = high_ns / 1000 * int(state["enable"])
        if width_us != (self.pulses[channel] or [0])[-1]:
            self.pulses[channel].append(width_us)

    def _lgpio(self):
        def open_chip(number):
            self._handles.append(number)
            self.open_handles.add(len(self._handles) - 1)
            return len(self._handles) - 1

        def close_chip(handle):  # outputs keep their levels
            self.open_handles.remove(handle)
            # One thread makes all edges, and skips a period when the newest pulse train is deleted.
            trains = [pin for pin in self.software_pulses if pin in self._owners]
            if trains and self._owners[trains[-1]] == handle:
                self.stretched_pins |= {pin for pin in trains[:-1] if self.software_pulses[pin][-1]}
            self._owners = {pin: owner for pin, owner in self._owners.items() if owner != handle}

        def claim(handle, pin, *_):
            assert self._handles[handle] == self._gpio_chip
            if self._owners.setdefault(pin, handle) != handle:
                raise LgpioError("GPIO busy")

        def write(handle, pin, level):
            claim(handle, pin)
            self.levels[pin] = level
            self.line_writes.append((pin, level))

        def pulse(handle, pin, on_us, off_us):
            assert self._owners[pin] == handle and isinstance(on_us, int) and on_us + off_us == 20_000
            self.software_pulses[pin].append(on_us)

        def describe(handle):
            return [0, 54, "", "pinctrl-rp1" if self._handles[handle] == self._gpio_chip else "gpio-brcmstb"]

        return SimpleNamespace(
            error=LgpioError,
            SET_PULL_UP=32,
            gpiochip_open=open_chip,
            gpiochip_close=close_chip,
            gpio_get_chip_info=describe,
            gpio_claim_input=claim,
            gpio_claim_output=write,
            gpio_write=write,
            gpio_read=lambda _, pin: self.levels.get(pin, 1),
            tx_pulse=pulse,
        )
