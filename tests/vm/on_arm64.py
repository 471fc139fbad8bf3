"""`make test-arm`: the bundle's own wheels replay a film on both Pi releases' Pythons, under arm64 emulation."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sorter.shipped import DEMO_MODEL

PROJECT = Path(__file__).parents[2]
BUNDLE = PROJECT / "dist/sorter-bundle"
# QEMU before 8 shows this computer's own, on which LiteRT crashes.
CPU_INFO = """processor\t: 0
Features\t: fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp
CPU implementer\t: 0x41
CPU architecture: 8
CPU part\t: 0xd0b
"""
VERSIONS = "import platform, numpy, cv2; print(platform.machine(), numpy.__version__, cv2.__version__)"


def run(*command):
    return subprocess.check_output(
        [str(part) for part in command], text=True, cwd="/", env={"PATH": "/usr/bin:/usr/sbin"}
    )


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("release", "python", "numpy"), [("bookworm", "3.11", "1.24.2"), ("trixie", "3.13", "2.2.4")])
def test_a_replay_gives_this_computers_verdicts(sorter, film, tmp_path, release, python, numpy):
    root, site = PROJECT / "build/arm64" / release, tmp_path / "site"
    if not (root / "proc/cpuinfo").exists():
        shutil.rmtree(root, ignore_errors=True)
        root.parent.mkdir(parents=True, exist_ok=True)
        extract = ["--quiet", "--variant=extract", "--arch=arm64", "--skip=check/qemu"]
        subprocess.run(["mmdebstrap", *extract, "--include=python3,libstdc++6,zlib1g", release, root], check=True)
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text(CPU_INFO)
    platforms = {
        f"--platform={tag}" for wheel in BUNDLE.glob("wheels/*.whl") for tag in wheel.stem.split("-")[-1].split(".")
    }
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:", "--no-index"]
    pip.append("--no-warn-conflicts")  # with the packages of this computer
    wanted = [*BUNDLE.glob("sorter-*.whl"), f"numpy=={numpy}"]
    run(*pip, "--find-links", BUNDLE / "wheels", "--python-version", python, *platforms, "--target", site, *wanted)

    environment = ["-E", f"PYTHONHOME={root}/usr", "-E", f"PYTHONPATH={site}"]
    emulated = ["qemu-aarch64", "-cpu", "cortex-a76", "-L", root, *environment, root / f"usr/bin/python{python}"]
    versions = run(*emulated, "-c", VERSIONS)
    assert versions.startswith(f"aarch64 {numpy} ")
    replay = ["run", "--config", film / "sorter.yaml", "--model", DEMO_MODEL, "--items"]
    run(*emulated, "-m", "sorter.cli", *replay, tmp_path / "there.csv")
    assert sorter(*replay, tmp_path / "here.csv").exit_code == 0

    here, there = rows(tmp_path / "here.csv"), rows(tmp_path / "there.csv")
    assert len(here) > 15 and {row["bin"] for row in here} == {"accept", "reject"}
    for key in ("lane", "item", "label", "outcome", "bin"):
        assert [row[key] for row in there] == [row[key] for row in here]
    apart_ms = max(1000 * abs(float(a["gate_s"]) - float(b["gate_s"])) for a, b in zip(here, there, strict=True))
    print(f"\nPython {python}, {versions.strip()}: {len(here)} verdicts alike, gate times within {apart_ms:.1f} ms")
