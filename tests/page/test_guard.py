"""Each refusal, on a server that the test starts on loopback."""

import socket
import stat
from contextlib import closing, contextmanager

import httpx
import pytest
from live.harness import wait_for
from running import running, simulated_config

from sorter.address import Address, links, parse_address
from sorter.errors import InputError
from sorter.home import Home, metrics_token
from sorter.station.station import Station
from sorter.web.guard import MOST_ORDER_BYTES, UPLOAD_LIMITS
from sorter.web.server import Page

OWN = {"X-Sorter": "1"}
ORDER = {"mode": "calibrating"}


class AsIfOnANetwork(Address):
    is_loopback = False


@contextmanager
def served(folder, kind=Address):
    station = Station(Home(folder / "sorter.yaml"))
    page = Page(kind("127.0.0.1", 0), station.home, station)
    with closing(page), httpx.Client(base_url=f"http://{page.address}", timeout=60, trust_env=False) as web:
        web.station, web.address, web.link = station, page.address, page.links()[0]
        yield web


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    with served(tmp_path_factory.mktemp("page")) as web:
        yield web


@pytest.mark.parametrize(
    "headers",
    [
        {},
        OWN | {"Origin": "http://elsewhere.example"},
        OWN | {"Origin": "http://127.0.0.1:1"},
        OWN | {"Origin": "null"},
        OWN | {"Sec-Fetch-Site": "same-site"},
        OWN | {"Host": "rebound.example", "Origin": "http://rebound.example"},
        OWN | {"Host": "localhost.rebound.example"},
    ],
)
def test_another_site_cannot_act(web, headers):
    assert web.post("/api/mode", json=ORDER, headers=headers).status_code == 403
    assert web.station.next_mode is None


@pytest.mark.parametrize("path", ["/api/status", "/api/picture", "/api/backup", "/metrics"])
@pytest.mark.parametrize(
    "headers", [{"Sec-Fetch-Site": "cross-site"}, {"Host": "rebound.example"}, {"Origin": "http://a.example"}]
)
def test_another_site_cannot_read(web, path, headers):
    assert web.get(path, headers=headers).status_code == 403


def test_another_site_can_link_to_it_but_not_frame_it_or_get_leave(web):
    page = web.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert page.status_code == 200 and "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert page.headers["Cross-Origin-Resource-Policy"] == "same-origin"
    asking = web.options("/api/mode", headers={"Origin": "http://a.example", "Access-Control-Request-Method": "POST"})
    assert asking.status_code == 403 and "access-control-allow-origin" not in asking.headers


def test_off_loopback_it_needs_a_token_which_lasts(tmp_path):
    with served(tmp_path, AsIfOnANetwork) as web:
        token = web.link.partition("?token=")[2]
        for path in (
            "/",
            "/app.js",
            "/api/status",
            "/metrics",
            "/health",
            "/?token=wrong",
            "/?token=ñ",
            f"/api/status?token={token}",
        ):
            assert web.get(path).status_code == 401
        monitor = {"Authorization": f"Bearer {metrics_token(token)}"}
        assert web.get("/metrics", headers=monitor).status_code == 200
        assert web.post("/api/mode", json=ORDER, headers=monitor | OWN).status_code == 401
        welcome = web.get(web.link)
        assert (welcome.status_code, welcome.headers["location"]) == (303, "/") and "HttpOnly" in welcome.headers[
            "set-cookie"
        ]
        assert web.post("/api/mode", json=ORDER).status_code == 403  # the cookie alone is not enough
        assert web.post("/api/mode", json=ORDER, headers=OWN).status_code == 200
        cookies = dict(web.cookies)
    assert len(token) >= 20 and stat.S_IMODE((tmp_path / "sorter-data" / "token").stat().st_mode) == 0o600
    with served(tmp_path, AsIfOnANetwork) as web:
        web.cookies.update(cookies)
        assert web.get("/api/status").status_code == 200


@pytest.mark.parametrize(("path", "limit"), [*UPLOAD_LIMITS.items(), ("/api/lots", MOST_ORDER_BYTES)])
def test_an_upload_past_the_limit_is_refused_before_it_is_sent(web, path, limit):
    with socket.create_connection(web.address) as raw:
        raw.sendall(
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nX-Sorter: 1\r\nContent-Length: {limit + 1}\r\n\r\n".encode()
        )
        answer = raw.makefile().read()
    assert " 413 " in answer and "MiB" in answer


def test_an_upload_of_unstated_length_is_refused(web):
    assert web.post("/api/models?name=m", content=iter([b"x"]), headers=OWN).status_code == 411


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("..", "token"),
        ("../..", "sorter.yaml"),
        ("/etc", "passwd"),
        ("good", "../../token"),
        ("good", ".."),
        ("good", "a\0b"),
        ("a\\..\\b", "c"),
    ],
)
def test_names_never_become_paths_outside_their_folder(web, label, name):
    web.station.home.write("teaching/good/a.png", b"")
    web.station.home.token()
    before = sorted(web.station.home.folder.parent.rglob("*"))
    assert web.get("/api/teaching/crop", params={"label": label, "name": name}).status_code == 400
    assert web.post("/api/teaching/crop", json={"label": label, "name": name}, headers=OWN).status_code == 400
    if label != "good":
        moved = {"label": "good", "name": "a.png", "to": label}
        assert web.post("/api/teaching/crop", json=moved, headers=OWN).status_code == 400
    assert web.post("/api/bench/model", json={"name": f"{label}/{name}"}, headers=OWN).status_code == 400
    assert web.get("/%2e%2e/guard.py").status_code == 404
    assert sorted(web.station.home.folder.parent.rglob("*")) == before


def test_a_busy_port_never_stops_sorting(tmp_path, sorter, film):
    with socket.create_server(("127.0.0.1", 0)) as other:
        listen = ("--listen", other.getsockname()[1])
        result = sorter("demo", "--seconds", 4, "--scene", "fast", "--realtime", *listen)
        assert result.exit_code == 0 and "no page for now" in result.stderr and "Simulated score" in result.stdout
        result = sorter("calibrate", "--config", tmp_path / "sorter.yaml", "--source", film / "belt.avi", *listen)
        assert result.exit_code == 2 and "--listen" in result.stderr


def test_no_picture_is_encoded_until_someone_looks(tmp_path):
    with running(tmp_path, "run", "--config", simulated_config(tmp_path)) as machine:
        machine.wait_for_items(1)
        assert "sorter_page_pictures_total 0.0" in machine.web.get("/metrics").text
        wait_for(lambda: machine.web.get("/api/picture").content.startswith(b"\xff\xd8"))
        assert "sorter_page_pictures_total 1.0" in machine.web.get("/metrics").text


@pytest.mark.parametrize(
    ("text", "address", "is_loopback"),
    [
        (None, "127.0.0.1:8080", True),
        ("9000", "127.0.0.1:9000", True),
        ("localhost:1", "127.0.0.1:1", True),
        ("[::1]:9", "[::1]:9", True),
        ("0.0.0.0", "0.0.0.0:8080", False),
        ("::", "[::]:8080", False),
    ],
)
def test_only_loopback_goes_without_a_token(text, address, is_loopback):
    assert (str(parse_address(text)), parse_address(text).is_loopback) == (address, is_loopback)
    assert all(link.endswith("/?token=t") and "0.0.0.0" not in link for link in links(parse_address(text), "t"))


@pytest.mark.parametrize("text", ["pi.example:80", "127.0.0.1:99999", "127.0.0.1:x"])
def test_a_bad_address_is_refused(text):
    with pytest.raises(InputError, match="Cannot listen"):
        parse_address(text)
