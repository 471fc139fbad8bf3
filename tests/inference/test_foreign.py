import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inference.tiny_models import Graph, red_or_blue

from sorter.config.schema import ModelDetails, Product
from sorter.errors import InputError
from sorter.inference import network
from sorter.shipped import ROOT
from sorter.sorting.judge import Judge
from sorter.vision.crop import Cutout

RED, BLUE = (Cutout(np.full((40, 60, 3), bgr, np.uint8)) for bgr in ((30, 30, 200), (200, 30, 60)))
SOFTMAX = ("SOFTMAX", (1, 2))


def grades(path, **details):
    judge = Judge.from_file(path, Product(model_details=ModelDetails(**details)))
    return [(verdict.label, verdict.outcome) for verdict in map(judge.grade, (RED, BLUE))]


def test_teachable_machine_needs_only_its_labels_file(tmp_path):
    (tmp_path / "labels.txt").write_bytes("\ufeff0 maduro rojo\r\n1 azul añil\r\n\r\n".encode())
    graph = red_or_blue(-1, 1, (1, 224, 224, 3), name="serving_default_sequential_1_input:0").then(*SOFTMAX)
    assert grades(graph.save(tmp_path / "model_unquant.tflite")) == [("maduro rojo", "sorted"), ("azul añil", "sorted")]


def test_an_ultralytics_classifier_says_all_inside_the_file(tmp_path):
    inside = {"metadata.json": json.dumps({"task": "classify", "names": {"0": "red", "1": "blue"}})}
    graph = red_or_blue(0, 1, (1, 3, 32, 32), channels_first=True).then(*SOFTMAX)
    assert grades(graph.save(tmp_path / "m.tflite", **inside)) == [("red", "sorted"), ("blue", "sorted")]


@pytest.mark.parametrize(
    ("span", "options", "given"),
    [
        ((0, 255), {}, "0..255"),
        ((-1, 1), {}, "-1..1"),
        ((0, 1), {"dtype": np.int8, "quantization": (1 / 255, -128)}, None),
        ((0, 255), {"dtype": np.int8, "quantization": (1, -128)}, None),
        ((-1, 1), {"dtype": np.uint8, "quantization": (1 / 127.5, 127)}, None),
        ((0, 1), {"dtype": np.int8, "quantization": (0.0186, -14)}, "0..1"),
    ],
)
@pytest.mark.parametrize("softmax", [False, True])
def test_every_precision_agrees_and_unknown_scaling_is_asked_for(tmp_path, span, options, given, softmax):
    graph = red_or_blue(*span, **options)
    path = (graph.then(*SOFTMAX) if softmax else graph).save(tmp_path / "m.tflite")
    assert grades(path, labels=["red", "blue"], input=given) == [("red", "sorted"), ("blue", "sorted")]
    if given:
        with pytest.raises(InputError, match=r"how pixel values were scaled.*`input:`"):
            grades(path)


@pytest.mark.parametrize(
    ("span", "mean", "deviation"), [((0, 1), 0, 255), ((-1, 1), 127, 128), ((0, 255), [0, 0, 0], [1, 1, 1])]
)
def test_model_maker_says_all_inside_the_file_whatever_lies_beside_it(tmp_path, span, mean, deviation):
    (tmp_path / "labels.txt").write_text("ripe\nunripe\n")
    inside = {"about.txt": "a\nb", "translated.txt": "rojo\nazul", "kinds.txt": "red\r\nblue\r\n"}
    path = red_or_blue(*span).then(*SOFTMAX).described("kinds.txt", mean, deviation).save(tmp_path / "m", **inside)
    assert grades(path) == grades(path, labels=["x", "y"]) == [("red", "sorted"), ("blue", "sorted")]


def test_a_label_that_is_packed_twice_is_numbered(tmp_path):
    path = red_or_blue(0, 1).save(tmp_path / "m.tflite", **{"labels.txt": "crane\ncrane"})
    assert grades(path, input="0..1") == [("crane", "sorted"), ("crane 1", "sorted")]


