"""The CSV files of a run: one row for each item, and one for each pulse width."""

import csv
from pathlib import Path
from typing import Self

from sorter.files import as_text
from sorter.lane import ItemRecord


class CsvFile:
    def __init__(self, path: Path, header: str) -> None:
        self._file = path.open("w", newline="", encoding="utf-8")
        self.write_row = csv.writer(self._file).writerow
        self.write_row(header.split(","))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()


class ItemsFile(CsvFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path, "lane,item,seen_s,gate_s,label,confidence,outcome,bin,length_mm,width_mm,size")

    def __call__(self, record: ItemRecord) -> None:
        self.write_row(
            (
                as_text(record.lane),
                record.item,
                f"{record.seen_s:.4f}",
                "" if record.gate_s is None else f"{record.gate_s:.4f}",
                as_text(record.label),
                f"{record.confidence:.6f}",
                record.outcome,
                as_text(record.bin),
                f"{record.length_mm:.1f}",
                f"{record.width_mm:.1f}",
                as_text(record.size),
            )
        )


class ServoTrace(CsvFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path, "time_s,pin,pulse_us")

    def __call__(self, time_s: float, pin: int, pulse_us: float) -> None:
        self.write_row((f"{time_s:.6f}", pin, f"{pulse_us:.6g}"))
