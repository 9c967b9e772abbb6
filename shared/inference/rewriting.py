"""Rewriting an exported encoder for speed. Its vectors stay as they are."""

from collections import defaultdict
from copy import deepcopy
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onnx import GraphProto, NodeProto

INPUT, EMBEDDING = "input", "embedding"
_BY_TOKEN = {"Add", "Div", "Erf", "Gelu", "Identity", "LayerNormalization", "MatMul", "Mul", "Relu", "Sigmoid", "Tanh"}


def stem_and_body(graph: bytes) -> tuple[bytes | None, bytes]:
    """The graph in two parts: what makes the first features of an image, if it takes images, and the rest."""
    import onnx

    model = onnx.shape_inference.infer_shapes(graph)
    _drop_needless(model.graph)
    _pick_token_early(model.graph)
    cut = _end_of_stem(model.graph)

    def part(start: str, end: str) -> bytes:
        return onnx.utils.Extractor(model).extract_model([start], [end]).SerializeToString()

    stem = None if cut == INPUT else part(INPUT, cut)
    for node in model.graph.node:
        if node.op_type == "Shape" and node.input[0] == INPUT and _attribute(node, "end") == 1:
            node.input[0] = cut  # The batch's size, which the body can tell from its own input.
    return stem, part(cut, EMBEDDING)


def _end_of_stem(graph: "GraphProto") -> str:
    """After the first convolution, and after a ViT's positions, which OpenVINO would take seconds to scale."""
    layers = [node for node in graph.node if node.op_type in ("Conv", "LayerNormalization")]
    if not layers or layers[0].op_type != "Conv":
        return INPUT
    return layers[1].input[0] if layers[1:] and layers[1].op_type != "Conv" else layers[0].output[0]


def _drop_needless(graph: "GraphProto") -> None:
    """Slices of everything, and torch's guard against attention to no token, which keeps a runtime from fusing it."""
    kinds, shapes = {name: node.op_type for node in graph.node for name in node.output}, _shapes(graph)
    for node in graph.node:
        if node.op_type == "Where" and [kinds.get(name) for name in node.input[::2]] == ["IsNaN", "Softmax"]:
            _pass_on(node, node.input[2])
        elif node.op_type == "Slice" and shapes.get(node.input[0], "unknown") == shapes.get(node.output[0]):
            _pass_on(node, node.input[0])


def _pass_on(node: "NodeProto", name: str) -> None:
    node.op_type, node.input[:] = "Identity", [name]
    del node.attribute[:]


def _pick_token_early(graph: "GraphProto") -> None:
    """Where the vector is one token's, as in a ViT, all that follows the last attention is spared the other tokens."""
    nodes, shapes = list(graph.node), _shapes(graph)
    picks = [place for place, node in enumerate(nodes) if _picks_a_token(node, shapes)]
    if not picks:
        return
    picker, readers = nodes[end := picks[-1]], defaultdict[str, set[int]](set)
    tokens = {name for name, shape in shapes.items() if len(shape) == 3 and shape[:2] == shapes[picker.input[0]][:2]}
    for place, node in enumerate(nodes):
        for name in node.input:
            readers[name].add(place)
    narrow = {end}
    for place in reversed(range(end)):
        if _is_by_token(nodes[place], tokens, shapes) and readers[nodes[place].output[0]] <= narrow:
            narrow.add(place)
    made, moved = {nodes[place].output[0] for place in narrow}, list["NodeProto"]()
    for node in (deepcopy(nodes[place]) for place in sorted(narrow)):
        for place, name in enumerate(node.input):
            if name in tokens - made:
                moved.append(early := deepcopy(picker))
                early.name = early.output[0] = node.input[place] = f"{name}.picked.{len(moved)}"
                early.input[0] = name
        moved.append(node)
    _pass_on(moved[-1], moved[-1].input[0])
    ordered = [*(node for place, node in enumerate(nodes[:end]) if place not in narrow), *moved, *nodes[end + 1 :]]
    kept = [one for one in graph.value_info if one.name not in made]
    del graph.node[:], graph.value_info[:]
    graph.node.extend(ordered)
    graph.value_info.extend(kept)


def _shapes(graph: "GraphProto") -> dict[str, list[Any]]:
    dims = {one.name: one.type.tensor_type.shape.dim for one in graph.value_info}
    shapes: dict[str, list[Any]] = {name: [dim.dim_param or dim.dim_value for dim in own] for name, own in dims.items()}
    return shapes | {one.name: list(one.dims) for one in graph.initializer}


def _picks_a_token(node: "NodeProto", shapes: dict[str, list[Any]]) -> bool:
    """Whether it takes N × T × width to N × width, or to N × 1 × width."""
    before = shapes.get(node.input[0], []) if node.op_type in ("Gather", "Slice") else []
    if len(before) != 3 or before[1] == 1:
        return False
    return shapes.get(node.output[0]) in (before[::2], [before[0], 1, before[2]])


def _is_by_token(node: "NodeProto", tokens: set[str], shapes: dict[str, list[Any]]) -> bool:
    """Whether each token's output comes from its own inputs, and from weights that all tokens share."""
    if node.op_type not in _BY_TOKEN or node.output[0] not in tokens or _attribute(node, "axis") not in (None, -1):
        return False
    if node.op_type == "MatMul":
        return node.input[0] in tokens and len(shapes.get(node.input[1], ())) == 2
    return all(name in tokens or len(shapes.get(name, ())) < 2 for name in node.input)


def _attribute(node: "NodeProto", name: str) -> int | None:
    return next((one.i for one in node.attribute if one.name == name), None)
