import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter import shipped
from sorter.config.loading import load_config
from sorter.errors import InputError
from sorter.home import Home
from sorter.service import installing
from sorter.service.boot import compiled_overlay, with_boot_lines
from sorter.service.installing import CONFIG, LISTEN_FILE, install, unit_text

USERS_LINES = "# caf\xe9\r\n[cm5]\r\ndtoverlay=dwc2".encode("latin-1")
PI_TREE = '/dts-v1/; / { rp1_gpio: gpio {}; rp1_pwm0: pwm0 { status = "disabled"; }; };'


@pytest.fixture
def commands(mocker):
    mocker.patch("os.geteuid", return_value=0)
    mocker.patch("sysconfig.get_path", return_value="/opt/sorter/bin")
    return mocker.patch.object(installing.subprocess, "call", return_value=0)


@pytest.fixture
def root(tmp_path, commands):
    (tmp_path / "boot/firmware").mkdir(parents=True)
    (tmp_path / "boot/firmware/config.txt").write_bytes(USERS_LINES)
    return tmp_path


def files(root):
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_it_sets_up_a_working_config_and_can_be_run_twice(root, commands, capsys):
    install(root, False)
    once = files(root)
    assert load_config(root / CONFIG).config.model.is_file()
    assert once["boot/firmware/config.txt"].startswith(USERS_LINES + b"\n")
    assert b"[all]\ndtoverlay=sorter-pwm\n" in once["boot/firmware/config.txt"]
    assert once["boot/firmware/config.txt.before-sorter"] == USERS_LINES
    assert "Reboot" in capsys.readouterr().out
    assert Home(root / CONFIG).state().guesses_in(load_config(root / CONFIG).config)[1] == ["small", "medium", "large"]
    install(root, False)
    assert files(root) == once and "Reboot" not in capsys.readouterr().out
    assert commands.call_args.args[0] == ("systemctl", "restart", "--no-block", "sorter")


def test_the_boot_lines_follow_the_users_config_which_is_kept(root):
    install(root, False)
    mine = (root / CONFIG).read_text().replace("pin: 18", "pin: 5").replace("# relay_pin", "relay_pin")
    (root / CONFIG).write_text(mine)
    install(root, False)
    after = files(root)
    assert after[CONFIG].decode() == mine and after["boot/firmware/config.txt.before-sorter"] == USERS_LINES
    assert b"dtoverlay=sorter-pwm\ndtoverlay=pwm-pio,gpio=5\ngpio=17=op,dl\n" in after["boot/firmware/config.txt"]
    assert after["boot/firmware/config.txt"].count(b"[all]") == 1
    assert b"gpio18" not in after["boot/firmware/overlays/sorter-pwm.dtbo"]


def test_the_kernel_is_told_to_drop_damaged_frames_from_the_next_boot(root, capsys):
    install(root, False)
    (options := root / "etc/modprobe.d/sorter.conf").unlink()
    capsys.readouterr()
    install(root, False)
    assert "options uvcvideo nodrop=0" in options.read_text().splitlines() and "Reboot" in capsys.readouterr().out


def test_phones_are_let_in_only_when_asked_and_stay_so(root):
    assert install(root, False) == [] and not (root / LISTEN_FILE).exists()
    links = install(root, False, phones=True)
    assert links and all(link.endswith(f":8080/?token={Home(root / CONFIG).token()}") for link in links)
    install(root, False)
    assert (root / LISTEN_FILE).read_text() == "SORTER_LISTEN=0.0.0.0:8080\n"
    assert install(root, False, phones=False) == [] and "127.0.0.1" in (root / LISTEN_FILE).read_text()


def test_a_dry_run_changes_nothing(root, commands, capsys):
    before = files(root)
    install(root, True)
    assert "sorter.service" in capsys.readouterr().out and files(root) == before and not commands.called


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda root, _: (root / "boot/firmware/config.txt").unlink(), "needs Raspberry Pi OS"),
        (lambda _, mocker: mocker.patch("os.geteuid", return_value=1000), "sudo"),
        (lambda _, mocker: mocker.patch("sysconfig.get_path", return_value="/home/pi/.venv/bin"), "cannot see"),
        (lambda _, mocker: mocker.patch("sysconfig.get_path", return_value="/opt/a\nUser=root"), "such characters"),
        (lambda _, mocker: mocker.patch.dict(os.environ, PATH=""), "device-tree-compiler"),
    ],
)
def test_a_refusal_changes_nothing(root, commands, mocker, spoil, message):
    spoil(root, mocker)
    before = files(root)
    with pytest.raises(InputError, match=message):
        install(root, False)
    assert files(root) == before and not commands.called


def test_an_odd_path_stays_text_in_the_unit():
    assert 'ExecStart="/opt/my 100%%/sorter" run ' in unit_text(Path("/opt/my 100%/sorter"))


@given(*[st.text("[al]#=\\\r\n\xe9")] * 2)
def test_config_txt_keeps_every_other_line(above, below):
    config = load_config(shipped.PAPER_CONFIG).config
    text = with_boot_lines(above, config) + below
    assert text.startswith(above) and with_boot_lines(text, config) == text


def test_the_overlay_compiles_and_routes_its_pins_when_applied(tmp_path):
    base, overlay, merged = (tmp_path / name for name in ("base.dtb", "sorter.dtbo", "merged.dtb"))
    subprocess.run(["dtc", "-@", "-o", base], input=PI_TREE, text=True, check=True)
    overlay.write_bytes(compiled_overlay([12, 13, 18]))
    subprocess.run(["fdtoverlay", "-i", base, "-o", merged, overlay], check=True)

    def read(node, key):
        return subprocess.check_output(["fdtget", merged, node, key], text=True).strip()

    assert read("/gpio/sorter_pwm_pins", "pins") == "gpio12 gpio13 gpio18"
    assert read("/pwm0", "status") == "okay"
    assert read("/pwm0", "pinctrl-0") == read("/gpio/sorter_pwm_pins", "phandle")
