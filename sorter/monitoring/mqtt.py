"""Publish a station's status, faults and counts. It has its own threads, so a missing broker costs the loop nothing."""

import json
import secrets
import socket
import threading
import time
from contextlib import suppress
from typing import Any

import structlog
from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion

from sorter.config.schema import MqttConfig
from sorter.errors import InputError
from sorter.files import read_text
from sorter.station.station import Station
from sorter.station.status import brief

LOOK_EVERY_S, COUNTS_EVERY_S = 0.5, 5.0
KEEP_ALIVE_S = 10
LONGEST_RETRY_S = 15
FAREWELL_S = 1.5
MOST_QUEUED = 30

log = structlog.get_logger()


class Publisher:
    def __init__(self, config: MqttConfig, station: Station) -> None:
        self.config, self._station = config, station
        self._topic = (config.topic or f"sorter/{socket.gethostname()}").rstrip("/")
        self._sent: dict[str, str] = {}
        self._closing = threading.Event()
        self._is_complaining = False
        # With a name, a new connection replaces a dead one, whose will would otherwise come later and say "offline".
        self._client = client = Client(CallbackAPIVersion.VERSION2, f"sorter{secrets.token_hex(8)}")
        if path := config.credentials_file:
            lines = read_text(path, "credentials file", 4096).strip("\r\n").splitlines()
            if len(lines) != 2:
                raise InputError(f"{path} must have two lines: the user's name, and then the password.")
            client.username_pw_set(lines[0].strip(), lines[1])
        if config.tls:
            try:
                client.tls_set(str(config.ca_file) if config.ca_file else None)
            except OSError as error:
                raise InputError(f"Cannot use the certificate {config.ca_file}: {error.strerror or error}.") from error
        client.will_set(f"{self._topic}/status", json.dumps({"state": "offline"}), qos=1, retain=True)
        client.max_queued_messages_set(MOST_QUEUED)
        client.reconnect_delay_set(1, LONGEST_RETRY_S)
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        client.on_connect_fail = lambda *_: self._complain("it cannot be reached, or its certificate is not trusted")
        client.connect_async(config.host, config.port or (8883 if config.tls else 1883), KEEP_ALIVE_S)
        client.loop_start()
        self._thread = threading.Thread(target=self._keep_publishing, name="mqtt", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(timeout=3)

    def _connected(self, _client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            self._complain(str(reason))
        else:
            log.info("MQTT connected", topic=self._topic)
            self._sent, self._is_complaining = {}, False  # a restarted broker has forgotten everything

    def _disconnected(self, _client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        """A broker that wants TLS just hangs up on a client without it, and paho tells only this callback."""
        if reason.is_failure:
            self._complain("the connection was closed; if that goes on, check mqtt.tls and mqtt.port")

    def _complain(self, cause: str) -> None:
        if not self._is_complaining:
            log.warning("no MQTT broker; trying again until there is", host=self.config.host, cause=cause)
        self._is_complaining = True

    def _keep_publishing(self) -> None:
        counts_due_s = 0.0
        while not self._closing.wait(LOOK_EVERY_S):
            status = brief(self._station)
            self._publish("faults", status.pop("faults"))
            self._publish("status", status)
            if time.monotonic() >= counts_due_s:
                counts_due_s = time.monotonic() + COUNTS_EVERY_S
                self._publish_counts()
        self._publish_counts()
        if farewell := self._publish("status", {"state": "shut down"}):
            with suppress(RuntimeError):  # the broker went at this very moment
                farewell.wait_for_publish(FAREWELL_S)
        self._client.disconnect()
        self._client.loop_stop()

    def _publish_counts(self) -> None:
        keys, counts = ("lane", "bin", "outcome", "items"), dict(self._station.activity.counts)
        self._publish("counts", [dict(zip(keys, (*key, count), strict=True)) for key, count in counts.items()])

    def _publish(self, name: str, message: object) -> MQTTMessageInfo | None:
        """Each is retained and whole, so nothing need be saved up while the broker is away."""
        text, sent = json.dumps(message), self._sent
        if not self._client.is_connected() or sent.get(name) == text:
            return None
        receipt = self._client.publish(f"{self._topic}/{name}", text, qos=1, retain=True)
        sent[name] = "" if receipt.rc else text
        return None if receipt.rc else receipt
