"""Which nodes of a session ran on its provider, and which fell back to the CPU."""

from collections.abc import Iterator
from typing import Any

from oracle.core.placement import Fallback, Placement, source_line
from oracle.route import Fault, Job

CPU = "CPUExecutionProvider"
# Their results are sizes, and ONNX Runtime computes with sizes on the CPU on purpose.
OF_SIZES = ("Shape", "Size")


def ask_for_placement(options: Any, folder: str) -> None:
    """Before the session is made. Only its optimised graph shows the copies between devices."""
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    options.optimized_model_filepath = f"{folder}/placed.onnx"
    weights = "session.optimized_model_external_initializers_file_name"
    options.add_session_config_entry(weights, "placed.data")


def placements(session: Any, onnx_file: str, job: Job) -> list[Placement]:
    """One for each output."""
    import onnx

    graph, placed = (
        onnx.load(each, "protobuf", load_external_data=False).graph
        for each in (onnx_file, f"{job.folder}/placed.onnx")
    )
    parts = (each for each in session.get_provider_graph_assignment_info() if each.ep_name == CPU)
    on_cpu = {(node.name, node.op_type) for each in parts for node in each.get_nodes()}
    transfers = sum(node.op_type.startswith("Memcpy") for node in placed.node)
    # The optimiser makes nodes of its own, as it does of a function's body.
    made = on_cpu - {(node.name, node.op_type) for node in _all_nodes(graph) if node.name}
    if made and len(job.cases) > 1:
        raise Fault("unsupported", "a node fell back, and which case it belongs to is not known")
    working, found = _computing_with_values(graph), []
    for output in graph.output:
        nodes = _leading_to(output.name, working)
        fallen = [x for x in nodes if x.name and (x.name, x.op_type) in on_cpu]
        ops = {x.op_type for x in nodes if (x.name, x.op_type) not in on_cpu}
        fallbacks = [
            Fallback(x.name, x.op_type, _line(x) if job.is_of_a_model else "") for x in fallen
        ]
        fallbacks += [Fallback(name, op) for name, op in sorted(made)]
        found.append(Placement(sorted(ops), fallbacks, transfers))
    return found


def _all_nodes(graph: Any) -> Iterator[Any]:
    for node in graph.node:
        yield node
        for attribute in (each for each in node.attribute if each.HasField("g")):
            yield from _all_nodes(attribute.g)


def _with_body(node: Any) -> list[Any]:
    bodies = (each.g for each in node.attribute if each.HasField("g"))
    return [node, *(inner for body in bodies for inner in _all_nodes(body))]


def _computing_with_values(graph: Any) -> list[Any]:
    """The nodes that the values of an input reach, in order."""
    reached, found = {each.name for each in graph.input}, []
    for node in graph.node:
        read = {name for each in _with_body(node) for name in each.input}
        if node.op_type not in OF_SIZES and read & reached:
            reached.update(node.output)
            found.append(node)
    return found


def _leading_to(name: str, nodes: list[Any]) -> list[Any]:
    needed, found = {name}, list[Any]()
    for node in reversed(nodes):
        if needed.intersection(node.output):
            found += reversed(_with_body(node))
            needed.update(name for each in _with_body(node) for name in each.input)
    return found[::-1]


def _line(node: Any) -> str:
    notes = {each.key: each.value for each in node.metadata_props}
    return source_line(notes.get("pkg.torch.onnx.stack_trace", ""))
