"""Rejecting ONNX features that allocate memory outside onnxruntime's bounded arena.

Prediction does not depend on the onnx package, so this reads the protobuf wire format.
"""

# By message type, the fields of onnx.proto that hold a message to inspect.
_CHILD_MESSAGES = {
    "model": {7: "graph"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 10: "tensor"},
    "tensor": {},
}
# No exported network has these fields.
_FORBIDDEN_FIELDS = {
    "model": {25: "a function"},
    "graph": {15: "a sparse tensor"},
    "node": {},
    "attribute": {6: "a subgraph", 11: "a subgraph", 22: "a sparse tensor", 23: "a sparse tensor"},
    "tensor": {6: "a string tensor"},
}
_ATTRIBUTE_NAME, _NODE_OP_TYPE, _NODE_DOMAIN = 1, 4, 7
_STRING_VALUES = (b"value_string", b"value_strings")  # attributes of Constant
_DOMAINS = (b"", b"ai.onnx", b"com.microsoft")
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}  # in bytes, by wire type


def validate_graph(content: bytes) -> int:
    """Return the number of nodes other than constants. Raise ValueError for a forbidden feature."""
    try:
        return _validate_message(content, "model")
    except IndexError, KeyError:
        raise ValueError("a graph is not a valid ONNX file") from None


def _validate_message(content: bytes, message_type: str) -> int:
    children, forbidden = _CHILD_MESSAGES[message_type], _FORBIDDEN_FIELDS[message_type]
    operator_count = index = 0
    while index < len(content):
        tag, index = _read_varint(content, index)
        field, wire_type = tag >> 3, tag & 7
        if wire_type == _VARINT:
            _, index = _read_varint(content, index)
            continue
        if wire_type != _LENGTH_DELIMITED:
            index += _FIXED_SIZES[wire_type]
            continue
        size, start = _read_varint(content, index)
        index = start + size
        value = content[start:index]
        if field in children:
            operator_count += _validate_message(value, children[field])
        elif field in forbidden:
            raise ValueError(f"a graph contains {forbidden[field]}")
        elif message_type == "node":
            operator_count += field == _NODE_OP_TYPE and value != b"Constant"
            if field == _NODE_DOMAIN and value not in _DOMAINS:
                raise ValueError(f"a graph uses the operator domain {value[:40]!r}")
        elif field == _ATTRIBUTE_NAME and message_type == "attribute" and value in _STRING_VALUES:
            raise ValueError("a graph contains a string tensor")
    return operator_count


def _read_varint(content: bytes, index: int) -> tuple[int, int]:
    """Return the integer at `index`, and the index after it."""
    if (value := content[index]) < 0x80:
        return value, index + 1
    value = 0
    for offset in range(10):
        value |= (content[index + offset] & 0x7F) << 7 * offset
        if content[index + offset] < 0x80:
            return value, index + offset + 1
    raise IndexError
