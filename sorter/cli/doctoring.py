"""`sorter doctor`: run every check that the ones before it allow, and print a line for each."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sorter.errors import InputError, SorterError


class Findings:
    def __init__(self) -> None:
        self.failed: list[str] = []

    @contextmanager
    def check(self, name: str) -> Iterator[Callable[[str], None]]:
        """Gives a function to call with what was found. An error in the block fails the check, and no more."""
        try:
            yield lambda found: print(f"ok    {name}: {found}", flush=True)
        except (SorterError, OSError) as error:
            self.failed.append(name)
            print(f"FAIL  {name}: {error}", flush=True)


def run_doctor(
    config: Path, source: Path | None, model: Path | None, speed_mm_s: float | None, item_mm: float | None
) -> None:
    findings = Findings()
    with findings.check("libraries") as found:
        found(_libraries())
    if not findings.failed:
        _examine(findings, config, source, model, speed_mm_s, item_mm)
    if findings.failed:
        raise InputError(f"These checks failed: {', '.join(findings.failed)}.")


def _libraries() -> str:
    try:
        import ai_edge_litert.interpreter  # noqa: F401

        from sorter.doctor import checks
    except (ImportError, ValueError, AttributeError) as error:  # the ways in which a module meets the wrong NumPy
        raise InputError(f"One cannot be imported: {error}. Run install.sh again.") from error
    return checks.libraries()


def _examine(
    findings: Findings,
    config_path: Path,
    source_path: Path | None,
    model_path: Path | None,
    speed_mm_s: float | None,
    item_mm: float | None,
) -> None:
    from sorter.cli.session import checked_source
    from sorter.config.checks import wiring_problems
    from sorter.config.loading import load_config
    from sorter.doctor import checks
    from sorter.doctor.rehearsal import Rehearsal, model_time_s
    from sorter.home import Home
    from sorter.sorting.choice import Choice

    with findings.check("config") as found:
        file = load_config(config_path)
        found(f"{config_path}, {len(file.config.lanes)} lanes")
    if findings.failed:
        return
    config, judge, source, rehearsal = file.config, None, None, None
    with findings.check("model") as found:
        judge = Choice.load(file, None, model_path).judge
        found(f"knows {', '.join(judge.labels)}; {1000 * model_time_s(judge):.1f} ms an item")
    for name in config.products:
        with findings.check(f"product '{name}'") as found:
            found(f"knows {', '.join(Choice.load(file, name).judge.labels)}")
    with findings.check("servos") as found:
        file.refuse(wiring_problems(config))
        found(checks.servos(config))
    with findings.check("panel") as found:
        found(checks.panel(config))
    if any(lane.encoder for lane in config.lanes):
        with findings.check("encoders") as found:
            found(checks.encoders(config))
    with findings.check("camera") as found:
        source = checked_source(file, source_path)
        rehearsal = Rehearsal(config, judge, source)
        found(checks.picture(source, rehearsal))
    with findings.check("power") as found:
        found(checks.power())
    if not (source and rehearsal):
        return
    if judge:
        with findings.check("kinds") as found:
            found(checks.kinds(config, rehearsal, Home(config_path).state().unseen_kinds))
        with findings.check("timing") as found:
            found(checks.timing(judge, source, rehearsal))
    for lane in rehearsal.lanes:
        with findings.check(f"lane '{lane.config.name}'") as found:
            found(checks.feed(lane, rehearsal, speed_mm_s, item_mm))
