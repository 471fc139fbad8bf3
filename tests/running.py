"""A real `sorter` process with its page on a free loopback port."""

import re
import subprocess
import sys
from contextlib import contextmanager

import httpx
import yaml
from live.harness import wait_for

from sorter.shipped import DEMO_MODEL
from sorter.simulator.scenes import Scene


def simulated_config(folder, **changes):
    settings = Scene().settings() | {"model": str(DEMO_MODEL)} | changes
    settings["camera"]["source"] = "simulator"
    folder.mkdir(exist_ok=True)
    (folder / "sorter.yaml").write_text("# Mind the left guide.\n" + yaml.safe_dump(settings, sort_keys=False))
    return folder / "sorter.yaml"


class Running:
    def __init__(self, process, log):
        self.process, self._log = process, log
        line = process.stdout.readline()
        assert "The page is at" in line, line + self.log()
        self.link = re.search(r"http://\S+", line)[0]
        self.web = httpx.Client(
            base_url=self.link.partition("?")[0], headers={"X-Sorter": "1"}, timeout=60, trust_env=False
        )

    def log(self):
        return self._log.read_text()

    def get(self, path, **query):
        response = self.web.get(f"/api/{path}", params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def post(self, path, **body):
        response = self.web.post(f"/api/{path}", json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def refusal(self, path, **body):
        response = self.web.post(f"/api/{path}", json=body)
        assert 400 <= response.status_code < 500, response.text
        return response.json()["error"]

    def wait_until(self, **wanted):
        wait_for(lambda: wanted.items() <= self.get("status").items(), every_s=0.05)

    def items(self):
        return sum(lane["items"] for lane in self.get("status").get("lanes", []))

    def wait_for_items(self, more):
        wanted = self.items() + more
        wait_for(lambda: self.items() >= wanted, every_s=0.1)

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)


@contextmanager
def running(folder, *arguments):
    command, log = [sys.executable, "-m", "sorter.cli", *map(str, arguments)], folder / "log.txt"
    with (
        log.open("w") as errors,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        try:
            machine = Running(process, log)
            with machine.web:
                yield machine
        finally:
            process.kill()
    assert "Traceback" not in log.read_text(), log.read_text()
