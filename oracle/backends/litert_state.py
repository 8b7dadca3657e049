"""The state that a TFLite file keeps between calls."""

from collections.abc import Callable
from typing import Any


def restart(loaded: list[Any], start: Callable[[], Any]) -> None:
    """`reset_all_variables` would leave the variables that a model assigns to as they are."""
    loaded[0] = start()


def state_of(flatbuffer: bytes, reset: Callable[[], None]) -> dict[str, Any]:
    """The runner's `reset` and `limits`, if the file keeps state."""
    from ai_edge_litert import schema_py_generated as schema

    model = schema.Model.GetRootAs(flatbuffer)
    codes = [model.OperatorCodes(i).BuiltinCode() for i in range(model.OperatorCodesLength())]
    graphs = [model.Subgraphs(i) for i in range(model.SubgraphsLength())]
    if schema.BuiltinOperator.ASSIGN_VARIABLE in codes:
        what, how = "its variables", "make a new interpreter"
    elif any(each.Tensors(i).IsVariable() for each in graphs for i in range(each.TensorsLength())):
        what, how = "a recurrent layer's state", "call reset_all_variables()"
    else:
        return {}
    limit = f"the file keeps {what} from one call to the next: to start afresh, {how}"
    return {"reset": reset, "limits": [limit]}
