"""`sorter install-service`: work out every step first, so that a refusal changes nothing. Each step can be repeated."""

import os
import shlex
import subprocess
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sorter import shipped
from sorter.address import DEFAULT_HOST, DEFAULT_PORT, Address, links
from sorter.config.checks import wiring_problems
from sorter.config.loading import load_config
from sorter.config.schema import Config
from sorter.errors import InputError, RunError
from sorter.files import write_whole
from sorter.home import Home
from sorter.service.boot import OVERLAY_NAME, compiled_overlay, pwm_block_pins, with_boot_lines

CONFIG = "var/lib/sorter/config/sorter.yaml"
MODELS = "var/lib/sorter/models"
LISTEN_FILE = "etc/default/sorter"
LISTEN = {False: Address(DEFAULT_HOST, DEFAULT_PORT), True: Address("0.0.0.0", DEFAULT_PORT)}
BOOT = "boot/firmware"
UVC_FILE = "etc/modprobe.d/sorter.conf"
UVC_OPTIONS = (
    b"# Drop damaged frames: newer kernels pass them on, and OpenCV 5 cannot tell.\noptions uvcvideo nodrop=0\n"
)
COMMAND_IN_UNIT = "/opt/sorter/bin/sorter"
HIDDEN_FROM_SERVICE = ("/home", "/root", "/tmp", "/var/tmp", "/run/user")


class Step(NamedTuple):
    description: str
    act: Callable[[], object]


def install(root: Path, dry_run: bool, phones: bool | None = None) -> list[str]:
    """`root` is / but for tests. `phones` left as None stays as it was. Returns the links for phones."""
    config_path = root / CONFIG
    home = Home(config_path)
    file = load_config(config_path if config_path.exists() else shipped.PAPER_CONFIG)
    file.refuse(wiring_problems(file.config))
    command = Path(sysconfig.get_path("scripts")) / "sorter"
    boot_steps = [*_boot_steps(root / BOOT, file.config), *_writing(root / UVC_FILE, UVC_OPTIONS)]

    def note_guesses() -> None:
        """So a new machine opens with the calibration walk, not by sorting on another machine's geometry."""
        home.change(guessed_gates_mm={lane.name: lane.gate_distance_mm for lane in file.config.lanes})

    steps = [
        *_writing(root / "etc/sysusers.d/sorter.conf", shipped.SERVICE_USER.read_bytes()),
        _running("systemd-sysusers", "sorter.conf"),
        *([] if config_path.exists() else [Step("Note that no distance has been measured yet", note_guesses)]),
        *_providing(config_path, shipped.PAPER_CONFIG),
        *_providing(root / MODELS / shipped.DEMO_MODEL.name, shipped.DEMO_MODEL),
        *boot_steps,
        *(_writing(root / LISTEN_FILE, f"SORTER_LISTEN={LISTEN[phones]}\n".encode()) if phones is not None else ()),
        *([Step(f"Make the page's token in {home.folder}", home.token)] if phones else ()),
        *_writing(root / "etc/systemd/system/sorter.service", unit_text(command).encode()),
        _running("systemctl", "daemon-reload"),
        _running("systemctl", "enable", "--quiet", "sorter"),
        _running("systemctl", "try-restart" if boot_steps else "restart", "--no-block", "sorter"),
    ]
    obstacle = _obstacle(root, command)
    if obstacle and not dry_run:
        raise InputError(obstacle)
    for step in steps:
        print(step.description, flush=True)
        if not dry_run:
            step.act()
    if dry_run:
        print("Nothing was changed." + (f" A real run would be refused: {obstacle}" if obstacle else ""))
    else:
        print(f"Installed. The config is {config_path}." + " Reboot to load the drivers." * bool(boot_steps))
    return links(LISTEN[True], home.token()) if phones and not dry_run else []


def unit_text(command: Path) -> str:
    if not str(command).isprintable() or set(str(command)) & set("\\\"'$"):
        raise InputError(f"systemd cannot run a program from a path with such characters: {str(command)!r}.")
    quoted = '"' + str(command).replace("%", "%%") + '"'
    return shipped.SERVICE_UNIT.read_text(encoding="utf-8").replace(COMMAND_IN_UNIT, quoted)


def _obstacle(root: Path, command: Path) -> str | None:
    if not (root / BOOT / "config.txt").is_file():
        return f"There is no {root / BOOT / 'config.txt'}. The service needs Raspberry Pi OS Bookworm or later."
    if any(command.is_relative_to(folder) for folder in HIDDEN_FROM_SERVICE):
        return f"The service cannot see {command}. Run 'sudo systemd/install.sh', which installs in /opt/sorter."
    return "This needs root. Run it with sudo." if os.geteuid() else None


def _boot_steps(boot: Path, config: Config) -> list[Step]:
    config_txt = boot / "config.txt"
    # Latin-1 keeps every byte of the user's lines, whatever their encoding.
    before = config_txt.read_bytes().decode("latin-1") if config_txt.is_file() else ""
    pins = pwm_block_pins(config)
    steps = _writing(boot / "overlays" / f"{OVERLAY_NAME}.dtbo", compiled_overlay(pins)) if pins else []
    if changes := _writing(config_txt, with_boot_lines(before, config).encode("latin-1")):
        backup = boot / "config.txt.before-sorter"
        steps += changes if backup.exists() else [*_writing(backup, before.encode("latin-1")), *changes]
    return steps


def _providing(path: Path, original: Path) -> list[Step]:
    """A file that is the user's once it is there."""
    return [] if path.exists() else _writing(path, original.read_bytes())


def _writing(path: Path, content: bytes) -> list[Step]:
    def write() -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)

    return [] if path.is_file() and path.read_bytes() == content else [Step(f"Write {path}", write)]


def _running(*command: str) -> Step:
    def run() -> None:
        if code := subprocess.call(command):
            raise RunError(f"'{shlex.join(command)}' failed with exit code {code}. Mend that, and run this again.")

    return Step(f"Run {shlex.join(command)}", run)
