"""Writing ONNX. Each part of a head says once how it answers, and the server and the exported file both run that."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.inference.runtimes import session_of

if TYPE_CHECKING:
    from onnx import ModelProto

_ML = "ai.onnx.ml"
_ROWS_PER_CALL = 256  # Each is compared with up to some 20,000 stored vectors.


class Graph:
    """Adds nodes to a model, by default an empty one. `graph("Mul", x, 2.0)` gives the name of the product."""

    def __init__(self, model: "ModelProto | None" = None) -> None:
        import onnx  # Slow to import, and only a server that has models needs it.

        self._onnx, helper = onnx, onnx.helper
        self.model = model or helper.make_model(
            helper.make_graph([], "head", [], []), opset_imports=[helper.make_opsetid("", 18)], ir_version=9
        )

    def __call__(self, operation: str, *inputs: Any, **attributes: Any) -> str:
        return self.several(1, operation, *inputs, **attributes)[0]

    def several(self, count: int, operation: str, *inputs: Any, **attributes: Any) -> list[str]:
        """The outputs of an operation that has so many. An input that is no name becomes a constant."""
        helper, graph = self._onnx.helper, self.model.graph
        names = [one if isinstance(one, str) else self._constant(np.asarray(one)) for one in inputs]
        outputs = [f"head.{len(graph.node)}.{place}" for place in range(count)]
        domain = _ML if operation.startswith("TreeEnsemble") else None
        if domain and all(one.domain != domain for one in self.model.opset_import):
            self.model.opset_import.append(helper.make_opsetid(domain, 3))
        graph.node.append(helper.make_node(operation, names, outputs, domain=domain, **attributes))
        return outputs

    def unit(self, vectors: str) -> str:
        return self("LpNormalization", vectors, axis=1)

    def row_max(self, values: str) -> str:
        return self("ReduceMax", values, [1], keepdims=0)

    def output(self, name: str, value: str, kind: type, *shape: int) -> None:
        """`shape` is that of one sample's."""
        self.model.graph.node.append(self._onnx.helper.make_node("Identity", [value], [name]))
        self.model.graph.output.append(self._declared(name, kind, *shape))

    def runner(self, **inputs: type) -> Callable[..., list[NDArray[Any]]]:
        """A function from matrices, of these types and in this order, to the outputs."""
        self.model.graph.input.extend(self._declared(name, kind, None) for name, kind in inputs.items())
        session = session_of(self.model.SerializeToString())

        def parts(arrays: tuple[Any, ...]) -> Iterator[list[NDArray[Any]]]:
            for start in range(0, max(1, len(arrays[0])), _ROWS_PER_CALL):
                given = zip(inputs.items(), arrays, strict=False)
                part = slice(start, start + _ROWS_PER_CALL)
                yield session.run(None, {name: array[part].astype(kind) for (name, kind), array in given})

        return lambda *arrays: [np.concatenate(output) for output in zip(*parts(arrays), strict=True)]

    def _declared(self, name: str, kind: type, *shape: int | None) -> Any:
        helper = self._onnx.helper
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), [None, *shape])

    def _constant(self, array: NDArray[Any]) -> str:
        constants = self.model.graph.initializer
        plain = array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array
        constants.append(self._onnx.numpy_helper.from_array(plain, name := f"head.constant.{len(constants)}"))
        return name
