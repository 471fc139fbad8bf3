"""The guest's hardware, all of it kernel drivers: vivid as the camera, a PCA9685 on a stub bus, and gpio-sim."""

import re
import subprocess
import time
from pathlib import Path

TRACING = Path("/sys/kernel/tracing")
VIVID = Path("/sys/bus/platform/drivers/vivid")
RELAY, LAMP, START, STOP = 17, 27, 22, 23


def sh(command):
    done = subprocess.run(["sh", "-ec", command], capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout.strip()


def wait_for(condition, patience_s=30):
    deadline_s = time.monotonic() + patience_s
    while not condition():
        assert time.monotonic() < deadline_s, sh("journalctl -u sorter -n 25 -o cat")
        time.sleep(0.25)  # asking is dear under emulation; the times that we report are the kernel's


def service(key):
    return sh(f"systemctl show sorter --value -p {key}")


class Camera:
    """The film goes in at vivid's output node, which is looped to its capture node."""

    def __init__(self):
        self._feeder = None
        sh("cp /share/belt.yuyv /dev/shm/")
        self._arrive(
            "modprobe vivid n_devs=1 node_types=0x101 num_inputs=1 input_types=2 num_outputs=1 output_types=0 "
            "ccs_cap_mode=0 ccs_out_mode=0"
        )

    def unplug(self):
        self._feeder.kill()
        self._feeder.wait()
        (VIVID / "unbind").write_text("vivid.0")

    def plug_in(self):
        return self._arrive(f"echo vivid.0 > {VIVID}/bind")

    def set(self, control):
        sh(f"v4l2-ctl -d {self.node} -c {control}")

    def _arrive(self, command):
        sh("udevadm control --stop-exec-queue")  # it has no name or group until it is showing the belt
        sh(command)
        nodes = {
            f.read_text().strip()[-3:]: f"/dev/{f.parent.name}" for f in Path("/sys/class/video4linux").glob("*/name")
        }
        self.node = nodes["cap"]
        picture = "width=720,height=480,pixelformat=YUYV,field=interlaced"
        sh(f"v4l2-ctl -d {nodes['out']} --set-standard ntsc --set-fmt-video-out {picture}")
        sh(f"v4l2-ctl -d {self.node} --set-standard ntsc --set-fmt-video {picture}")
        self.set("s_video_000_0_is_connected_to=2,timestamp_source=1,osd_text_mode=2")
        feed = f"v4l2-ctl -d {nodes['out']} --stream-out-mmap --stream-from /dev/shm/belt.yuyv --stream-loop"
        self._feeder = subprocess.Popen(feed.split(), stderr=subprocess.DEVNULL)
        returned_s = time.monotonic()
        sh("udevadm control --start-exec-queue")
        return returned_s


class Board:
    def __init__(self):
        # What Raspberry Pi OS provides: its boot folder, the gpio group and that group's udev rules.
        sh("systemd-sysusers --inline 'g gpio -'; mkdir -p /boot/firmware/overlays")
        sh("test -e /boot/firmware/config.txt || echo '[cm5]' > /boot/firmware/config.txt")
        Path("/etc/udev/rules.d/99-pi.rules").write_text(
            'SUBSYSTEM=="gpio", GROUP="gpio", MODE="0660"\n'
            'SUBSYSTEM=="pwm", ACTION!="remove", RUN+="/bin/chgrp -R gpio /sys%p", RUN+="/bin/chmod -R g=u /sys%p"\n'
        )
        sh("udevadm control --reload; modprobe i2c-stub chip_addr=0x40; modprobe -a pwm-pca9685 gpio-sim")
        bus = next(f.parent for f in Path("/sys/bus/i2c/devices").glob("*/name") if "stub" in f.read_text())
        (bus / "new_device").write_text("pca9685 0x40")
        for label in ("decoy", "pinctrl-rp1"):
            bank = Path(f"/sys/kernel/config/gpio-sim/{label}/bank")
            bank.mkdir(parents=True)
            (bank / "num_lines").write_text("54")
            (bank / "label").write_text(label)
            (bank.parent / "live").write_text("1")
        self._chip = Path("/sys/bus/gpio/devices") / (bank / "chip_name").read_text().strip()
        sh("udevadm settle")
        (TRACING / "trace_clock").write_text("mono")
        (TRACING / "events/pwm/pwm_apply/enable").write_text("1")
        (TRACING / "events/gpio/gpio_value/filter").write_text("get == 0")
        (TRACING / "events/gpio/gpio_value/enable").write_text("1")

    def is_high(self, pin):
        return (self._chip / f"sim_gpio{pin}/value").read_text().strip() == "1"

    def pull(self, pin, direction):
        (self._chip / f"sim_gpio{pin}/pull").write_text(f"pull-{direction}")

    def press_start(self):
        self.pull(STOP, "down")
        self.pull(START, "down")
        wait_for(lambda: self.is_high(RELAY))
        self.pull(START, "up")

    def pulses(self, channel, since_s=0):
        """Each time and width in microseconds that the kernel applied to the chip."""
        pattern = rf"([\d.]+): pwm_apply: pwmchip\d+\.{channel}: period=(\d+) duty_cycle=(\d+) .* enabled=1 err=0"
        applied = [(float(at), int(period), int(duty)) for at, period, duty in re.findall(pattern, self._trace())]
        assert all(period == 20_000_000 for _, period, _ in applied)
        return [(at_s, duty / 1000) for at_s, _, duty in applied if at_s >= since_s]

    def width_us(self, channel):
        """Of the last pulse, which is where the flap is."""
        return [width for _, width in self.pulses(channel) if width][-1]

    def relay_writes(self, since_s):
        """Each time and level. gpio-sim lets a released line fall by itself, which a Pi does not."""
        base = int(re.search(rf"{self._chip.name}: GPIOs (\d+)", Path("/sys/kernel/debug/gpio").read_text())[1])
        writes = re.findall(rf"([\d.]+): gpio_value: {base + RELAY} set (\d)", self._trace())
        return [(float(at_s), int(level)) for at_s, level in writes if float(at_s) >= since_s]

    def _trace(self):
        return (TRACING / "trace").read_text()
