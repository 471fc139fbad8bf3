"""Data sets as tools and people lay them out."""

import csv
import io
import json
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from train.drawing import write_crops, write_photo

from sorter.errors import InputError
from sorter_train.data.dataset import opened_data
from sorter_train.data.layouts import Part, labelled_in, unpacked
from sorter_train.detectors.boxed import boxed_data


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def photos(root, folders, name="{kind}{number}.jpg"):
    """`folders` maps each to the kind and count of its pictures."""
    rng = np.random.default_rng(0)
    for folder, (kind, count) in folders.items():
        for number in range(count):
            write_photo(root / folder / name.format(kind=kind, number=number), kind, rng)
    return root


def counted(given):
    with unpacked(given) as root:
        return Counter((entry.label, entry.part) for entry in labelled_in(root).entries)


def zipped(folder, path, prefix=""):
    with zipfile.ZipFile(path, "w") as archive:
        for file in sorted(folder.rglob("*.*")):
            archive.write(file, prefix + file.relative_to(folder).as_posix())
        archive.writestr("__MACOSX/._a.jpg", "clutter")
    return path


def in_splits(training, test, ripe="maduro", unripe="verde"):
    kinds = {ripe: "good", unripe: "leaf"}
    return {f"{split}/{label}": (kind, n) for split, n in ((training, 8), (test, 4)) for label, kind in kinds.items()}


SPLIT_COUNTS = {(label, part): n for label in ("maduro", "verde") for part, n in ((Part.TRAINING, 8), (Part.TEST, 4))}


