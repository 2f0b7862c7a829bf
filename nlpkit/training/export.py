"""Exporting a network's methods as ONNX graphs that reference their weights by name."""

from collections.abc import Mapping

from onnx import TensorProto, helper
from torch import Tensor

from nlpkit.inference.model import Graph
from nlpkit.inference.model_schema import TENSOR_KEYS, map_tensor_name
from nlpkit.nn.converters import CONVERTERS, ONNX_TYPES
from nlpkit.nn.network import GraphSpec, Network
from nlpkit.nn.tracing import Tracer

_IR_VERSION = 10
_OPSET_VERSIONS = {"": 20, "com.microsoft": 1}


def export_graphs(network: Network) -> dict[str, Graph]:
    """`network` must be in evaluation mode."""
    weights, graphs = network.state_dict(keep_vars=True), {}
    for name, spec in network.get_graph_specs().items():
        graphs[name] = _export_graph(spec, weights, size_factor=1)
        if graphs[name] != _export_graph(spec, weights, size_factor=2):
            raise ValueError(f"cannot export {name}: it reads a dynamic size from a shape")
    return graphs


def _export_graph(spec: GraphSpec, weights: Mapping[str, Tensor], size_factor: int) -> Graph:
    """`size_factor` multiplies each dynamic dimension of the example inputs."""
    inputs, input_types = {}, []
    for index, (example, dynamic_count) in enumerate(spec.inputs):
        static_shape = example.shape[dynamic_count:]
        name, shape = f"input{index}", [*[None] * dynamic_count, *static_shape]
        inputs[name] = example.repeat(*[size_factor] * dynamic_count, *[1] * len(static_shape))
        input_types.append(helper.make_tensor_value_info(name, ONNX_TYPES[example.dtype], shape))
    tracer = Tracer(weights, CONVERTERS)
    output_types = [
        helper.make_tensor_value_info(tracer.get_name(output), ONNX_TYPES[output.dtype], None)
        for output in tracer.trace_call(spec.method, inputs)
    ]
    operands = {name for node in tracer.nodes for name in node.input}
    keys = {name: map_tensor_name(name, TENSOR_KEYS) for name in weights if name in operands}
    initializers = [_declare_weight(name, weights[name]) for name in keys]
    initializers += tracer.constants.values()
    graph = helper.make_graph(tracer.nodes, "graph", input_types, output_types, initializers)
    opsets = [helper.make_opsetid(*item) for item in _OPSET_VERSIONS.items()]
    model = helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=opsets)
    return Graph(model.SerializeToString(), keys)


def _declare_weight(name: str, weight: Tensor) -> TensorProto:
    """Return an initializer without values. The runner supplies them from the model's weights."""
    tensor = TensorProto(name=name, dims=weight.shape, data_type=ONNX_TYPES[weight.dtype])
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="weights")
    return tensor
