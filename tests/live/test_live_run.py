"""The whole of `sorter run` on the real clock, with a fake camera, a fake Pi and a socket in systemd's place."""

import csv
import os
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from live.harness import ACCEPT_US, BAD_PIN, GOOD_PIN, LAMP, REJECT_US, RELAY, SERVO_PINS, START, wait_for

from sorter.machine import Machine


class Systemd:
    def __init__(self, listener):
        self._listener, self._lines = listener, []

    def lines(self):
        with suppress(BlockingIOError):
            while True:
                self._lines += self._listener.recv(4096, socket.MSG_DONTWAIT).decode().splitlines()
        return self._lines

    def status(self):
        return next((line for line in reversed(self.lines()) if line.startswith("STATUS=")), "")


@pytest.fixture
def systemd(monkeypatch):
    name = f"sorter-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0{name}")
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
        yield Systemd(listener)


@pytest.fixture
def during_a_run(command, pi, systemd):
    """Starts the belt, waits for sorting, plays a story, then ends the run as systemd would."""

    def tell(story):
        wait_for(lambda: "READY=1" in systemd.lines())
        try:
            assert pi.levels[RELAY] == 0
            pi.levels[START] = 0
            wait_for(lambda: pi.levels[RELAY])
            wait_until_open(pi)
            story()
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    def run(story):
        with ThreadPoolExecutor() as pool:
            told = pool.submit(tell, story)
            result = command("run")
            told.result()
        assert result.exit_code == 0, result.stderr
        assert [pi.widths_us(pin)[-2:] for pin in SERVO_PINS] == [[REJECT_US, 0]] * 3
        assert pi.widths_us(BAD_PIN) == [REJECT_US, 0]
        assert pi.levels[RELAY] == pi.levels[LAMP] == 0
        return result

    return run


def wait_until_open(pi):
    before = len(pi.widths_us(GOOD_PIN))
    wait_for(lambda: ACCEPT_US in pi.widths_us(GOOD_PIN)[before:])


def is_parked(pi):
    return all(pi.widths_us(pin)[-1] == REJECT_US for pin in SERVO_PINS)


@pytest.mark.parametrize("fault", ["lost", "stalled", "frozen"])
def test_a_camera_fault_stops_the_belt_and_only_the_flaps_resume(during_a_run, pi, camera, systemd, fault):
    def story():
        camera.unplug() if fault == "lost" else setattr(camera, fault, True)
        wait_for(lambda: f"camera_{fault}" in systemd.status())
        assert is_parked(pi) and pi.levels[RELAY] == 0
        camera.plug_in(1) if fault == "lost" else setattr(camera, fault, False)
        wait_until_open(pi)
        wait_for(lambda: "waiting for start" in systemd.status())
        assert pi.levels[RELAY] == 0  # though the start button has been down all along
        os.kill(os.getpid(), signal.SIGUSR2)
        wait_for(lambda: pi.levels[RELAY])

    log = during_a_run(story).stderr
    assert f"fault=camera_{fault}" in log and "remedy=" in log and "fault cleared" in log


def test_a_hung_loop_parks_the_flaps_and_starves_the_watchdog(during_a_run, pi, systemd, monkeypatch):
    step, hung, cured = Machine.step, threading.Event(), threading.Event()

    def hanging_step(machine, frame):
        step(machine, frame)
        if machine.timer.servos[0].bin == "accept" and not hung.is_set():
            hung.set()
            cured.wait()

    def story():
        monkeypatch.setattr(Machine, "step", hanging_step)
        try:
            wait_for(hung.is_set)
            fed = systemd.lines().count("WATCHDOG=1")
            time.sleep(0.6)
            wait_for(lambda: is_parked(pi))
            assert systemd.lines().count("WATCHDOG=1") == fed
        finally:
            cured.set()
        wait_for(lambda: "loop_behind" in systemd.status())

    assert "loop behind: old frames are being dropped" in during_a_run(story).stderr


