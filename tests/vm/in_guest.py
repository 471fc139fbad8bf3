"""Runs as root inside the guest that boot.sh starts: the installed service against a real kernel and systemd."""

import ctypes
import json
import os
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
from rig import LAMP, RELAY, STOP, Board, Camera, service, sh, wait_for

CONFIG = Path("/var/lib/sorter/config/sorter.yaml")
DATA = CONFIG.with_name("sorter-data")
IN_CREATE = 0x100
INSTALL = "PIP_COMPILE=0 sh /share/bundle/install.sh"  # compiling every module takes minutes under emulation
INSTALLED = Path("/share/installed")  # by an earlier boot of this run
AS_SORTER = "setpriv --reuid sorter --regid sorter --init-groups /usr/local/bin/sorter"
GOOD, BAD, MIXED = CHANNELS = range(3)  # what each lane carries
REJECT_US = 2000
READY = ("paused", "waiting", "sorting")
PTRACE_SEIZE, PTRACE_INTERRUPT = 0x4206, 0x4207


@pytest.fixture(scope="session")
def board():
    return Board()


@pytest.fixture(scope="session", autouse=True)
def camera(board):
    if not INSTALLED.exists():
        install()
    return Camera()


def install():
    rest = "systemctl stop sorter || true"  # with no camera yet, it would try over and over
    sh(f"{rest}; {INSTALL}; {rest}")
    sh(f"cp /share/sorter.yaml {CONFIG}; /usr/local/bin/sorter install-service; {rest}")
    # Compile just the modules that are used. The doctor fails, for want of a camera.
    sh("/opt/sorter/bin/python -c 'import sorter.cli.serving, uvicorn.protocols.http.h11_impl'")
    assert "Plug it in" in sh(f"/usr/local/bin/sorter doctor --config {CONFIG} || true")
    os.sync()
    INSTALLED.touch()


@pytest.fixture
def sorting(board):
    """The service is up, a person has pressed start, and the flaps are working."""
    start_sorting(board)


def start_sorting(board):
    sh("systemctl start sorter")
    wait_until_ready()
    board.press_start()
    wait_until_open(board)


def wait_until_ready():
    """It starts paused here, because gpio-sim opens the stop button's contact whenever the line is claimed."""
    wait_for(lambda: service("SubState") == "running" and service("StatusText").startswith(READY))


def wait_until_open(board, since_s=None):
    """Returns when the kernel was told to open the flap for a good bean."""
    since_s = since_s or time.monotonic()
    wait_for(lambda: any(width == 1500 for _, width in board.pulses(GOOD, since_s)))
    return next(at_s for at_s, width in board.pulses(GOOD, since_s) if width == 1500)


def freeze_with_a_flap_open(board):
    pid = int(service("MainPID"))
    while True:
        time.sleep(0.13)
        os.kill(pid, signal.SIGSTOP)
        time.sleep(0.05)
        if board.width_us(GOOD) == 1500:
            return pid
        os.kill(pid, signal.SIGCONT)


def assert_safe(board):
    assert [board.width_us(channel) for channel in CHANNELS] == [REJECT_US] * 3
    assert not board.is_high(RELAY)


def faults():
    return service("StatusText").split("; ")[1:]


def wait_for_fault(name):
    wait_for(lambda: name in faults())


def test_the_unit_sorts_as_its_own_user_with_exact_pulses(board, sorting):
    status = Path(f"/proc/{service('MainPID')}/status").read_text()
    assert f"Uid:\t{sh('id -u sorter')}\t" in status and "CapEff:\t0000000000000000" in status
    assert sh("ls /sys/class/net") == "lo"
    wait_for(lambda: len(board.pulses(GOOD)) > 20 and len(board.pulses(MIXED)) > 6)
    widths = [{round(width, 1) for _, width in board.pulses(channel) if width} for channel in CHANNELS]
    assert widths == [{1500, REJECT_US}, {REJECT_US}, {1477.8, REJECT_US}]
    wait_for(lambda: board.is_high(LAMP))
    print(f"\n{sh('uname -r')}; {service('StatusText')}; {sh('systemd-analyze security sorter | tail -1')}")


