import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from actuation.fake_pi import FAN, HEADER, FakePi

from sorter.actuation import kernel_pwm, pwm_chips
from sorter.actuation.hardware_pins import HardwarePins
from sorter.actuation.lines import import_lgpio
from sorter.actuation.parking import park
from sorter.actuation.servo import FlapServo
from sorter.clock import VirtualClock
from sorter.config.loading import load_config
from sorter.config.schema import HardwareConfig, ServoConfig
from sorter.errors import InputError
from sorter.shipped import PAPER_CONFIG


@pytest.fixture
def pi(tmp_path, monkeypatch):
    return FakePi(tmp_path, monkeypatch)


def claim(*pins, **hardware):
    return closing(HardwarePins(HardwareConfig(**hardware), pins, VirtualClock()))


def swing(pin, degrees=0, **hardware):
    with claim(pin, **hardware) as pins:
        servo = FlapServo(ServoConfig(pin=pin, bins={"accept": degrees, "reject": 45}), pins)
        servo.turn_to("accept")
        servo.close()


@pytest.mark.parametrize("driver", ["pwm", "software"])
def test_every_degree_has_its_own_exact_width(pi, driver):
    bins = {str(degrees): degrees for degrees in range(-90, 91)}
    with claim(12, servos=driver) as pins:
        servo = FlapServo(ServoConfig.model_construct(pin=12, bins={"reject": 0, **bins}, pulse_us=(500, 2500)), pins)
        for name in bins:
            servo.turn_to(name)
    widths = pi.widths_us(12) if driver == "pwm" else pi.software_pulses[12]
    wanted = [1500 + degrees * 1000 / 90 for degrees in bins.values()]
    assert widths == pytest.approx([1500, *wanted, 0], abs=0.001 if driver == "pwm" else 0.5)


@pytest.mark.parametrize("chips", [("107d517a80.pwm", FAN, HEADER), (HEADER, FAN)], ids=["kernel 6.6", "kernel 6.12"])
@pytest.mark.parametrize("pin", [12, 13, 18, 19])
def test_the_header_chip_is_found_under_any_number_and_the_fan_is_left_alone(tmp_path, monkeypatch, chips, pin):
    pi = FakePi(tmp_path, monkeypatch, chips)
    swing(pin)
    assert pi.widths_us(pin) == [2000, 1500, 0]
    assert pi.written == {HEADER} and not pi.line_writes


def test_the_fan_alone_is_no_pwm(tmp_path, monkeypatch):
    pi = FakePi(tmp_path, monkeypatch, [FAN])
    with pytest.raises(InputError, match=r"Pin 12 has no hardware PWM.*install-service"):
        swing(12)
    assert not pi.written


def test_pio_chips_are_named_in_hexadecimal(tmp_path, monkeypatch):
    pi = FakePi(tmp_path, monkeypatch, [FAN, "pwm_pio@17", "pwm_pio@11"])
    pi.route(17, "PIO17")
    swing(17)
    assert pi.pulses == {("pwm_pio@11", 0): [2000, 1500, 0]}


def test_a_pca9685_is_found_by_its_address(tmp_path, monkeypatch):
    pi = FakePi(tmp_path, monkeypatch, ["1-0040", "1-0041"])
    swing(5, servos="pca9685", pca9685_address="0x41")
    assert pi.pulses == {("1-0041", 5): [2000, 1500, 0]}
    with pytest.raises(InputError, match="No PCA9685 is at I2C address 0x42"):
        swing(5, servos="pca9685", pca9685_address=0x42)


def test_several_servos_start_on_a_pca9685_that_has_just_been_powered(tmp_path, monkeypatch):
    pi = FakePi(tmp_path, monkeypatch, ["1-0040"])
    with claim(0, 1, servos="pca9685") as pins:
        for pin in (0, 1):
            FlapServo(ServoConfig(pin=pin, bins={"accept": 0, "reject": 45}), pins).close()
    assert pi.pulses == {("1-0040", 0): [2000, 0], ("1-0040", 1): [2000, 0]}