def test_a_camera_at_half_its_rate_is_a_warning_and_sorting_goes_on(during_a_run, pi, camera, systemd):
    camera.fps = 15

    def story():
        wait_for(lambda: "camera_slow" in systemd.status())
        wait_until_open(pi)
        assert pi.levels[RELAY]

    during_a_run(story)


def test_park_undoes_what_a_killed_run_leaves(command, pi):
    pi.levels[RELAY] = 1
    for channel in range(3):
        pi.leave(channel, period=20_000_000, duty_cycle=1000 * ACCEPT_US, enable=1)
    assert command("park").exit_code == 0
    assert [pi.widths_us(pin)[-2:] for pin in SERVO_PINS] == [[REJECT_US, 0]] * 3
    assert pi.levels[RELAY] == 0


@pytest.mark.parametrize("trouble", ["unrouted", "unwritable"])
def test_park_does_all_that_it_can(command, pi, trouble):
    pi.levels[RELAY] = 1
    pi.route(GOOD_PIN, "none") if trouble == "unrouted" else pi.broken.add(("1f00098000.pwm", 0))
    result = command("park")
    assert result.exit_code and "Error: " in result.stderr
    assert pi.levels[RELAY] == 0 and pi.widths_us(BAD_PIN) == [REJECT_US, 0]


def test_a_camera_never_falls_back_to_mock_pins_and_a_refusal_loses_nothing(command, pi, tmp_path):
    pi.route(18, "none")
    (items := tmp_path / "items.csv").write_text("yesterday")
    result = command("run", "--items", items)
    assert result.exit_code == 2 and "Pin 18" in result.stderr
    assert items.read_text() == "yesterday" and not any(pi.pulses.values())


@pytest.mark.parametrize(
    ("hardware", "pins", "message"),
    [
        ({"relay_pin": 12}, SERVO_PINS, "hardware.relay_pin: pin 12 is already used by lane 'small'"),
        ({"relay_pin": 17, "stop_pin": 17}, SERVO_PINS, "pin 17 is already used by relay_pin"),
        ({"relay_pin": 4}, SERVO_PINS, "hardware.relay_pin: this should be greater than or equal to 9"),
        ({"servos": "pca9685", "lamp_pin": 2}, (0, 1, 2), "I2C bus"),
        ({"servos": "pca9685"}, (0, 1, 16), "channels are 0 to 15"),
        ({}, (4, 5, 6, 7, 8), "For more, use a PCA9685"),
    ],
)
def test_impossible_wiring_is_refused(command, settings, pi, hardware, pins, message):
    lanes = settings["lanes"] * 2
    settings["hardware"] = hardware
    settings["lanes"] = [
        lane | {"name": lane["name"] + "2" * (n > 2), "servo": lane["servo"] | {"pin": pin}}
        for n, (lane, pin) in enumerate(zip(lanes, pins, strict=False))
    ]
    result = command("run")
    assert result.exit_code == 2 and message in result.stderr and not pi.written


def test_a_recording_replays_with_the_live_verdicts(command, pi, tmp_path):
    take, live, replay = (tmp_path / name for name in ("take", "live.csv", "replay.csv"))
    assert command("record", "--out", take, "--seconds", 2, "--items", live).exit_code == 0
    assert command("run", "--source", take, "--items", replay).exit_code == 0

    def verdicts(path):
        with path.open() as file:
            keys = ("lane", "seen_s", "label", "confidence", "length_mm")
            return sorted([row[key] for key in keys] for row in csv.DictReader(file))

    assert len(verdicts(live)) > 5 and verdicts(live) == verdicts(replay)
    again = command("record", "--out", take)
    assert again.exit_code == 2 and "not an empty folder" in again.stderr


def test_a_recording_that_cannot_fit_is_refused(command, pi, tmp_path, mocker):
    mocker.patch("shutil.disk_usage").return_value.free = 10**9
    result = command("record", "--out", tmp_path / "take", "--seconds", 60)
    assert result.exit_code == 2 and "needs 1.9 GB, and 1.0 is free" in result.stderr
    assert not pi.written and not (tmp_path / "take").exists()
