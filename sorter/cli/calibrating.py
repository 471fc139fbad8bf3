"""`sorter calibrate`."""

from contextlib import closing
from pathlib import Path

from sorter.address import running_page
from sorter.calibration.draft import Draft
from sorter.calibration.proposing import Proposer
from sorter.calibration.salvaging import completed
from sorter.cli.running import RunOptions
from sorter.cli.terminal import print_link, progress_bar, results
from sorter.config.loading import Reader, load_config
from sorter.config.saving import Settings, SettingsError
from sorter.config.schema import NAMED_SOURCES
from sorter.errors import InputError
from sorter.files import check_outputs
from sorter.home import Home
from sorter.sources import check_exists, open_source, opening_frames

WATCH_S = 20.0
LEFT_TO_MEASURE = """\
Left to measure; `sorter calibrate --config {config}` walks through each:
  camera.mm_per_pixel       lay a ruler on the belt ({scale:g} is {scale_is})
  lanes[].gate_distance_mm  from each region's downstream edge to the flap, with fall_s
  lanes[].servo             each pin, and each bin's angle
  model, routes             teach the product"""


def run_calibrate(options: RunOptions) -> None:
    home = Home(options.config)
    if links := running_page(home):
        if options.source:
            raise InputError(
                f"A sorter is running with {options.config}. Leave out --source, or name another --config."
            )
        print("That sorter is running, and has the camera. Calibrate it through its own page:")
        print_link([f"{link}#calibrate" for link in links])
        return
    check_outputs([options.config], [options.source])
    if options.source and options.source not in NAMED_SOURCES:
        check_exists(options.source)
    from sorter.cli.serving import Service

    Service(options, page=True, records=True).serve(mode="calibrating")


def run_auto(config: Path, source_path: Path | None) -> None:
    check_outputs([config], [source_path])
    if config.exists() and config.stat().st_size:
        _check_config(config)  # a mistake in it is for its author to mend, not for us to write over
    home = Home(config)
    draft = Draft(home, source_path)
    if running_page(home):
        raise InputError(f"A sorter is running with {config}. Find the lanes on its page: run `sorter calibrate`.")
    source, proposer = open_source(draft.camera), Proposer()
    with progress_bar() as progress, closing(opening_frames(source, WATCH_S)) as frames:
        task = progress.add_task("seconds watched", total=WATCH_S)
        for frame in frames:
            proposer.see(frame)
            progress.update(task, completed=proposer.watched_s)
            if proposer.is_full:
                break
    if not (lanes := proposer.lanes()):
        raise InputError(
            f"Nothing rode across the picture in {proposer.watched_s:.0f} s, so no config was written. "
            "Run the belts with items on each, well lit, and try again."
        )
    if draft.config is None and "routes" not in draft.settings:
        draft.replace(routes={"good_state": "accept"})  # as a new config has, or every item would be rejected
    draft.note_size(source.size, source.fps)
    names = draft.set_lanes(lanes)
    draft.save()
    console = results()
    console.print(f"Wrote {config}, having found {len(lanes)} lane{'s' * (len(lanes) > 1)}:", soft_wrap=True)
    for name, (roi, direction) in zip(names, lanes, strict=True):
        console.print(f"  {name}: {direction}, {roi.width}x{roi.height} at ({roi.x}, {roi.y})")
    if idle := [lane["name"] for lane in draft.settings["lanes"] if lane["name"] not in names]:
        console.print(f"Left as they were, since no one belt was seen in each: {', '.join(idle)}.")
    scale_is = "a guess" if draft.scale_is_guessed else "as it was"
    console.print(
        LEFT_TO_MEASURE.format(config=config, scale=draft.camera.mm_per_pixel, scale_is=scale_is), soft_wrap=True
    )


def _check_config(path: Path) -> None:
    """One with no lanes yet may lack the scale too: it may be there only to give a raw stream's rate."""
    settings: Settings = {"camera": {}} | Reader(path, "config").read()
    if settings.get("lanes") or not isinstance(settings["camera"], dict):
        load_config(path)
        return
    try:
        completed(settings, path)
    except SettingsError as error:
        raise InputError(f"{path}: {error}") from error
