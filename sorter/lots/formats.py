"""A report as CSV, JSON or one printable HTML page."""

import csv
import io
import json
from base64 import b64encode
from html import escape

from sorter.files import as_text
from sorter.lots.reporting import CAVEAT, Cell, Report, Section

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 52em; margin: 2em auto; padding: 0 1em; color: #1c2420 }
h2 { font-size: 1.1em; margin: 1.6em 0 .3em; break-after: avoid }
table { border-collapse: collapse; width: 100% }
tr, figure { break-inside: avoid }
th, td { text-align: left; padding: .2em .6em .2em 0; border-bottom: 1px solid #d8ddd9; overflow-wrap: anywhere }
.number { text-align: right; white-space: nowrap }
.bar { width: 40% }
.bar div { border-top: .8em solid #2f7d4f }
p, figcaption { color: #566059; font-size: .9em }
figure { display: inline-block; margin: 0 .8em .4em 0; text-align: center }
img { height: 56px }
"""


def shown(cell: Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell:,}"


def as_json(report: Report) -> str:
    sections = {
        section.title: [dict(zip(section.columns, row, strict=True)) for row in section.rows]
        for section in report.sections
    }
    notes = [CAVEAT, *(section.note for section in report.sections if section.note)]
    return json.dumps({**report.facts, "notes": notes, **sections}, indent=1, ensure_ascii=False) + "\n"


def as_csv(report: Report) -> str:
    """One table under another, each row starting with its table's title."""
    rows: list[tuple[Cell, ...]] = [("Lot", *fact) for fact in [*report.facts.items(), ("note", CAVEAT)]]
    for section in report.sections:
        rows += [(), *((section.title, *row) for row in [section.columns, *section.rows])]
        rows += [(section.title, section.note)] * bool(section.note)
    text = io.StringIO()
    csv.writer(text).writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue()


def as_html(report: Report) -> str:
    title = escape(f"Sorting report: {report.facts['lot']}")
    facts = "".join(
        f"<tr><th>{escape(name)}</th><td>{escape(shown(value))}</td></tr>" for name, value in report.facts.items()
    )
    pictures = "".join(
        f'<figure><img alt="" src="data:image/jpeg;base64,{b64encode(jpeg).decode()}">'
        f"<figcaption>{escape(why)}</figcaption></figure>"
        for why, jpeg in report.pictures
    )
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1><table>{facts}</table><p>{escape(CAVEAT)}</p>"
        + "".join(map(_section, report.sections))
        + (f"<h2>The latest rejected</h2>{pictures}" if pictures else "")
        + "</html>\n"
    )


def _section(section: Section) -> str:
    if not (section.rows or section.note):
        return ""
    charted = section.columns.index(section.charted) if section.charted else None
    longest = max((float(row[charted]) for row in section.rows), default=0) if charted is not None else 0
    kinds = ["" if isinstance(cell, str) else ' class="number"' for cell in next(iter(section.rows), ())]
    lines = ["".join(f"<th{kind}>{escape(name)}</th>" for kind, name in zip(kinds, section.columns, strict=False))]
    for row in section.rows:
        line = "".join(f"<td{kind}>{escape(shown(cell))}</td>" for kind, cell in zip(kinds, row, strict=True))
        if charted is not None and longest:
            line += f'<td class="bar"><div style="width:{float(row[charted]) / longest:.1%}"></div></td>'
        lines.append(line)
    table = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<h2>{escape(section.title)}</h2><table>{table}</table><p>{escape(section.note)}</p>"
