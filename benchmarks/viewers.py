"""Watch a sorter's page as five browsers do, one of them stalled, until it ends. Prints its memory and lateness.

python benchmarks/viewers.py [PORT]
"""

import http.client
import socket
import sys
import threading
import time
from contextlib import suppress

VIEWERS = 5
PICTURE_EVERY_S, STATUS_EVERY = 0.1, 7  # as the page asks: ten pictures a second, and the status every 0.7 s


def fetch(connection: http.client.HTTPConnection, path: str) -> bytes:
    connection.request("GET", path)
    return connection.getresponse().read()


def watch(port: int, pictures: list[int]) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    with suppress(OSError, http.client.HTTPException):
        while True:
            pictures.append(len(fetch(connection, "/api/picture")))
            if len(pictures) % STATUS_EVERY == 0:
                fetch(connection, "/api/status")
            time.sleep(PICTURE_EVERY_S)


def stalled(port: int) -> socket.socket:
    """It asks for far more than its buffers hold, and never reads."""
    while True:
        stuck = socket.socket()
        stuck.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        if stuck.connect_ex(("127.0.0.1", port)) == 0:
            stuck.sendall(b"GET /api/picture HTTP/1.1\r\nHost: localhost\r\n\r\n" * 400)
            return stuck
        stuck.close()
        time.sleep(0.1)


def main(port: int) -> None:
    seen: list[list[int]] = [[] for _ in range(VIEWERS - 1)]
    samples = []
    with stalled(port), suppress(OSError, http.client.HTTPException):
        for pictures in seen:
            threading.Thread(target=watch, args=(port, pictures), daemon=True).start()
        connection = http.client.HTTPConnection("127.0.0.1", port)
        while True:
            time.sleep(2)
            lines = fetch(connection, "/metrics").decode().splitlines()
            samples.append(dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#")))
    megabytes = [round(float(sample["process_resident_memory_bytes"]) / 1e6) for sample in samples]
    late_ms = [1000 * float(late) for sample in samples if (late := sample.get("sorter_flap_lateness_seconds"))]
    print(f"{sum(map(len, seen))} pictures; resident MB {megabytes[:: max(len(megabytes) // 6, 1)]}", end="")
    print(f"; flap commands late by {late_ms[-1]:.2f} ms at the 99th percentile" if late_ms else "")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 8080)
