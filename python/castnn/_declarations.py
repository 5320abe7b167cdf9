"""What an ONNX file declares about itself, in ONNX Runtime's terms. The weights are not decoded.

The numbers are those of the fields in onnx.proto.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

Dimension = int | str | None

# By ONNX's TensorProto.DataType.
_ELEMENTS = (
    "undefined", "float", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool",
    "float16", "double", "uint32", "uint64", "complex64", "complex128", "bfloat16", "float8e4m3fn",
    "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4", "int4", "float4e2m1", "float8e8m0",
    "uint2", "int2", "float6e2m3", "float6e3m2",
)  # fmt: skip
_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value - (value >> 63 << 64), at + count + 1
    raise ValueError("a number has no end")


class _Message:
    """The fields of a protobuf message, by number. Raises ValueError for other data."""

    def __init__(self, data: bytes | memoryview) -> None:
        self._numbers: dict[int, int] = {}
        self._parts: dict[int, list[memoryview]] = defaultdict(list)
        data, at = memoryview(data), 0
        while at < len(data):
            tag, at = _varint(data, at)
            field, wire = divmod(tag, 8)
            if wire == _VARINT:
                self._numbers[field], at = _varint(data, at)
                continue
            size, at = _varint(data, at) if wire == _DELIMITED else (_FIXED_BYTES.get(wire, -1), at)
            if not 0 <= size <= len(data) - at:
                raise ValueError("a field has no end")
            self._parts[field].append(data[at : at + size])
            at += size

    def __contains__(self, field: int) -> bool:
        return field in self._numbers or bool(self._parts[field])

    def number(self, field: int, default: int = 0) -> int:
        return self._numbers.get(field, default)

    def text(self, field: int) -> str:
        return str(self._last(field), "utf-8", "surrogateescape")

    def message(self, field: int) -> "_Message":
        return _Message(self._last(field))

    def messages(self, field: int) -> Iterator["_Message"]:
        return map(_Message, self._parts[field])

    def pairs(self, field: int) -> dict[str, str]:
        return {pair.text(1): pair.text(2) for pair in self.messages(field)}

    def _last(self, field: int) -> bytes | memoryview:
        return self._parts[field][-1] if self._parts[field] else b""


@dataclass
class NodeArg:
    """An input or an output. A size in `shape` is a number, a name, or None."""

    name: str
    type: str
    shape: list[Dimension]


@dataclass
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


@dataclass(frozen=True)
class Value:
    """`element` and `shape` are those of the tensor, or of each tensor that the value holds."""

    name: str
    type: str
    element: int
    shape: tuple[Dimension, ...] | None
    is_optional: bool
    kind: str
    """Within any optional: "tensor", "seq", "map" or "sparse_tensor"."""

    def node_arg(self) -> NodeArg:
        shape = self.shape if self.kind.endswith("tensor") else None
        return NodeArg(self.name, self.type, list(shape or ()))


def _element_name(number: int) -> str:
    return _ELEMENTS[number if 0 <= number < len(_ELEMENTS) else 0]


def _describe(kind: _Message) -> tuple[str, _Message]:
    """A TypeProto as text, and the tensor type that is innermost in it."""
    for field, name in (4, "seq"), (9, "optional"):
        if field in kind:
            held, tensor = _describe(kind.message(field).message(1))
            return f"{name}({held})", tensor
    if 5 in kind:
        held, tensor = _describe(kind.message(5).message(2))
        return f"map({_element_name(kind.message(5).number(1))},{held})", tensor
    field, name = (8, "sparse_tensor") if 8 in kind else (1, "tensor")
    return f"{name}({_element_name(kind.message(field).number(1))})", kind.message(field)


def _value(info: _Message) -> Value:
    def size(axis: _Message) -> Dimension:
        return axis.number(1) if axis.number(1, -1) >= 0 else axis.text(2) or None

    text, tensor = _describe(info.message(2))
    shape = tuple(map(size, tensor.message(2).messages(1))) if 2 in tensor else None
    kind = text.removeprefix("optional(").partition("(")[0]
    return Value(info.text(1), text, tensor.number(1), shape, text.startswith("optional"), kind)


def _tensors(nodes: Iterator[_Message]) -> Iterator[_Message]:
    for node in nodes:
        for attribute in node.messages(5):
            yield from attribute.messages(5)
            for graph in attribute.messages(6):
                yield from graph.messages(5)
                yield from _tensors(graph.messages(1))


class Declarations:
    """Raises ValueError for data that is no model."""

    def __init__(self, content: bytes) -> None:
        model = _Message(content)
        graph = model.message(7)
        weights = list(graph.messages(5))
        self.weights = {weight.text(8) for weight in weights}
        self.weights |= {sparse.message(1).text(8) for sparse in graph.messages(15)}
        inputs = map(_value, graph.messages(11))
        self.inputs = {value.name: value for value in inputs if value.name not in self.weights}
        self.outputs = list(map(_value, graph.messages(12)))
        if not self.outputs or 8 not in model:
            raise ValueError("there is no graph with outputs, or no opset")
        self.metadata = ModelMetadata(
            producer_name=model.text(2),
            graph_name=graph.text(2),
            domain=model.text(4),
            description=model.text(6),
            graph_description=graph.text(10),
            version=model.number(5, default=2**63 - 1),
            custom_metadata_map=model.pairs(14),
        )

        weights += _tensors(graph.messages(1))
        for function in model.messages(25):
            weights += _tensors(function.messages(7))
        external = (weight.pairs(13) for weight in weights if weight.number(14) == 1)
        self.side_files = sorted({entries.get("location", "") for entries in external})
