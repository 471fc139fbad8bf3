"""Tell systemd that the loop is alive, by its sd_notify protocol."""

import os
import socket
from contextlib import suppress

RELAXED_US = 30_000_000


class Watchdog:
    """Outside a service it does nothing."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._status: str | None = None

    def feed(self, status: str) -> None:
        """The first call says that the service is ready. `systemctl status` shows the status."""
        news = f"READY=1\nSTATUS={status}\n" if status != self._status else ""
        if self._send(f"{news}WATCHDOG=1"):
            self._status = status

    def relax(self, relaxed: bool) -> None:
        """Opening a camera or loading a model may take longer than a loop is allowed."""
        if usual_us := os.environ.get("WATCHDOG_USEC"):
            self._send(f"WATCHDOG_USEC={RELAXED_US if relaxed else usual_us}")

    def close(self) -> None:
        """Parking and writing up may take longer than the watchdog allows."""
        self._send("STOPPING=1")

    def _send(self, message: str) -> bool:
        if self._address:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(BlockingIOError):
                return bool(sender.sendto(message.encode(), socket.MSG_DONTWAIT, self._address))
        return False