def test_a_refused_write_names_its_file():
    with pytest.raises(OSError, match="/dev/full"):
        kernel_pwm.write_value(Path("/dev/full"), 1)


@pytest.mark.parametrize("function", ["none", "output", "PWM0_CHAN0"])
def test_a_pin_that_the_channel_does_not_reach_is_refused_before_any_flap_moves(pi, function):
    pi.route(18, function)
    with pytest.raises(InputError, match=f"Pin 18 is routed to '{function}', not PWM0_CHAN2"):
        claim(12, 13, 18)
    assert not any(pi.pulses.values())
    swing(12)  # the claims made on the way were given up


@pytest.mark.parametrize(
    "left",
    [
        {},
        {"period": 20_000_000, "duty_cycle": 1_500_000, "enable": 1},
        {"period": 1_000_000_000, "duty_cycle": 500_000_000},
        {"period": 1000, "duty_cycle": 10, "polarity": "inversed"},
    ],
)
def test_it_starts_from_whatever_was_left(pi, left):
    pi.leave(0, **left)
    swing(12)
    assert pi.widths_us(12)[-3:] == [2000, 1500, 0]
    assert set(pi.widths_us(12)) == {2000, 1500, 0}


def test_permissions_that_come_late_are_waited_for_but_not_for_ever(pi, monkeypatch):
    swing(12)
    assert pi.widths_us(12) == [2000, 1500, 0]
    pi.udev_delay = 10**9
    monkeypatch.setattr(kernel_pwm, "UDEV_PATIENCE_S", 0.05)
    with pytest.raises(InputError, match="group 'gpio'"):
        swing(13)


@pytest.mark.parametrize("driver", ["pwm", "software"])
def test_a_servo_has_one_driver_at_a_time(pi, driver):
    with claim(12, servos=driver), pytest.raises(InputError, match="systemctl stop sorter"):
        claim(12, servos=driver)
    swing(12, servos=driver)
    assert not pi.open_handles


def test_parking_one_software_servo_does_not_jerk_the_others(pi):
    config = load_config(PAPER_CONFIG).config
    park(config.model_copy(update={"hardware": HardwareConfig(servos="software")}))
    assert [widths[-1] for widths in pi.software_pulses.values()] == [0, 0, 0] and not pi.stretched_pins


def test_a_killed_process_gives_up_its_servo(pi):
    pi.leave(0)
    folder = pwm_chips.find_channel(12, HardwareConfig()).folder
    holder = "import fcntl, os, sys; fcntl.flock(os.open(sys.argv[1], 0), fcntl.LOCK_EX); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", holder, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        with pytest.raises(InputError, match="Another process is driving the servo on pin 12"):
            claim(12)
        other.kill()
    swing(12)


@pytest.mark.parametrize("number", [0, 4, 15])
def test_the_gpio_chip_is_found_by_its_label(tmp_path, monkeypatch, number):
    pi = FakePi(tmp_path, monkeypatch, gpio_chip=number)
    swing(5, servos="software")
    assert pi.software_pulses[5] == [2000, 1500, 0]


def test_lgpio_makes_its_pipe_elsewhere_and_leaves_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "lgpio.py").write_text("open('.lgd-nfy0', 'w').close()\ngpiochip_open = None\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "lgpio", None)
    del sys.modules["lgpio"]
    lgpio = import_lgpio()
    assert not list(tmp_path.glob(".lgd*")) and tmp_path.samefile(".")
    del lgpio.gpiochip_open
    with pytest.raises(InputError, match="empty release"):
        import_lgpio()


def test_lgpio_is_imported_from_a_working_directory_that_this_user_may_not_enter(tmp_path):
    program = (
        "import os, sys, types; from sorter.actuation.lines import import_lgpio\n"
        "sys.modules['lgpio'] = types.SimpleNamespace(gpiochip_open=None)\n"
        "os.chdir(sys.argv[1]); os.chmod('.', 0); os.getuid() or os.setuid(65534)\n"
        "import_lgpio(); print(os.getcwd())"
    )
    done = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, text=True)
    tmp_path.chmod(0o700)
    assert done.stdout == "/\n", done.stderr
