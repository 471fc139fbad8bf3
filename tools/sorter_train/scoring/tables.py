"""An evaluation's figures as tables of text, for the terminal and the report alike."""

from collections.abc import Iterable, Iterator

from rich import box
from rich.table import Column, Table
from rich.text import Text

from sorter.cli.terminal import results
from sorter_train.scoring.metrics import Figures, with_interval

Rows = list[list[str]]  # headings first

SIGNIFICANCE = 0.05


def print_tables(tables: Iterable[tuple[str, Rows]]) -> None:
    for title, (headings, *rows) in tables:
        table = Table(*(Column(Text(heading), overflow="fold") for heading in headings), box=box.SIMPLE_HEAD)
        for row in rows:
            table.add_row(*map(Text, row))
        results().print(title, table)


def tables_of(figures: Figures) -> Iterator[tuple[str, Rows]]:
    models = figures["models"]
    yield "Summary", _summary(models)
    if figures["mcnemar"]:
        yield "McNemar's test", _pairs(figures["mcnemar"])
    for model in models:
        of_model = f": {model['model']}" if len(models) > 1 else ""
        yield f"By label{of_model}", _classes(model)
        yield f"Confusion matrix{of_model}", _confusion(model)
        yield f"Purity and yield{of_model}", _thresholds(model)


def _summary(models: list[Figures]) -> Rows:
    columns = [
        {
            "model": model["model"],
            "network": f"{model['arch']}, {model['precision']}",
            "accuracy": with_interval(model["accuracy"]),
            "macro F1": with_interval(model["macro_f1"], ".3f"),
            "kappa": with_interval(model["kappa"], ".3f"),
            "log loss": with_interval(model["log_loss"], ".3f"),
            "unknown": f"{model['unknown']:,}",
            "size": f"{model['size_bytes'] / 1000:,.0f} kB",
            "an item, on this computer": f"{model['latency_ms']:.2f} ms",
        }
        for model in models
    ]
    return [[name, *(column[name] for column in columns)] for name in columns[0]]


def _pairs(pairs: list[Figures]) -> Rows:
    rows = [["first", "second", "only first right", "only second right", "chi squared", "p", "better"]]
    for pair in pairs:
        counts = pair["only_first_right"], pair["only_second_right"]
        better = pair["first" if counts[0] > counts[1] else "second"]
        verdict = better if pair["p_value"] < SIGNIFICANCE else "neither, beyond chance"
        test = f"{pair['chi_squared']:.2f}", f"{pair['p_value']:.2g}"
        rows.append([pair["first"], pair["second"], *map(str, counts), *test, verdict])
    return rows


def _classes(model: Figures) -> Rows:
    rows = [["label", "pictures", "precision", "recall", "F1", "ROC area"]]
    for label, of in model["classes"].items():
        area = "n/a" if of["roc_auc"] is None else f"{of['roc_auc']:.3f}"
        shares = with_interval(of["precision"]), with_interval(of["recall"])
        rows.append([label, f"{of['pictures']:,}", *shares, f"{of['f1']:.3f}", area])
    return rows


def _confusion(model: Figures) -> Rows:
    rows = zip(model["labels"], model["confusion"], strict=True)
    return [
        ["is", *(f"called {label}" for label in model["labels"])],
        *([label, *map(str, row)] for label, row in rows),
    ]


def _thresholds(model: Figures) -> Rows:
    rows = [["accepting", "accept_from", "purity", "yield", "defects passed"]]
    for row in model["thresholds"]:
        threshold = f"{row['accept_from']:g}" + " (the model's)" * (row["accept_from"] == model["accept_from"])
        shares = (with_interval(row[name]) for name in ("purity", "yield", "defects_passed"))
        rows.append([", ".join(row["accepting"]), threshold, *shares])
    return rows
