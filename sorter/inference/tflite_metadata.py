"""The description that Model Maker and MediaPipe put inside a model: where its labels are, and how pixels are scaled.

The library for it, tflite-support, has no builds for present Pythons, so the few fields are read by their numbers in
its metadata_schema.fbs.
"""

import struct
from dataclasses import dataclass

from flatbuffers.number_types import Float32Flags, Int8Flags
from flatbuffers.table import Table

METADATA_NAME = b"TFLITE_METADATA"
_MODEL_SUBGRAPHS = 3
_SUBGRAPH_INPUTS, _SUBGRAPH_OUTPUTS = 2, 3
_TENSOR_PROCESS_UNITS, _TENSOR_FILES = 4, 6
_FILE_NAME, _FILE_TYPE, _AXIS_LABELS = 0, 2, 2
_UNIT_TYPE, _UNIT_OPTIONS, _NORMALIZATION = 0, 1, 1
_MEAN, _DEVIATION = 0, 1


@dataclass(frozen=True)
class TfliteMetadata:
    labels_file: str | None = None  # in the zip at the model's end
    normalization: tuple[list[float], list[float]] | None = None  # means and deviations: one, or one for each colour


def tflite_metadata(content: bytes) -> TfliteMetadata:
    """Raises ValueError if it is damaged."""
    from ai_edge_litert import schema_py_generated as schema

    model = schema.Model.GetRootAs(content)
    try:
        for entry in map(model.Metadata, range(model.MetadataLength())):
            if entry.Name() == METADATA_NAME:
                stored = model.Buffers(entry.Buffer())
                outside = content[stored.Offset() : stored.Offset() + stored.Size()]  # as large models keep theirs
                return _described(stored.DataAsNumpy().tobytes() if stored.DataLength() else outside)
    except (struct.error, TypeError, IndexError) as error:
        raise ValueError("an offset leads nowhere") from error
    return TfliteMetadata()


def _described(buffer: bytes) -> TfliteMetadata:
    root = Table(buffer, int.from_bytes(buffer[:4], "little"))
    files = _below(root, _MODEL_SUBGRAPHS, _SUBGRAPH_OUTPUTS, _TENSOR_FILES)
    units = _below(root, _MODEL_SUBGRAPHS, _SUBGRAPH_INPUTS, _TENSOR_PROCESS_UNITS)
    labels_file = normalization = None
    # Any further lists of labels are translations.
    if file := next((one for one in files if _byte(one, _FILE_TYPE) == _AXIS_LABELS), None):
        labels_file = file.String(file.Pos + _offset(file, _FILE_NAME)).decode()
    if unit := next((one for one in units if _byte(one, _UNIT_TYPE) == _NORMALIZATION), None):
        options = Table(buffer, unit.Indirect(unit.Pos + _offset(unit, _UNIT_OPTIONS)))
        normalization = _floats(options, _MEAN), _floats(options, _DEVIATION)
    return TfliteMetadata(labels_file, normalization)


def _below(table: Table, field: int, *deeper: int) -> list[Table]:
    """The tables in a vector or, with deeper fields, those below the first of them."""
    if not (offset := _offset(table, field)):
        return []
    start = table.Vector(offset)
    tables = [Table(table.Bytes, table.Indirect(start + 4 * index)) for index in range(table.VectorLen(offset))]
    return _below(tables[0], *deeper) if deeper and tables else tables


def _offset(table: Table, field: int) -> int:
    return table.Offset(4 + 2 * field)


def _byte(table: Table, field: int) -> int:
    return table.GetSlot(4 + 2 * field, 0, Int8Flags)


def _floats(table: Table, field: int) -> list[float]:
    return table.GetVectorAsNumpy(Float32Flags, offset).tolist() if (offset := _offset(table, field)) else []
