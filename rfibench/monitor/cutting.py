"""Cutting the views out of an exported monitor's graph, so that the fast op can make them.

The onnx package can do this, but importing it takes half a second, and the light install lacks it.
"""

from typing import Any

from google.protobuf import descriptor_pb2, message_factory

from rfibench.kernels.views import NODE_PREFIX, SAMPLES, SHAPES

# The few fields of onnx.proto that are needed, by number, with their message if they are not text. Protobuf carries
# all other fields through unchanged.
_SCHEMA: dict[str, dict[int, tuple[str, str | None]]] = {
    "Model": {7: ("graphs", "Graph")},
    "Graph": {1: ("nodes", "Node"), 11: ("inputs", "Value"), 13: ("values", "Value")},
    "Node": {1: ("inputs", None), 2: ("outputs", None), 3: ("names", None)},
    "Value": {1: ("names", None)},
}


def _model_class() -> Any:
    file, field = descriptor_pb2.FileDescriptorProto(name="rfibench.proto"), descriptor_pb2.FieldDescriptorProto
    for message, fields in _SCHEMA.items():
        described = file.message_type.add(name=message)
        for number, (name, kind) in fields.items():
            holds: Any = {"type": field.TYPE_MESSAGE, "type_name": kind} if kind else {"type": field.TYPE_STRING}
            described.field.add(name=name, number=number, label=field.LABEL_REPEATED, **holds)
    return message_factory.GetMessages([file])["Model"]


def without_views(content: bytes) -> bytes | None:
    """Make the views the model's inputs. Give None unless they are in its graph as `export` writes them."""
    model = _model_class().FromString(content)
    graph, names = model.graphs[0], {*SHAPES, SAMPLES}
    views = [node for node in graph.nodes if "".join(node.names).startswith(NODE_PREFIX)]
    rest = [node for node in graph.nodes if not "".join(node.names).startswith(NODE_PREFIX)]
    inputs = [value for value in graph.values if names.issuperset(value.names)]
    made = {name for node in views for name in node.outputs}
    if len(inputs) != len(names) or made.intersection(name for node in rest for name in node.inputs) != names:
        return None
    for field, kept in ((graph.nodes, rest), (graph.inputs, inputs), (graph.values, [])):
        del field[:]
        field.extend(kept)
    return model.SerializeToString()