def test_an_unplugged_camera_is_found_again_under_another_number(board, camera, sorting):
    pid, node = service("MainPID"), camera.node
    with Path(node).open("rb"):  # keeps its number taken
        camera.unplug()
        wait_for_fault("camera_lost")
        assert_safe(board)
        returned_s = camera.plug_in()
    wait_for(lambda: "camera_lost" not in faults())
    opened_s = wait_until_open(board, returned_s)
    print(f"\nA flap open {opened_s - returned_s:.2f} s after the camera returned")
    assert opened_s - returned_s < 3
    assert camera.node != node and service("MainPID") == pid
    assert not board.is_high(RELAY)

    camera.unplug()  # back to the number in the config, which is all that a restart has to go by
    wait_for_fault("camera_lost")
    returned_s = camera.plug_in()
    assert wait_until_open(board, returned_s) - returned_s < 3 and camera.node == node


def test_a_stalled_camera_stops_the_belt_but_not_the_service(board, camera, sorting):
    pid = service("MainPID")
    camera.set("percentage_of_dropped_buffers=100")
    stalled_s = time.monotonic()
    wait_for_fault("camera_stalled")
    time.sleep(5)  # over two watchdog periods
    assert_safe(board)
    print(f"\nRelay off {board.relay_writes(stalled_s)[0][0] - stalled_s:.2f} s after the stall")
    camera.set("percentage_of_dropped_buffers=0")
    wait_until_open(board)
    assert service("MainPID") == pid and not board.is_high(RELAY)


def test_the_watchdog_restarts_a_hung_loop(board, sorting):
    pid, hung_s = int(service("MainPID")), time.monotonic()

    def hang_the_main_thread_alone():
        ptrace = ctypes.CDLL(None).ptrace
        assert ptrace(PTRACE_SEIZE, pid, None, None) == ptrace(PTRACE_INTERRUPT, pid, None, None) == 0
        while os.WIFSTOPPED(os.waitpid(pid, 0)[1]):
            pass

    threading.Thread(target=hang_the_main_thread_alone, daemon=True).start()
    wait_for(lambda: service("SubState") == "auto-restart")
    assert service("Result") == "watchdog"
    assert_safe(board)
    parked_s = board.relay_writes(hung_s)[0][0]
    wait_until_ready()
    print(f"\nRelay off {parked_s - hung_s:.2f} s after the hang; ready again after {time.monotonic() - hung_s:.1f} s")
    assert int(service("MainPID")) != pid
    assert_safe(board)
    start_sorting(board)


def test_kill_9_with_a_flap_open_and_the_config_broken(board, sorting):
    CONFIG.write_text("lanes: [")
    try:
        pid = freeze_with_a_flap_open(board)
        killed_s = time.monotonic()
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: service("SubState") == "auto-restart")
        assert_safe(board)
        (parked_s, width), (stopped_s, _) = board.pulses(GOOD, killed_s)[0], board.pulses(GOOD, killed_s)[-1]
        assert width == REJECT_US and stopped_s - parked_s >= 0.3
        assert sh("cat /sys/class/pwm/pwmchip*/pwm?/enable").split() == ["0"] * 3
        assert {level for _, level in board.relay_writes(killed_s)} == {0}
        print(f"\nParked {parked_s - killed_s:.2f} s after the kill")
    finally:
        sh(f"cp /share/sorter.yaml {CONFIG}")


def test_the_stop_button_is_no_fault(board, sorting):
    board.pull(STOP, "up")
    wait_for(lambda: service("StatusText").startswith("paused"))
    assert_safe(board)


def test_a_second_process_cannot_have_the_servos(board, sorting):
    second = subprocess.run(f"/usr/local/bin/sorter park --config {CONFIG}", shell=True, capture_output=True, text=True)
    assert second.returncode == 2 and "systemctl stop sorter" in second.stderr
    assert board.is_high(RELAY)
    wait_until_open(board)


