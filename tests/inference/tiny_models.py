"""Real .tflite files, small enough to write out by hand with LiteRT's own schema."""

import io
import zipfile

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_TYPES = {np.float32: "FLOAT32", np.int8: "INT8", np.uint8: "UINT8", np.int32: "INT32"}


class Graph:
    def __init__(self, shape, dtype=np.float32, quantization=None, name="input"):
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs = [self.tensor(shape, dtype, quantization, name)]
        self.last = 0
        if dtype != np.float32:
            self.then("DEQUANTIZE", shape)

    def tensor(self, shape, dtype=np.float32, quantization=None, name="tensor"):
        tensor = schema.TensorT()
        tensor.shape, tensor.type, tensor.name = list(shape), getattr(schema.TensorType, _TYPES[dtype]), name
        if quantization:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale, tensor.quantization.zeroPoint = [quantization[0]], [quantization[1]]
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, values, dtype=np.float32):
        values, buffer = np.asarray(values, dtype), schema.BufferT()
        buffer.data = np.frombuffer(values.tobytes(), np.uint8)
        self.model.buffers.append(buffer)
        index = self.tensor(values.shape, dtype)
        self.graph.tensors[index].buffer = len(self.model.buffers) - 1
        return index

    def then(self, operation, shape, *others, dtype=np.float32, quantization=None, custom=None):
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = code.deprecatedBuiltinCode = getattr(schema.BuiltinOperator, operation)
        code.customCode = custom
        self.model.operatorCodes.append(code)
        operator.opcodeIndex, operator.inputs = len(self.model.operatorCodes) - 1, [self.last, *others]
        options = {"SOFTMAX": "SoftmaxOptions", "MEAN": "ReducerOptions", "FULLY_CONNECTED": "FullyConnectedOptions"}
        if operation in options:
            operator.builtinOptions = getattr(schema, f"{options[operation]}T")()
            operator.builtinOptions.beta = 1.0
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options[operation])
        self.last = self.tensor(shape, dtype, quantization)
        operator.outputs = [self.last]
        self.graph.operators.append(operator)
        return self

    def linear(self, weights, biases, channels_first=False):
        """Of the picture's mean colour."""
        self.then("MEAN", (1, len(weights[0])), self.constant((2, 3) if channels_first else (1, 2), np.int32))
        return self.then("FULLY_CONNECTED", (1, len(biases)), self.constant(weights), self.constant(biases))

    def described(self, labels_file, mean, deviation):
        """With TFLite metadata, as Model Maker writes it. A table here maps its fields' numbers to their values."""
        builder = flatbuffers.Builder()

        def built(value):
            if isinstance(value, str):
                return builder.CreateString(value)
            if isinstance(value, np.ndarray):
                return builder.CreateNumpyVector(value.astype(np.float32))
            if isinstance(value, list):
                tables = [built(one) for one in value]
                builder.StartVector(4, len(tables), 4)
                for table in reversed(tables):
                    builder.PrependUOffsetTRelative(table)
                return builder.EndVector()
            offsets = {field: built(one) for field, one in value.items() if not isinstance(one, int)}
            builder.StartObject(8)
            for field, one in value.items():
                prepend = builder.PrependUOffsetTRelativeSlot if field in offsets else builder.PrependInt8Slot
                prepend(field, offsets.get(field, one), 0)
            return builder.EndObject()

        picture = {4: [{0: 1, 1: {0: np.atleast_1d(mean), 1: np.atleast_1d(deviation)}}]}
        chances = {6: [{0: "about.txt", 2: 1}, {0: labels_file, 2: 2}, {0: "translated.txt", 2: 2}]}
        builder.Finish(built({3: [{2: [picture], 3: [chances]}]}), b"M001")
        entry, buffer = schema.MetadataT(), schema.BufferT()
        entry.name, entry.buffer = "TFLITE_METADATA", len(self.model.buffers)
        buffer.data = np.frombuffer(builder.Output(), np.uint8)
        self.model.buffers.append(buffer)
        self.model.metadata = [entry]
        return self

    def save(self, path, **inside):
        self.graph.outputs = [self.last]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        file = io.BytesIO(builder.Output())
        for name, text in inside.items():
            with zipfile.ZipFile(file, "a") as archive:
                archive.writestr(name, text)
        path.write_bytes(file.getvalue())
        return path


def red_or_blue(low, high, shape=(1, 32, 32, 3), channels_first=False, **options):
    """Red if that channel's mean is in the top half of `low` to `high`; wrongly scaled pixels give another answer."""
    gain = 40 / (high - low)
    biases = (-gain * (low + high) / 2, 0)
    return Graph(shape, **options).linear([(gain, 0, 0), (0, 0, 0)], biases, channels_first)


def fixed_output(values, side=64, channels_first=False, quantization=None):
    graph = Graph((1, 3, side, side) if channels_first else (1, side, side, 3))
    graph.linear(np.zeros((values.size, 3)), values.ravel(), channels_first)
    shape = (1, *values.shape)
    graph.then("RESHAPE", shape, graph.constant(shape, np.int32))
    return graph.then("QUANTIZE", shape, dtype=np.int8, quantization=quantization) if quantization else graph