@pytest.mark.parametrize(
    "names",
    [
        ("train_set", "test_set"),
        ("Training Data", "Testing Data"),
        ("entrenamiento", "prueba"),
        ("训练", "测试"),
        ("teach", "test"),
        ("b", "a"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("set/обучение/images", "set/проверка/images"),
    ],
)
def test_splits_are_told_by_their_structure(tmp_path, names):
    assert counted(photos(tmp_path, in_splits(*names))) == SPLIT_COUNTS


@pytest.mark.parametrize(
    ("labels", "inside", "sizes"),
    [
        (("good", "bad"), ("monday", "tuesday"), (12, 4)),
        (("maduro", "verde"), ("lunes", "martes"), (6, 6)),
        (("maduro", "verde"), ("day 1", "day 2"), (12, 4)),
        (("valid", "invalid"), ("a", "b"), (6, 6)),
        (("maduro", "verde"), ("images",), (12, 4)),
    ],
)
def test_labels_that_are_each_kept_by_day_are_not_splits(tmp_path, labels, inside, sizes):
    outer = zip(labels, ("good", "leaf"), sizes, strict=True)
    photos(tmp_path, {f"{label}/{day}": (kind, size) for label, kind, size in outer for day in inside})
    assert counted(tmp_path) == {(label, None): size * len(inside) for label, size in zip(labels, sizes, strict=True)}


def test_splits_may_lie_inside_the_labels_and_batches_above_them(tmp_path):
    photos(tmp_path / "a", {"/".join(key.split("/")[::-1]): one for key, one in in_splits("train", "test").items()})
    assert counted(tmp_path / "a") == SPLIT_COUNTS
    assert counted(photos(tmp_path / "b", in_splits("day 1", "day 2"))) == {("maduro", None): 12, ("verde", None): 12}


@pytest.mark.parametrize(
    "folders",
    [
        {f"{label}/{day}": one for label, one in (("x", ("good", 12)), ("y", ("leaf", 4))) for day in ("mon", "tue")},
        {f"{outer}/{inner}": ("good", 6) for outer in "xy" for inner in "pq"},
        {"entrenamiento/sano": ("good", 8), "prueba/sano": ("good", 4)},
        {"entrenamiento/sano": ("good", 8), "entrenamiento/roto": ("good", 8), "prueba": ("good", 4)},
    ],
)
def test_folders_that_could_be_read_either_way_are_refused(tmp_path, folders):
    with pytest.raises(InputError, match="the labels could be the folders"):
        counted(photos(tmp_path, folders))


@pytest.mark.parametrize("folders", [("good/a", "good/b"), ("sano/day 1", "sano/day 2")])
def test_a_lone_labels_own_folders_are_not_taken_for_labels(tmp_path, folders):
    with pytest.raises(InputError, match="If those are the labels, give"):
        counted(photos(tmp_path, dict.fromkeys(folders, ("good", 2))))


def test_a_folder_around_the_labels_is_not_taken_for_one(tmp_path):
    photos(tmp_path / "Good and bad beans", {"good": ("good", 2), "bad": ("bad", 1)})
    assert counted(tmp_path) == {("good", None): 2, ("bad", None): 1}


@pytest.mark.parametrize("splits", [("training", "testing"), ("entrenamiento", "prueba")])
def test_edge_impulse_names_its_files_by_label(tmp_path, splits):
    for split, count in zip(splits, (8, 4), strict=True):
        for label, kind in (("maduro", "good"), ("verde", "leaf")):
            photos(tmp_path, {split: (kind, count)}, label + ".3k{number}.ingestion-7f.jpg")
    assert counted(tmp_path) == SPLIT_COUNTS


def test_dots_in_names_do_not_overrule_the_labels_folders(tmp_path):
    for tray in ("tray1", "tray2"):
        photos(tmp_path, {"maduro": ("good", 8), "verde": ("leaf", 4)}, tray + ".{number}.jpg")
    assert counted(tmp_path) == {("maduro", None): 16, ("verde", None): 8}


def test_edge_impulse_info_overrules_the_names(tmp_path):
    photos(tmp_path, {"training": ("good", 3)}, "old.{number}.jpg")
    labels = [{"type": "label", "label": "new"}, {"type": "label", "label": 7}, {"type": "unlabeled"}]
    for folder, prefix in ((tmp_path, "training/"), (tmp_path / "training", "")):
        files = [{"path": f"{prefix}old.{n}.jpg", "category": "training", "label": one} for n, one in enumerate(labels)]
        write(folder / "info.labels", json.dumps({"version": 1, "files": files}))
    assert counted(tmp_path) == {("new", Part.TRAINING): 1, ("7", Part.TRAINING): 1}


TRUTH = {f"{number:03d}.jpg": "sano" if number % 3 else "dañado, 2" for number in range(1, 10)}


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("flat"), np.random.default_rng(0)
    for name in TRUTH:
        write_photo(root / "images" / name, "good", rng)
    return root


def read_as_table(root, content):
    table = write(root / "labels.csv", content)
    try:
        return {entry.path.name: entry.label for entry in labelled_in(root).entries}
    finally:
        table.unlink()


@settings(max_examples=150)
@given(
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    header=st.sampled_from([None, ("file", "label"), ("Archivo", "Calidad"), ("id", " Class ")]),
    above=st.sampled_from([[], [["Beans of March"], []], [["sep=;"]], [["Lot", "14"], []]]),
    written=st.sampled_from(["{}.jpg", "{}.JPG", "{}", "images/{}.jpg", "C:\\Users\\a b\\images\\{}.jpg", " {}.png "]),
    drops_zeros=st.booleans(),
    extras=st.sets(st.sampled_from(["mark", "swapped", "numbered", "padded", "spaced", "total", "capital"])),
)
def test_a_table_reads_alike_however_it_is_saved(
    flat, delimiter, ending, quoting, header, above, written, drops_zeros, extras
):
    stems = {name: str(int(name[:3])) if drops_zeros and written == "{}" else name[:3] for name in TRUTH}
    rows = [[written.format(stems[name]), label] for name, label in TRUTH.items()]
    rows[0][1] = rows[0][1].title() if "capital" in extras else rows[0][1]
    rows = [list(header), *rows] if header else rows
    rows = [row[::-1] for row in rows] if "swapped" in extras else rows
    if "numbered" in extras and written != "{}":
        rows = [[str(number) if number or not header else "", *row] for number, row in enumerate(rows)]
    rows = [[*row, "", ""] for row in rows] if "padded" in extras else rows
    rows = [one for row in rows for one in (row, ["", ""])] if "spaced" in extras else rows
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writerows([*(above if header else []), *rows, *[["Total", "90"]] * ("total" in extras)])
    assert read_as_table(flat, "\ufeff" * ("mark" in extras) + text.getvalue()) == TRUTH


def lines(header, row):
    return "\n".join([header, *(row(name, "sano" if label == "sano" else "roto") for name, label in TRUTH.items())])


PLAIN = lines("file,label", lambda name, label: f"{name},{label}")


@pytest.mark.parametrize(
    "text",
    [
        lines("filename, roto, sano", lambda name, label: f"{name}, {int(label == 'roto')}, {int(label == 'sano')}"),
        lines("file;roto;sano", lambda name, label: f"{name};{'x' * (label == 'roto')};{'x' * (label == 'sano')}"),
        lines("file,class,label,grams", lambda name, label: f"{name},{int(label == 'roto')},{label},1.{name[2]}"),
        lines("foto,gramos,clase", lambda name, label: f"{name},1.{name[2]},{label}"),
        lines("file,label,notes", lambda name, label: f'{name},{label},"seen\ntwice"'),
        lines("", lambda name, label: f"{name} {label}"),
        lines(
            "file,roto,sano,n", lambda name, label: f"{name},{int(label == 'roto')},{int(label == 'sano')},{name[1:]}"
        ),
        PLAIN.replace("1.jpg,sano", "1.jpg,Sano."),
        PLAIN.replace("\n", ";;\r\n"),
        f"{PLAIN}\n{PLAIN}\n010.jpg,sano",
    ],
)
def test_the_column_of_labels_is_found(flat, text):
    assert read_as_table(flat, text) == {name: "sano" if one == "sano" else "roto" for name, one in TRUTH.items()}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN.replace("roto", "dañado").encode("cp1252"), "labels.csv is not UTF-8"),
        (PLAIN.encode("utf-16"), "labels.csv is not UTF-8"),
        (PLAIN.encode("utf-16-le"), "labels.csv is not UTF-8"),
        (PLAIN.replace("002.jpg,sano", "002.jpg,"), "line 3: 002.jpg has no label"),
        (PLAIN.replace("002.jpg,sano", "002.jpg,sano, pero roto"), "line 3 has more cells"),
        (PLAIN.replace("002.jpg,sano", '002.jpg,"sano'), "line 3: a quotation mark"),
        (PLAIN.replace("002.jpg,", "002.jpg;"), "line 3 is not laid out like"),
        (PLAIN.replace("file,label", "").replace("2.jpg,sano", "2.jpg,sano, roto"), "line 3 has more cells"),
        (lines("", lambda name, label: f"{name} grano {label}"), "line 2 has more cells"),
        (PLAIN + "\n001.jpg,roto", "001.jpg both 'roto' and 'sano'"),
        (lines("a,b,c", lambda name, label: f"{name},{label},{'xy'[name < '005']}"), "which column.*'b', 'c'"),
        (lines("file,a,b", lambda name, _: f"{name},1,1"), "line 2: 001.jpg has 'a' and 'b'"),
        (lines("file,x,y,w,h,label", lambda name, label: f"{name},1,2,3,4,{label}"), "holds boxes"),
        (lines("", lambda name, label: f"{name},1,2,30,40,{label}"), "which column"),
        (PLAIN.replace("00", "10"), "labels.csv are not understood"),
        ("file\n" + "\n".join(TRUTH), "labels.csv are not understood"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_table_that_is_not_clear_is_refused(flat, content, message):
    with pytest.raises(InputError, match=message):
        read_as_table(flat, content)


def test_namesakes_get_the_label_of_their_own_folders_table(tmp_path):
    photos(tmp_path, {"train": ("good", 3), "test": ("good", 2)}, "{number}.jpg")
    write(tmp_path / "train.csv", "id,label\n0,a\n1,b\n2,a")
    write(tmp_path / "test/_classes.csv", "id,label\n0.jpg,b\n1.jpg,a\n2.jpg,b")
    found = labelled_in(tmp_path)
    assert [(one.path.parent.name, one.label) for one in found.entries] == [
        *zip(["test"] * 2 + ["train"] * 3, "baaba", strict=True)
    ]
    assert len(found.left_out) == 1 and "line 4 names the picture '2.jpg'" in found.left_out[0]
    write(tmp_path / "test/_classes.csv", "")
    with pytest.raises(InputError, match=r"_classes\.csv are not understood"):
        labelled_in(tmp_path)


def test_other_files_leave_class_folders_as_they_are(trainer, tmp_path):
    photos(tmp_path, {"good": ("good", 4), "bad": ("bad", 4)})
    names = [f"{kind}/{kind}{number}.jpg" for kind in ("good", "bad") for number in range(4)]
    write(tmp_path / "grades.csv", "file,label,confidence,outcome\n" + "".join(f"{n},bad,1,sorted\n" for n in names))
    write(tmp_path / "lamps.csv", "file,lamp\n" + "".join(f"{name},{'ab'[n % 2]}\n" for n, name in enumerate(names)))
    write(tmp_path / "notes.txt", "Cosecha del año. See good0.jpg.".encode("cp1252"))
    write(tmp_path / "dataset-metadata.json", '{"title": "beans"}')
    assert trainer("check", tmp_path, "--json", tmp_path / "check.json").exit_code == 0
    assert counted(tmp_path) == {("good", None): 4, ("bad", None): 4}
    write(tmp_path / "labels.csv", "file,label\ngood0.jpg,1\nbad0.jpg,0")
    assert counted(tmp_path) == {("good", None): 4, ("bad", None): 4}
    write(tmp_path / "labels.csv", "file,label\ngood0.jpg,good\ngood1.jpg,bad")
    with pytest.raises(InputError, match=r"good1\.jpg 'bad', but its folder does not"):
        counted(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("images/good0.json", '{"shapes": []}', "good0.json are not understood"),
        ("a.xml", "<annotations>" + '<image name="good0.jpg"/>' * 3 + "</annotations>", "a.xml are not understood"),
        ("a.yaml", "good0.jpg: a\ngood1.jpg: b\ngood2.jpg: a", "a.yaml are not understood"),
        ("labels.xlsx", b"PK", "labels.xlsx are not understood"),
        ("labels.jsonl", '{"id": 1}', "labels.jsonl are not understood"),
        ("a.json", '{"images": [\n', r"a\.json, line 2: this is not valid JSON"),
        ("a.json", "[" * 200_000, "a.json is nested too deeply"),
        ("a.json", '{"images": [{"id": 1}], "categories": []}', r"images\[0\].file_name"),
        ("good0.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>', "declares XML entities"),
        ("good0.xml", "<annotation><object><name>a</name></object></annotation>", "bndbox/xmin"),
        ("images/good0.txt", "a fine bean", r"good0\.txt, line 1"),
        ("images/good0.txt", "0 .5 .5 .1 .1", "no data.yaml or classes.txt"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_annotations_that_are_not_understood_are_refused_by_name(tmp_path, name, content, message):
    write(photos(tmp_path, {"images": ("good", 3)}) / name, content)
    with pytest.raises(InputError, match=message):
        counted(tmp_path)


SIZE, NAMES = (200, 100), ["sano", "dañado"]
BOXES = {"a.b.jpg": [(0, 100, 20, 180, 60), (1, 0, 0, 50, 50)], "c d.jpg": [(1, 10, 30, 40, 90)]}


def yolo_lines(boxes):
    rows = ((n, (x0 + x1) / 400, (y0 + y1) / 200, (x1 - x0) / 200, (y1 - y0) / 100) for n, x0, y0, x1, y1 in boxes)
    return "".join(" ".join(map(str, row)) + "\r\n" for row in rows)


def labelimg(root):
    write(root / "classes.txt", "\ufeff" + "\r\n".join(NAMES))
    for name, boxes in BOXES.items():
        write((root / name).with_suffix(".txt"), yolo_lines(boxes))
    return root


def cvat_yolo(root):
    labelimg(root / "obj_train_data").joinpath("classes.txt").rename(root / "obj.names")
    write(root / "train.txt", "".join(f"data/obj_train_data/{name}\n" for name in BOXES))
    return root / "obj_train_data"


def voc(root):
    for name, boxes in BOXES.items():
        objects = "".join(
            f"<object><name>{NAMES[n]}</name><bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin><xmax>{x1}.0</xmax>"
            f"<ymax> {y1} </ymax></bndbox></object>"
            for n, x0, y0, x1, y1 in boxes
        )
        size = "<size><width>0</width><height>0</height></size>"
        text = f"<annotation><filename>renamed.jpg</filename>{size}{objects}</annotation>"
        write((root / "Annotations" / name).with_suffix(".xml"), text)
    write(root / "ImageSets/Main/train.txt", "a.b\nc d\n")
    write(root / "ImageSets/Main/sano_train.txt", "a.b  1\nc d -1\n")
    return root / "JPEGImages"


def coco(root, size=SIZE, boxes=BOXES):
    content = {
        "categories": [{"id": 0, "name": "beans"}, *({"id": 9 - n, "name": name} for n, name in enumerate(NAMES))],
        "images": [{"id": name, "file_name": name, "width": size[0], "height": size[1]} for name in boxes],
        "annotations": [
            {"image_id": name, "category_id": 9 - n}
            | ({"bbox": [x0, y0, x1 - x0, y1 - y0]} if n else {"bbox": [], "segmentation": [[x0, y0, x1, y0, x1, y1]]})
            for name in boxes
            for n, x0, y0, x1, y1 in boxes[name]
        ],
    }
    write(root / "annotations/instances_default.json", json.dumps(content))
    return root / "images"


def edge_impulse(root):
    boxes = {
        name: [{"label": NAMES[n], "x": x0, "y": y0, "width": x1 - x0, "height": y1 - y0} for n, x0, y0, x1, y1 in own]
        for name, own in BOXES.items()
    }
    write(root / "training/bounding_boxes.labels", json.dumps({"version": 1, "boundingBoxes": boxes}))
    return root / "training"


def table_of_boxes(root):
    rows = (f"{name},{NAMES[n]},{x0},{y0},{x1},{y1}\n" for name in BOXES for n, x0, y0, x1, y1 in BOXES[name])
    write(root / "_annotations.csv", "filename,class,xmin,ymin,xmax,ymax\n" + "".join(rows))
    return root


def two_formats(root):
    coco(root)
    return labelimg(root / "images")


def boxed_set(root, layout):
    folder = layout(root)
    folder.mkdir(exist_ok=True)
    for name in BOXES:
        Image.new("RGB", SIZE).save(folder / name)
    return root


@pytest.mark.parametrize("prefix", [None, "", "test export/"])
@pytest.mark.parametrize("layout", [labelimg, cvat_yolo, voc, coco, edge_impulse, table_of_boxes, two_formats])
def test_every_format_gives_the_same_boxes_zipped_or_not(tmp_path, layout, prefix):
    root = boxed_set(tmp_path / "set", layout)
    with opened_data(root if prefix is None else zipped(root, tmp_path / "a.zip", prefix), 32) as data:
        assert not data.unreadable and {one.entry.part for one in data.examples} <= {None, Part.TRAINING}
        read = [
            (one.entry.path.name, NAMES.index(one.label), *np.multiply(one.entry.box, SIZE * 2).round(6))
            for one in data.examples
        ]
    assert read == [(name, *box) for name in BOXES for box in BOXES[name]]


def test_formats_that_disagree_are_refused(tmp_path):
    write(boxed_set(tmp_path, two_formats) / "images/c d.txt", "0 .5 .5 .1 .1")
    with pytest.raises(InputError, match=r"c d\.txt and .*\.json give c d\.jpg different labels"):
        counted(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n".join(["зрелый", "гнилой"]).encode("cp1251"), "classes.txt is not UTF-8"),
        ("sano\n\ndañado", r"classes\.txt, line 2 is blank"),
    ],
)
def test_a_list_of_classes_is_never_guessed_at(tmp_path, content, message):
    write(boxed_set(tmp_path, labelimg) / "classes.txt", content)
    with pytest.raises(InputError, match=message):
        counted(tmp_path)


def test_each_folder_of_labelimg_has_its_own_classes(tmp_path):
    boxed_set(tmp_path / "monday", labelimg)
    write(boxed_set(tmp_path / "tuesday", labelimg) / "classes.txt", "roto\nsano")
    assert counted(tmp_path) == {("sano", None): 3, ("dañado", None): 2, ("roto", None): 1}


@pytest.mark.parametrize("as_stored", [False, True])
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_a_box_stays_on_its_item_in_a_sideways_photograph(tmp_path, orientation, as_stored):
    picture, exif = Image.new("RGB", SIZE), Image.Exif()
    picture.paste((255, 255, 255), (120, 10, 180, 40))
    exif[0x0112] = orientation
    picture.save(tmp_path / "a.png", exif=exif)
    shown = picture if as_stored else ImageOps.exif_transpose(Image.open(tmp_path / "a.png"))
    coco(tmp_path, shown.size, {"a.png": [(1, *shown.getbbox())]})
    with opened_data(tmp_path, 32) as data:
        cut = data.examples[0].cutout().bgr
    assert cut.shape == (60, 30, 3) and (cut == 255).all()


def test_a_detector_takes_a_zip_of_boxes(tmp_path):
    rng = np.random.default_rng(0)
    write(tmp_path / "set/classes.txt", "bean")
    for number in range(10):
        write(write_photo(tmp_path / f"set/{number}.jpg", "good", rng).with_suffix(".txt"), "0 .5 .5 .8 .8")
    with unpacked(zipped(tmp_path / "set", tmp_path / "a.zip")) as root:
        data = boxed_data(root, None, 0)
        assert [picture.bgr().shape for picture in data.training + data.validation] == [(56, 56, 3)] * 10


@pytest.mark.parametrize("prefix", ["", "Granos año/", "a\\b\\"])
def test_a_zip_of_folders_reads_as_the_folders_do(tmp_path, prefix):
    root = photos(tmp_path / "set", in_splits("entrenamiento", "prueba"))
    assert counted(zipped(root, tmp_path / "a.zip", prefix)) == SPLIT_COUNTS


def test_a_zip_that_cannot_be_used_is_refused_by_its_own_name(tmp_path):
    whole = zipped(photos(tmp_path / "set", {"": ("good", 2)}), tmp_path / "flat.zip")
    with zipfile.ZipFile(tmp_path / "large.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/b.png", "")
        archive.filelist[0].file_size = 2**31 - 1
    cases = {
        whole: "flat.zip holds pictures but no labels",
        write(tmp_path / "cut.zip", whole.read_bytes()[:-200]): "cut.zip is cut off",
        write(tmp_path / "old.zip", whole.read_bytes().replace(b"good0", b"da\xa4a0")): "old.zip are not UTF-8",
        tmp_path / "large.zip": "past its limit",
        write(tmp_path / "labels.csv", "a,b"): "not a folder or a zip",
    }
    for path, message in cases.items():
        with pytest.raises(InputError, match=message):
            counted(path)


def test_a_lone_label_is_taught_only_when_that_is_meant(trainer, tmp_path, mocker):
    from sorter_train.learning import fitting

    taught = mocker.patch.object(fitting, "fit_split", side_effect=InputError("training began"))

    def is_taught(root, *options):
        return "training began" in trainer("fit", root, "--out", tmp_path / "m", *options).stderr

    mixed = photos(tmp_path / "mixed", {"images": ("good", 8)})
    assert "--good 'images'" in trainer("fit", mixed, "--out", tmp_path / "m").stderr and not taught.called
    assert is_taught(mixed, "--good", "images") and is_taught(photos(tmp_path / "named", {"good": ("good", 8)}))
    captured = write_crops(tmp_path / "captured", {"leaf": 8})
    assert is_taught(captured)
    write(captured / "bad/broken.png", "")
    assert "No picture of 'bad'" in trainer("fit", captured, "--out", tmp_path / "m").stderr


@pytest.mark.real_data
def test_sets_as_they_were_brought(real_data, tmp_path):
    sets = real_data / "as-brought" / "sets"
    for name in ("train-set", "csv-flat", "csv-roboflow", "edge-impulse", "download.zip"):
        with opened_data(sets / name, 32) as data:
            assert data.counts == {"bad": 30, "good": 30}
    first, *others = (
        sorted(labelled_in(sets / name).entries, key=lambda entry: entry.path.name)
        for name in ("labelimg", "voc", "coco-roboflow")
    )
    assert len({entry.path for entry in first}) == 20 and {entry.label for entry in first} == {"Black FFB", "Red FFB"}
    for other in others:
        assert [(one.path.name, one.label) for one in other] == [(one.path.name, one.label) for one in first]
        assert np.allclose([one.box for one in other], [one.box for one in first], atol=1 / 416)
    for old, new in (("train_set", "entrenamiento"), ("test_set", "prueba")):
        for label, name in (("good", "bueno"), ("bad", "malo")):
            (folder := Path(tmp_path, new, name)).mkdir(parents=True)
            for picture in (sets / "train-set" / old / label).iterdir():
                shutil.copyfile(picture, folder / picture.name)
    assert {label for label, _ in counted(tmp_path)} == {"bueno", "malo"}