@given(st.lists(st.tuples(st.integers(0, 199), st.integers(0, 255)), min_size=1, max_size=6))
def test_damaged_metadata_never_crashes(tmp_path_factory, damage):
    graph = red_or_blue(0, 1).described("labels.txt", 0, 255)
    for at, value in damage:
        graph.model.buffers[-1].data[at] = value
    path = graph.save(tmp_path_factory.getbasetemp() / "damaged.tflite", **{"labels.txt": "red\nblue"})
    try:
        assert [label for label, _ in grades(path)] == ["red", "blue"]
    except InputError as error:
        assert "damaged.tflite" in str(error)


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize("options", [{}, {"dtype": np.int8, "quantization": (1 / 255, -128)}])
def test_a_grey_classifier_is_shown_the_pictures_brightness(tmp_path, channels_first, options):
    graph = Graph((1, 1, 24, 32) if channels_first else (1, 24, 32, 1), **options)
    # The brightness of RED is 81 of 255, and of BLUE 58. By the mean of their colours, BLUE is the brighter.
    path = graph.linear([[255], [0]], [-70, 0], channels_first).save(tmp_path / "m.tflite")
    assert grades(path, labels=["light", "dark"], input="0..1") == [("light", "sorted"), ("dark", "sorted")]


def test_a_slip_in_the_list_of_labels_is_laid_to_that_file(tmp_path):
    path = red_or_blue(0, 1).save(tmp_path / "m.tflite")
    (tmp_path / "labels.txt").write_text("\nred\n \nblue\n\n")
    assert grades(path, input="0..1") == [("red", "sorted"), ("blue", "sorted")]
    slips = {"red\n\nblue\ngreen": ", line 2 is blank", "red": " has 1 labels", "red\nred": " has the label 'red' more"}
    for text, message in slips.items():
        (tmp_path / "labels.txt").write_text(text)
        with pytest.raises(InputError, match=rf"labels\.txt{message}"):
            grades(path, input="0..1")
        assert grades(path, input="0..1", labels=["a", "b"])[0] == ("a", "sorted")


def test_one_sigmoid_is_the_chance_of_the_second_label(tmp_path):
    path = Graph((1, 8, 8, 3)).linear([(40, 0, 0)], [-20]).then("LOGISTIC", (1, 1)).save(tmp_path / "m.tflite")
    assert grades(path, input="0..1") == [("1", "sorted"), ("0", "sorted")]


def test_independent_scores_are_never_made_to_look_sure(tmp_path):
    graph = Graph((1, 8, 8, 3)).linear(np.zeros((2, 3)), [-3, -12]).then("LOGISTIC", (1, 2))
    path = graph.save(tmp_path / "m.tflite")
    with pytest.raises(InputError, match="ends in LOGISTIC"):
        grades(path, input="0..1")
    assert grades(path, input="0..1", output="probabilities") == [("0", "unknown")] * 2


def test_a_file_that_xnnpack_refuses_still_runs(tmp_path, mocker):
    real = network.Interpreter

    def refusing(**options):
        if options["experimental_op_resolver_type"] == network.OpResolverType.AUTO:
            raise RuntimeError("failed to create XNNPACK runtime")
        return real(**options)

    mocker.patch.object(network, "Interpreter", refusing)
    assert grades(red_or_blue(0, 1).save(tmp_path / "m.tflite"), input="0..1") == [("0", "sorted"), ("1", "sorted")]


def of_any_size():
    graph = red_or_blue(0, 1, (1, 1, 1, 3))
    graph.graph.tensors[0].shapeSignature = [-1, -1, -1, 3]
    return graph


def failing_as_it_runs():
    graph = red_or_blue(0, 1)
    return graph.then("GATHER", (1, 2), graph.constant([7], np.int32))


