"""An evaluation as one HTML file, with no scripts and nothing to fetch."""

import base64
import io
import warnings
from collections.abc import Iterator
from html import escape

import cv2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from sorter_train.data.dataset import DataSet
from sorter_train.scoring.judging import Judged
from sorter_train.scoring.metrics import Figures, roc
from sorter_train.scoring.tables import Rows, tables_of

MISTAKES_SHOWN = 24
_STYLE = """
body { font: 15px system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em; color: #222 }
table { border-collapse: collapse } th, td { padding: .25em .9em; text-align: left; border-bottom: 1px solid #ddd }
img { max-width: 100% } figure { display: inline-block; width: 150px; margin: .4em; vertical-align: top }
figure img { width: 128px; height: 128px; object-fit: contain } figcaption { font-size: 12px; overflow-wrap: anywhere }
"""


def html_report(figures: Figures, scored: list[Judged], routes: list[list[list[int]]], data: DataSet) -> str:
    title = escape(f"Evaluation on {figures['data']}")
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>',
        f"<h1>{title}</h1><p>{figures['pictures']:,} pictures: {figures['chosen_as']}. In brackets: 95% intervals.",
        "Purity is the share of accepted items that are good, at this set's mix. "
        "Yield is the share of good items that are accepted.</p>",
        *(f"<h2>{escape(heading)}</h2>{_table(rows)}" for heading, rows in tables_of(figures)),
    ]
    for judged, routings in zip(scored, routes, strict=True):
        name = escape(judged.model.name)
        parts += [f"<h2>Curves: {name}</h2>", _curves(judged, routings), f"<h2>Worst mistakes: {name}</h2>"]
        parts += list(_mistakes(judged, data)) or ["<p>None.</p>"]
    return "\n".join([*parts, "</html>\n"])


def _table(rows: Rows) -> str:
    tags = ["th", *["td"] * (len(rows) - 1)]
    lines = ("".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) for tag, row in zip(tags, rows, strict=True))
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _picture(kind: str, content: bytes, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/{kind};base64,{base64.b64encode(content).decode()}">'


# Labels are users' text: never mathematics, and left to the browser's fonts, which know more scripts.
@matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "sorter"})
def _curves(judged: Judged, routings: list[list[int]]) -> str:
    labels, history = judged.model.card.labels, judged.model.card.provenance.get("history", [])
    figure = Figure(figsize=(13, 4), layout="constrained")
    trade, rates, learning = figure.subplots(1, 3)

    trade.set(title="Purity against yield, by threshold", xlabel="yield", ylabel="purity")
    for good in routings:
        at = judged.tradeoff(good)
        accepted = at.good_accepted + at.defects_accepted
        purity = np.where(accepted, at.good_accepted / np.maximum(accepted, 1), np.nan)
        trade.plot(at.yields, purity, ".-", label=f"accepting {', '.join(labels[index] for index in good)}")
        for mark in np.flatnonzero(np.isin(at.thresholds, (0.5, 0.9, judged.accept_from)) & (accepted > 0)):
            trade.annotate(f" {at.thresholds[mark]:g}", (at.yields[mark], purity[mark]))

    rates.set(title="ROC", xlabel="false positive rate", ylabel="true positive rate")
    for index, label in enumerate(labels):
        if curve := roc(judged, index):
            rates.plot(*curve, label=f"{label} against the rest")

    learning.set(title="Learning curves", xlabel="epoch")
    for key in ("training_loss", "validation_loss", "validation_accuracy"):
        points = [(epoch["number"], epoch[key]) for epoch in history]
        learning.plot(*zip(*points, strict=True), ".-", label=key.replace("_", " "))

    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of empty legends, and of glyphs that only the browser has
        for axes in figure.axes:
            axes.legend()
        figure.savefig(file, format="svg", metadata={"Date": None})
    return _picture("svg+xml", file.getvalue(), "Purity against yield, ROC and learning curves")


def _mistakes(judged: Judged, data: DataSet) -> Iterator[str]:
    labels, chances = judged.model.card.labels, judged.chances.max(axis=1)
    wrong = np.flatnonzero(~judged.right)
    for index in wrong[np.argsort(-chances[wrong], kind="stable")][:MISTAKES_SHOWN]:
        example = judged.examples[index]
        name = str(example.entry.path.relative_to(data.root))
        picture = _picture("jpeg", cv2.imencode(".jpg", data.store.get(example.slot).bgr)[1].tobytes(), name)
        caption = escape(f"{example.label}, called {labels[judged.logits[index].argmax()]} at {chances[index]:.3f}")
        yield f"<figure>{picture}<figcaption>{caption}<br>{escape(name)}</figcaption></figure>"
