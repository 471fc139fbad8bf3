"""Routes for lots: starting one, its flap test, its bin audit and its report."""

import subprocess
import sys
from typing import Annotated, Any, Literal

from fastapi import Body, FastAPI
from starlette.responses import Response

from sorter.errors import InputError
from sorter.lots.reporting import audit_of, lot_names
from sorter.lots.storing import lot_id
from sorter.station.station import Station
from sorter.web.operating import Switch, Text

MOST_SAMPLED = 1_000_000
REPORT_PATIENCE_S = 120
_MEDIA = {"html": "text/html", "csv": "text/csv", "json": "application/json"}

Count = Annotated[int, Body(ge=0, le=MOST_SAMPLED)]


def add_routes(app: FastAPI, station: Station) -> None:
    @app.get("/api/lots")
    def lots() -> list[str]:
        ledger = station.records()
        return list(dict.fromkeys([ledger.lot, *(lot_names(ledger.path) if ledger.path.exists() else ())]))

    @app.post("/api/lots")
    def start_lot(name: Text) -> None:
        station.start_lot(name)

    @app.post("/api/flap-test/swing")
    def swing() -> None:
        station.call(lambda: station.sorting().run.machine.swing_flaps())

    @app.post("/api/flap-test")
    def note_flap_test(passed: Switch) -> None:
        """The machine obeys first, since the disk may refuse."""
        shift, ledger, result = station.sorting(), station.records(), "passed" if passed else "failed"
        shift.flap_has_failed, lot = not passed, ledger.lot
        if not passed:
            shift.run.supervisor.pause()
        station.home.change(flaps_tested_for=lot, flap_has_failed=not passed)
        ledger.errand(lambda db: db.execute("UPDATE lots SET flap_test = ? WHERE id = ?", (result, lot_id(db, lot))))

    @app.get("/api/audit")
    def audit(lot: str) -> dict[str, Any]:
        return audit_of(station.records().path, lot)

    @app.post("/api/audit")
    def add_sample(lot: Text, bin: Text, sampled: Count, defective: Count) -> dict[str, Any]:
        if sampled > (sent := audit(lot)["counts"].get(bin, 0)):
            raise InputError(f"Only {sent} items of the lot '{lot}' were sent to '{bin}'. Check the lot and the count.")
        if not defective <= sampled > 0:
            raise InputError("A sample needs at least one item, and cannot have more defects than items.")
        insert = "INSERT INTO audits VALUES (NULL, ?, ?, ?, ?)"
        station.records().errand(lambda db: db.execute(insert, (lot_id(db, lot), bin, sampled, defective)))
        return audit(lot)

    @app.get("/api/report")
    def report(lot: str, kind: Literal["html", "csv", "json"] = "html") -> Response:
        """In another process, so that it does not share the interpreter with the loop."""
        if lot not in lots():
            raise InputError(f"There is no lot '{lot}'.")
        options = [f"--records={station.records().path}", f"--lot={lot}", f"--{kind}=-"]
        command = [sys.executable, "-P", "-m", "sorter.cli", "report", *options]
        run = subprocess.run(command, capture_output=True, timeout=REPORT_PATIENCE_S)
        if run.returncode:
            raise InputError(run.stderr.decode(errors="replace").removeprefix("Error: ").strip())
        saved = {"Content-Disposition": f'attachment; filename="report.{kind}"'} if kind != "html" else {}
        return Response(run.stdout, headers=saved, media_type=_MEDIA[kind])