def test_a_recording_replays_with_the_live_verdicts(board):
    sh("systemctl stop sorter")
    assert_safe(board)
    sh(f"{AS_SORTER} record --config {CONFIG} --out /tmp/take --seconds 6 --gpio mock --items /tmp/live.csv")
    sh(f"{AS_SORTER} run --config {CONFIG} --source /tmp/take --items /tmp/replay.csv")
    live, replay = (sh(f"cut -d, -f1,3,5,6,9,10 /tmp/{name}.csv | sort").splitlines() for name in ("live", "replay"))
    assert len(live) > 10 and live == replay


def test_software_pulses_and_the_doctor_with_real_lgpio(board):
    sh("systemctl stop sorter")
    sh(f"sed 's/servos: pca9685/servos: software/' {CONFIG} > {CONFIG}.software")
    assert sh(f"cd / && {AS_SORTER} park --config {CONFIG}.software") == "Parked."
    report = sh(f"cd / && {AS_SORTER} doctor --config {CONFIG} || true")
    print(f"\n{report}")
    assert "ok    servos: pca9685" in report and "ok    model" in report
    assert "would not hold a setting (exposure, white balance)" in report  # vivid has no such controls


def test_after_a_power_cut_the_service_returns_and_the_belt_waits(board, power):
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    if not power.notes:
        start_sorting(board)
        power.cut(boot)
    assert power.notes != [boot]
    wait_until_ready()
    assert_safe(board)
    assert {level for _, level in board.relay_writes(0)} <= {0}
    start_sorting(board)


def page(path, **body):
    headers = {"X-Sorter": "1", "Content-Type": "application/json"}
    request = Request(f"http://127.0.0.1:8080/api/{path}", json.dumps(body).encode() if body else None, headers)
    with suppress(OSError), urlopen(request, timeout=90) as answer:
        return json.load(answer) or {}
    return None


def recorded_items():
    with closing(sqlite3.connect(f"file:{DATA}/records.sqlite?mode=ro", uri=True)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return database.execute("SELECT count(*) FROM items").fetchone()[0]


def save_until_the_new_file_is_open(accept_from):
    """Returns with the service frozen between opening the new config and renaming it into place."""
    pid, libc = int(service("MainPID")), ctypes.CDLL(None)
    events = libc.inotify_init()
    libc.inotify_add_watch(events, bytes(CONFIG.parent), IN_CREATE)
    threading.Thread(target=lambda: page("threshold", accept_from=accept_from), daemon=True).start()
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
    os.read(events, 4096)
    os.kill(pid, signal.SIGSTOP)
    assert list(CONFIG.parent.glob(".sorter.yaml.*"))
    sh(f"sync {CONFIG.parent}")  # the worst case: the new name has reached the disk, and its content has not


def test_power_cuts_in_a_run_and_in_a_save_keep_the_product_and_the_lot(board, power):
    if not power.notes:
        products = "products: {beans: {model: ../models/pajuro-demo.tflite, routes: {good_state: accept}}}"
        sh(f"cp /share/sorter.yaml {CONFIG}; echo '{products}' >> {CONFIG}; sync")
    start_sorting(board)
    wait_for(lambda: page("status"), 120)
    if not power.notes:
        assert page("products", name="beans") == page("lots", name="Año 1") == page("threshold", accept_from=0.9) == {}
        wait_until_open(board)
        power.cut(recorded_items())
    status = page("status")
    assert (status["product"], status["lot"], status["accept_from"]) == ("beans", "Año 1", 0.9)
    before = recorded_items()
    wait_for(lambda: recorded_items() > before)
    assert not list(DATA.glob("*damaged*"))
    if len(power.notes) == 1:
        save_until_the_new_file_is_open(0.8)
        power.cut(before)
    assert page("threshold", accept_from=0.8) == page("products", name=None) == {}


def test_an_update_keeps_config_models_and_records(board, camera):
    sh(f"systemctl stop sorter; echo '# mine' >> {CONFIG}")
    camera.unplug()  # emulating it takes most of the computer
    listing = "find /var/lib/sorter /boot/firmware /etc/passwd -type f -exec sha256sum {} + | sort"
    before = sh(listing)
    sh(f"{INSTALL}; systemctl stop sorter")  # before it opens its records again
    assert "sorter-data/" in before and sh(listing) == before
