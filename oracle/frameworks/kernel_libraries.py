"""Which kernel libraries a framework uses in this process."""

from collections.abc import Callable, Iterable, Mapping

from oracle.frameworks.gpu_adapter import SOFTWARE, software_variables


def _tensorflow() -> list[str]:
    # TensorFlow has no public way to ask. It decides by the CPU and TF_ENABLE_ONEDNN_OPTS.
    from tensorflow.python.util import _pywrap_util_port

    return ["onednn" if _pywrap_util_port.IsMklEnabled() else "eigen"]


def _torch() -> list[str]:
    import torch

    built = {"onednn": torch.backends.mkldnn, "mkl": torch.backends.mkl}
    own = f"aten-{torch.backends.cpu.get_cpu_capability().lower()}"
    return [own, *(name for name, library in built.items() if library.is_available())]


LIBRARIES: dict[str, Callable[[], list[str]]] = {
    "tensorflow": _tensorflow,
    "torch": _torch,
    # These two always use one library on the CPU, which picks kernels by vector extension.
    "onnxruntime": lambda: ["mlas"],
    "ai_edge_litert": lambda: ["xnnpack"],
}


def kernel_libraries(packages: Iterable[str]) -> dict[str, list[str]]:
    return {package: LIBRARIES[package]() for package in packages if package in LIBRARIES}


def environment_for(libraries: Mapping[str, list[str]]) -> dict[str, str]:
    """The variables that give a process these libraries, on whichever CPU it runs."""
    found = software_variables() if SOFTWARE in libraries.get("webgpu", ()) else {}
    if used := libraries.get("tensorflow"):
        found["TF_ENABLE_ONEDNN_OPTS"] = "1" if "onednn" in used else "0"
    return found
