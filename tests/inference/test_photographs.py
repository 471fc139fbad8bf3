import csv
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

from sorter.errors import InputError
from sorter.records.crops import read_crop
from sorter.shipped import DEMO_MODEL, PAPER_CONFIG
from sorter.vision.crop import BACKDROP

ORIENTATION = 0x0112


@pytest.fixture
def picture():
    rgb = np.full((60, 80, 3), 200, np.uint8)
    rgb[:30, :40] = (180, 60, 50)
    return Image.fromarray(rgb)


def read(path):
    return read_crop(path)[0].bgr.astype(int)


@pytest.mark.parametrize(
    ("name", "mode"), [("a.JPG", "RGB"), ("a.jpg", "CMYK"), ("a.png", "RGBA"), ("a.png", "P"), ("ñ.tif", "RGB")]
)
def test_every_way_of_saving_reads_alike(picture, tmp_path, name, mode):
    (picture.quantize() if mode == "P" else picture.convert(mode)).save(tmp_path / name)
    assert np.abs(read(tmp_path / name)[..., ::-1] - np.asarray(picture)).mean() < 2


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_large_sideways_photograph_comes_upright_and_small(picture, tmp_path, name):
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    picture.resize((2000, 1500)).rotate(90, expand=True).save(tmp_path / name, exif=exif, icc_profile=profile)
    bgr = read(tmp_path / name)
    assert bgr.shape == (480, 640, 3) and np.abs(bgr[100, 100] - (50, 60, 180)).max() <= 2


def test_heic_comes_upright(picture):
    # The file is this same picture, saved on its side; the base install can read HEIC but not write it.
    bgr = read(Path(__file__).with_name("sideways.heic"))
    assert np.abs(bgr[..., ::-1] - np.asarray(picture)).mean() < 3


def test_grey_of_either_depth_and_transparency(picture, tmp_path):
    grey = np.asarray(picture.convert("L"))
    Image.fromarray(grey).save(tmp_path / "8.png")
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "16.png")
    assert np.abs(read(tmp_path / "8.png") - read(tmp_path / "16.png")).max() <= 1
    picture.putalpha(0)
    picture.save(tmp_path / "clear.png")
    assert (read(tmp_path / "clear.png") == BACKDROP).all()


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_000, 60_000])
def test_a_picture_past_the_limit_is_refused_before_it_is_decoded(picture, tmp_path, side):
    picture.save(tmp_path / "a.png")
    content = bytearray((tmp_path / "a.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match="120 megapixels"):
        read(tmp_path / "a.png")


@pytest.fixture(scope="module")
def crops(sorter, film, tmp_path_factory):
    folder = tmp_path_factory.mktemp("captured")
    assert sorter("capture", "--config", film / "sorter.yaml", "--label", "mixed", "--out", folder).exit_code == 0
    return folder


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_classify_grades_routes_and_tallies(sorter, crops, tmp_path):
    result = sorter("classify", crops, "--model", DEMO_MODEL, "--config", PAPER_CONFIG, "--csv", tmp_path / "a.csv")
    rows = rows_of(tmp_path / "a.csv")
    assert result.exit_code == 0 and len(rows) == len(list(crops.glob("*/*.png")))
    assert {(row["label"], row["bin"]) for row in rows} == {("good_state", "accept"), ("bad_state", "reject")}
    for row in rows:
        is_red = read_crop(crops / row["file"])[0].bgr[..., 2].min() > 60
        assert row["label"] == "bad_state" or is_red
    good = sum(row["label"] == "good_state" for row in rows)
    assert ["good_state", str(good)] in [line.split()[:2] for line in result.stdout.splitlines()]


def test_classify_grades_the_rest_when_one_file_is_broken(sorter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (50, 50), (60, 150, 50)).save("=leaf.png")
    (tmp_path / "broken.jpg").write_bytes(b"")
    result = sorter("classify", ".", "--model", DEMO_MODEL, "--csv", "a.csv")
    assert result.exit_code == 2 and "broken.jpg" in result.stderr
    outcomes = [(row["file"], row["outcome"]) for row in rows_of(tmp_path / "a.csv")]
    assert outcomes == [("'=leaf.png", "unknown"), ("broken.jpg", "fault")]


def test_classify_refuses_bad_input_and_overwrites_no_picture(sorter, picture, tmp_path):
    picture.save(path := tmp_path / "a.png")
    for arguments in ([tmp_path / "absent"], [path, "--accept-from", 90], [tmp_path, "--csv", path]):
        result = sorter("classify", *arguments, "--model", DEMO_MODEL)
        assert result.exit_code == 2 and result.stderr.startswith("Error: ")
    assert read(path).shape == (60, 80, 3)