@pytest.mark.parametrize(
    ("graph", "inside", "details", "message"),
    [
        (lambda: Graph((1, 8, 8, 3)).then("CUSTOM", (1, 2), custom="edgetpu-custom-op"), {}, {}, "Edge TPU"),
        (lambda: Graph((1, 8, 8, 3)).then("CUSTOM", (1, 2), custom="FlexErf"), {}, {}, "LiteRT lacks"),
        (lambda: Graph((1, 8, 8, 3)).then("CUSTOM", (1, 2), custom="Private"), {}, {}, "LiteRT lacks"),
        (of_any_size, {}, {"input": "0..1"}, "what size of picture"),
        (failing_as_it_runs, {}, {"input": "0..1"}, "cannot be run"),
        (lambda: Graph((1, 49, 10, 1)).then("LOGISTIC", (1, 49, 10, 1)), {}, {}, "one colour picture"),
        (lambda: Graph((1, 8, 8, 3)).then("LOGISTIC", (1, 8, 8, 3)), {}, {}, "neither a classifier nor.*FOMO.*fit"),
        (lambda: red_or_blue(0, 1).described("a.txt", 0, 255), {}, {}, "a.txt, are missing"),
        (lambda: red_or_blue(0, 1).described("a.txt", 100, 1), {"a.txt": "a\nb"}, {}, r"the mean \[100.0\]"),
        (lambda: red_or_blue(0, 1), {}, {"labels": ["a", "b", "c"], "input": "0..1"}, "2 classes, but 3 labels"),
        (lambda: red_or_blue(0, 1), {}, {"output": "yolov8", "input": "0..1"}, "labels"),
        (lambda: red_or_blue(0, 1), {"meta.txt": "__import__('os')"}, {}, "damaged meta.txt"),
        (lambda: red_or_blue(0, 1), {"metadata.json": '{"task": "segment"}'}, {}, "task 'segment'"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_cause(tmp_path, graph, inside, details, message):
    with pytest.raises(InputError, match=message):
        grades(graph().save(tmp_path / "m.tflite", **inside), **details)


def test_classify_takes_the_details_as_options(sorter, tmp_path):
    cv2.imwrite(str(tmp_path / "red.png"), RED.bgr)
    command = ("classify", tmp_path / "red.png", "--model", red_or_blue(-1, 1).save(tmp_path / "m.tflite"))
    assert "\tred\t" in sorter(*command, "--input=-1..1", "--label", "red", "--label", "blue").stdout
    for options in ((), ("--input", "0-1")):
        result = sorter(*command, *options)
        assert result.exit_code == 2 and "--input" in result.stderr and "0..255" in result.stderr


@pytest.mark.real_data
def test_real_classifiers_show_their_own_scaling(real_data):
    def card(name):
        return Judge.from_file(real_data / "models" / f"{name}.tflite", Product()).model.card

    cards = [card("vww_96_int8"), card("pretrainedResnet_quant")]
    assert [(c.input_range, c.output, len(c.labels)) for c in cards] == [
        ("0..1", "probabilities", 2),
        ("0..255", "probabilities", 10),
    ]
    with pytest.raises(InputError, match="one colour picture"):
        card("kws_ref_model")
    flowers, tyres = card("../as-brought/models/flowers/model"), card("../as-brought/models/tyres/trained")
    assert (flowers.labels[0], flowers.input_range, tyres.labels) == ("daisy", "0..1", ["flat", "full", "no-tire"])


@pytest.mark.parametrize(
    ("bgr", "label", "outcome"),
    [
        ((60, 70, 190), "good_state", "sorted"),
        ((72, 60, 190), "good_state", "sorted"),  # its hue is just the other side of red
        ((10, 11, 22), "bad_state", "sorted"),
        ((60, 160, 70), "good_state", "unknown"),
        ((120, 120, 120), "good_state", "unknown"),
    ],
)
def test_the_papers_colour_rule(bgr, label, outcome):
    judge = Judge.from_file(ROOT / "config" / "pajuro-colours.yaml", Product())
    verdict = judge.grade(Cutout(np.full((30, 30, 3), bgr, np.uint8)))
    assert (verdict.label, verdict.outcome) == (label, outcome)


def test_overlapping_colours_are_unsure_and_a_typo_is_located(tmp_path):
    (path := tmp_path / "rule.yaml").write_text("colours:\n  red: {hue: [0.9, 0.1]}\n  bright: {value: [0.5, 1]}\n")
    assert grades(path) == [("red", "unsure"), ("bright", "sorted")]
    path.write_text("colours:\n  red: {heu: [0.9, 0.1]}\n")
    with pytest.raises(InputError, match=r"line 2.*Did you mean 'hue'"):
        grades(path)
