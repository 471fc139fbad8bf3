"""Against real Mosquitto and Prometheus, which the tests start on loopback."""

import json
import os
import select
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress

import httpx
import pytest
import yaml
from live.harness import wait_for
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from running import running, simulated_config

from sorter.config.schema import MqttConfig
from sorter.monitoring import mqtt
from sorter.shipped import ROOT

RULES = ROOT / "config" / "prometheus-alerts.yml"
NAMES = ("north", "south", "east")


def program(name):
    if not (path := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip(f"{name} is not installed")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def server(*command):
    with subprocess.Popen([str(part) for part in command], stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.fixture
def broker(tmp_path):
    """With TLS and a password. It starts when it is entered, and keeps nothing."""
    mosquitto, port, key, certificate = program("mosquitto"), free_port(), tmp_path / "key.pem", tmp_path / "ca.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [program("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", tmp_path / "passwords", "plant", "clave ñ"], check=True)
    lines = f"user root\nlistener {port} 127.0.0.1\npassword_file {tmp_path}/passwords\n"
    lines += f"certfile {certificate}\nkeyfile {key}\n"
    (tmp_path / "mosquitto.conf").write_text(lines)
    (tmp_path / "credentials").write_bytes("\ufeffplant\r\nclave ñ\r\n".encode())

    @contextmanager
    def listening():
        heard, client = {}, Client(CallbackAPIVersion.VERSION2)
        client.tls_set(str(certificate))
        client.username_pw_set("plant", "clave ñ")
        client.on_connect = lambda *_: client.subscribe("#")
        client.on_message = lambda _, __, message: heard.update({message.topic: json.loads(message.payload)})
        client.connect_async("127.0.0.1", port)
        with server(mosquitto, "-c", tmp_path / "mosquitto.conf"):
            client.loop_start()
            try:
                yield heard
            finally:
                client.disconnect()
                client.loop_stop()

    listening.settings = {
        "host": "127.0.0.1",
        "port": port,
        "ca_file": str(certificate),
        "credentials_file": "../credentials",
    }
    return listening


def states(heard):
    return [heard.get(f"{name}/status", {}).get("state") for name in NAMES]


def test_three_machines_one_killed_and_the_broker_restarted(tmp_path, broker):
    port = free_port()

    def ask(query):
        with suppress(httpx.TransportError, ValueError):
            answer = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": query}, trust_env=False)
            return [series["metric"].get("job") for series in answer.json()["data"]["result"]]
        return []

    with ExitStack() as stack:
        configs = [simulated_config(tmp_path / name, mqtt=broker.settings | {"topic": name}) for name in NAMES]
        machines = [stack.enter_context(running(path.parent, "run", "--config", path)) for path in configs]
        scrape = yaml.safe_load((ROOT / "config" / "prometheus.yml").read_text())
        jobs = [
            scrape["scrape_configs"][0]
            | {"job_name": f"sorter-{name}", "static_configs": [{"targets": [machine.link[7:-1]]}]}
            for name, machine in zip(NAMES, machines, strict=True)
        ]
        often = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        (tmp_path / "scrape.yml").write_text(
            yaml.safe_dump({"global": often, "rule_files": [str(RULES)], "scrape_configs": jobs})
        )
        options = (
            f"--config.file={tmp_path}/scrape.yml",
            f"--storage.tsdb.path={tmp_path}/data",
            f"--web.listen-address=127.0.0.1:{port}",
        )
        stack.enter_context(server(program("prometheus"), *options))

        machines[0].wait_for_items(3)  # with no broker
        with broker() as heard:
            wait_for(lambda: states(heard) == ["sorting"] * 3 and heard.get("north/counts"), every_s=0.2)
            assert heard["north/faults"] is not None and heard["north/counts"][0].keys() == {
                "lane",
                "bin",
                "outcome",
                "items",
            }
        machines[0].wait_for_items(3)
        with broker() as heard:
            wait_for(lambda: states(heard) == ["sorting"] * 3, every_s=0.2)
            wait_for(lambda: len(ask("sum by (job) (sorter_items_total) > 0")) == 3, every_s=0.5)
            metrics = machines[0].web.get("/metrics").content
            machines[1].process.kill()
            wait_for(lambda: ask('ALERTS{alertname="SorterDown"}') == ["sorter-south"], every_s=0.5)
            assert machines[2].stop() == 0
            wait_for(lambda: states(heard) == ["sorting", "offline", "shut down"], every_s=0.2)
        assert "clave" not in machines[0].log()
    assert subprocess.run([program("promtool"), "check", "metrics"], input=metrics).returncode == 0


@pytest.fixture
def publisher(broker, tmp_path, mocker):
    mocker.patch.object(mqtt, "brief", lambda _: {"state": "sorting", "faults": []})
    station = mocker.Mock(**{"activity.counts": {}})
    settings = broker.settings | {"topic": "north", "ca_file": tmp_path / "ca.pem"}
    settings["credentials_file"] = tmp_path / "credentials"
    return lambda **changes: closing(mqtt.Publisher(MqttConfig.model_construct(**settings | changes), station))


def relay(near, far):
    with suppress(OSError):
        while data := (ready := select.select([near, far], [], [])[0][0]).recv(4096):
            (far if ready is near else near).sendall(data)


def test_the_will_of_a_dead_connection_does_not_outlast_its_replacement(broker, publisher):
    with broker() as heard, socket.create_server(("127.0.0.1", 0)) as router, ExitStack() as stack:

        def connection():
            near = stack.enter_context(router.accept()[0])
            far = stack.enter_context(socket.create_connection(("127.0.0.1", broker.settings["port"])))
            threading.Thread(target=relay, args=(near, far), daemon=True).start()
            wait_for(lambda: states(heard)[0] == "sorting")
            heard.clear()
            return near, far

        router.settimeout(20)
        time.sleep(0.5)  # for the broker to listen
        stack.enter_context(publisher(port=router.getsockname()[1]))
        near, far = connection()
        near.shutdown(socket.SHUT_RDWR)  # the broker hears nothing of it
        connection()
        with suppress(OSError):
            far.shutdown(socket.SHUT_RDWR)  # as when its keep-alive runs out
        time.sleep(0.5)
        assert states(heard)[0] != "offline"


def test_a_broker_that_hangs_up_for_want_of_tls_is_reported(broker, publisher, mocker):
    log = mocker.patch.object(mqtt, "log")
    with broker() as heard, publisher():
        wait_for(lambda: heard)
        log.reset_mock()
        with publisher(tls=False):
            wait_for(lambda: log.warning.called)
    assert log.warning.call_count == 1 and "mqtt.tls" in log.warning.call_args.kwargs["cause"]


def test_promtool_accepts_the_shipped_config_and_rules():
    checked = subprocess.run(
        [program("promtool"), "check", "config", ROOT / "config" / "prometheus.yml"], capture_output=True, text=True
    )
    assert checked.returncode == 0 and "5 rules found" in checked.stdout


def test_bad_credentials_are_explained_before_anything_moves(tmp_path, sorter):
    (tmp_path / "credentials").write_text("plant:secret\n")
    config = simulated_config(
        tmp_path, mqtt={"host": "127.0.0.1", "port": free_port(), "credentials_file": "credentials"}
    )
    result = sorter("run", "--config", config)
    assert result.exit_code == 2 and "two lines" in result.stderr and "secret" not in result.stderr
