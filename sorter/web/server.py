"""Serve the page on a thread. The framework is imported there too, so that sorting does not wait for it."""

import gc
import socket
import threading
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from sorter.address import Address, links
from sorter.errors import InputError
from sorter.files import held_lock, made_folder
from sorter.home import Home

if TYPE_CHECKING:
    from sorter.station.grader import Grader
    from sorter.station.station import Station

RETRY_EVERY_S = 5
MOST_CONNECTIONS = 100


class Page:
    """If the port is busy it says so in `failure`, and keeps trying."""

    def __init__(self, address: Address, home: Home, subject: "Station | Grader", wait_s: float = 0) -> None:
        """It loads the framework after `wait_s`, or as soon as `go_ahead` is set. Browsers wait meanwhile."""
        self.go_ahead, self._wait_s = threading.Event(), wait_s
        self.address, self._home, self._subject = address, home, subject
        self.failure: str | None = None
        self._token: str | None = None
        self._held, self._closing = ExitStack(), threading.Event()
        self._server: Any = None
        self._socket = self._listen()
        self._thread = threading.Thread(target=self._serve, name="page", daemon=True)
        self._thread.start()

    def links(self, with_token: bool = True) -> list[str]:
        return links(self.address, self._token if with_token else None)

    def close(self) -> None:
        self._closing.set()
        self.go_ahead.set()
        if self._server:
            self._server.should_exit = True
        self._thread.join(timeout=3)
        self._held.close()

    def _listen(self) -> socket.socket | None:
        try:
            self._token = None if self.address.is_loopback else self._home.token()
            family = socket.AF_INET6 if ":" in self.address.host else socket.AF_INET
            listener = self._held.enter_context(socket.create_server(self.address, family=family))
        except (InputError, OSError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            self.failure = f"Cannot serve the page on {self.address}: {cause}. --listen chooses another address."
            return None
        self.address, self.failure = self.address._replace(port=listener.getsockname()[1]), None
        with suppress(InputError, OSError):  # only `sorter calibrate` needs these, to find the page
            self._held.enter_context(held_lock(made_folder(self._home.folder) / "page.lock", "serving its page"))
            self._home.write("page.address", str(self.address).encode())
        return listener

    def _serve(self) -> None:
        while not self._socket:
            if self._closing.wait(RETRY_EVERY_S):
                return
            self._socket = self._listen()
        self.go_ahead.wait(self._wait_s)
        import uvicorn

        from sorter.web.app import make_app

        config = uvicorn.Config(
            make_app(self._subject, self._token),
            log_config=None,
            log_level="critical",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        gc.freeze()  # a full collection over the framework would stall the flap timer
        if not self._closing.is_set():
            self._server.run([self._socket])
