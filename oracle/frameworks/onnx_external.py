"""An ONNX model whose weights are in other files."""

import uuid
from pathlib import Path

from oracle.core.case import Case
from oracle.frameworks.onnx_graph import OnnxModel, read


class ExternalOnnxModel(OnnxModel):
    def for_routes(self, file: str, case: Case, folder: str) -> str:
        """One file with the weights inside, so that a copy of it works in any folder."""
        whole = Path(folder, f"{uuid.uuid4().hex}.onnx")
        whole.write_bytes(read(file).SerializeToString())
        return str(whole)
