"""`sorter classify`: a verdict for each photograph, or each item on a tray, and a tally."""

import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from queue import SimpleQueue

import structlog
from pydantic import ValidationError
from rich import box
from rich.table import Column, Table

from sorter.cli.terminal import print_link, progress_bar, results
from sorter.config.checks import label_problems
from sorter.config.loading import first_problem, load_config
from sorter.config.schema import ModelDetails, Product
from sorter.errors import InputError
from sorter.files import as_text, check_outputs
from sorter.home import Home
from sorter.inference.colour_rule import ColourRule
from sorter.inference.tray import TRAY_SIDE_PX, tray_in
from sorter.records.crops import read_crop
from sorter.records.photographs import pictures_under
from sorter.records.tables import CsvFile
from sorter.sorting.gate import Gate, Outcome, Verdict
from sorter.sorting.judge import Judge
from sorter.vision.crop import Cutout

log = structlog.get_logger()

UNREADABLE = Verdict("", 0.0, Outcome.FAULT)
NOT_WHOLE = Verdict("", 0.0, Outcome.CROWDED)


def run_classify(places: list[Path], judge: Judge, csv: Path | None, config: Path | None) -> None:
    model = judge.path
    paths = _pictures(places)
    check_outputs([csv], [model, config, *paths])
    tally: Counter[str] = Counter()
    unreadable, unscaled = [], 0
    with ExitStack() as stack:
        header = "file,label,confidence,outcome" + ",bin" * bool(config) + ",item,x_share,y_share"
        table = stack.enter_context(CsvFile(csv, header)) if csv else None
        for path in stack.enter_context(progress_bar()).track(paths, description="pictures") if table else paths:
            try:
                cutout = read_crop(path)[0]
                grades = _grades(path, cutout, judge)
                unscaled += cutout.mm_per_pixel is None and len(grades) == 1
            except InputError as error:
                unreadable.append(str(error))
                grades = [(UNREADABLE, [])]
            name = str(path).encode(errors="replace").decode()  # a file's name need not be valid text
            for verdict, place in grades:
                tally[verdict.label if verdict.outcome is Outcome.SORTED else f"({verdict.outcome})"] += 1
                row = [name, verdict.label, f"{verdict.confidence:.6f}", verdict.outcome, *[verdict.bin] * bool(config)]
                if table:
                    table.write_row([as_text(cell) for cell in row] + (place or [""] * 3))
                else:
                    print(*row, *place, sep="\t")
    _print_tally(tally, judge.gate)
    if unscaled and judge.model.card.window_mm:
        log.warning("this model was taught on the belt, so it misjudges photographs; fit one on photographs")
    if unreadable:
        others = f" Nor can {len(unreadable) - 1} more be read." if unreadable[1:] else ""
        raise InputError(f"{unreadable[0]}{others} The outcome of each is `fault`.")


def serve_grader(judge: Judge, listen: str | None) -> None:
    from sorter.address import parse_address
    from sorter.cli.signals import obeying_signals
    from sorter.station.grader import Grader
    from sorter.web.server import Page

    home, stopping = Home(Path("grading")), SimpleQueue[None]()
    grader = Grader(judge, home)
    with obeying_signals(lambda: stopping.put(None)), closing(Page(parse_address(listen), home, grader)) as page:
        if page.failure:
            raise InputError(page.failure)
        print_link(page.links())
        print(f"Corrected photographs go to {grader.teaching.folder}. Ctrl-C ends.", flush=True)
        while stopping.empty():
            time.sleep(0.1)
    if tally := +Counter({grade or "(unsure)": count for grade, count in grader.tally.items()}):
        _print_tally(tally, judge.gate)


def chosen_judge(model: Path, accept_from: float | None, config: Path | None, details: dict[str, object]) -> Judge:
    """Options come before the config."""
    file = load_config(config) if config else None
    product = file.config if file else Product.model_validate({})
    if accept_from is not None and not 0 < accept_from <= 1:
        raise InputError(f"--accept-from is a confidence above 0 and up to 1, such as 0.9; it is {accept_from}.")
    confidence = product.confidence.model_copy(update={"accept_from": accept_from or product.confidence.accept_from})
    try:
        given = {key: value for key, value in details.items() if value}
        model_details = ModelDetails.model_validate(product.model_details.model_dump() | given)
    except ValidationError as error:
        where, problem = first_problem(ModelDetails, error)
        raise InputError(f"--{where[0]}: {problem}") from error
    product = product.model_copy(update={"confidence": confidence, "model_details": model_details})
    judge = Judge.from_file(model, product)
    if file:
        file.refuse(label_problems(product, judge.labels))
    return judge


def _grades(path: Path, cutout: Cutout, judge: Judge) -> list[tuple[Verdict, list[str]]]:
    """Of the picture or, on a tray, of each item, with its number and place."""
    is_tray = cutout.mask is None and tray_in(cutout.bgr)
    if not (tray := is_tray and tray_in(read_crop(path, TRAY_SIDE_PX)[0].bgr)):
        return [(judge.grade(cutout), [])]
    card, (height, width) = judge.model.card, tray.bgr.shape[:2]
    takes_masks = card.window_mm or isinstance(judge.model, ColourRule)
    grades = []
    for number, item in enumerate(tray.items, 1):
        shown = tray.masked(item) if takes_masks else tray.alone(item, in_place=card.is_detector)
        place = [str(number), f"{item.middle[0] / width:.3f}", f"{item.middle[1] / height:.3f}"]
        grades.append((judge.grade(shown) if item.is_whole else NOT_WHOLE, place))
    return grades


def _pictures(places: list[Path]) -> list[Path]:
    paths: list[Path] = []
    for place in places:
        if not place.exists():
            raise InputError(f"There is no file or folder {place}.")
        found = list(pictures_under(place)) if place.is_dir() else [place]
        if not found:
            raise InputError(f"There are no pictures in {place}.")
        paths += found
    return list(dict.fromkeys(paths))


def _print_tally(tally: Counter[str], gate: Gate) -> None:
    total = tally.total()
    table = Table("grade", Column("items", justify="right"), Column("share", justify="right"), box=box.SIMPLE_HEAD)
    for grade, count in [*tally.most_common(), ("all", total)]:
        table.add_row(grade, f"{count:,}", f"{count / total:.1%}")
    results().print(table, f"A grade needs a confidence of {gate.accept_from:g}.")
