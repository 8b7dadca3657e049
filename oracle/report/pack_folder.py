"""A pack: a report, with its cases' converted files and right answers beside it."""

import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import msgspec

from oracle.core import wire
from oracle.core.product import ConversionDetails, Product
from oracle.core.verdict import Reference
from oracle.errors import UsageError
from oracle.report.store import Report, decode_versioned, read
from oracle.route import Route

MANIFEST, EXPECTED = "pack.json", "expected.zip"
FORMAT = 1


class Graph(ConversionDetails):
    """One converted model, or the failure to convert it."""

    # The ids of its cases, in the order of its inputs and outputs.
    cases: list[str]
    # The name of the stage that made it.
    stage: str
    # Within the pack. Each file's path within that folder -> its CRC-32.
    folder: str = ""
    files: dict[str, int] = msgspec.field(default_factory=dict)


class PackedCell(msgspec.Struct, omit_defaults=True):
    graphs: list[Graph]
    # The backend's settings.
    settings: dict[str, str] = {}


class Manifest(msgspec.Struct):
    format: int = FORMAT
    # By route: `x + x`, which a runtime must get right before any failure on it counts.
    canaries: dict[str, Graph] = {}
    # By name.
    cells: dict[str, PackedCell] = {}


@dataclass
class Pack:
    folder: Path
    report: Report
    manifest: Manifest = field(default_factory=Manifest)
    # By `reference_name`: the encoded right answers.
    references: dict[str, bytes] = field(default_factory=dict)

    def add(self, route: Route, folder: str, cases: list[str], product: Product) -> Graph:
        """Write a product's files to that folder of the pack."""
        folder = folder if product.files else ""
        product.write_to(self.folder / folder)
        # The data of ONNX's backend tests is for other runners.
        kept = route.stages[product.count - 1].kept
        files = {
            name: zlib.crc32(x)
            for name, x in product.files.items()
            if kept and name.startswith(kept.file)
        }
        stage = route.stages[product.count - 1].name
        return Graph(cases, stage, folder, files, **_details(product))

    def product(self, route: Route, graph: Graph) -> Product:
        counts = [n for n in route.kept_counts if route.stages[n - 1].name == graph.stage]
        if not counts:
            raise UsageError(f"{self.folder}: {route.name} keeps no stage `{graph.stage}`")
        folder = self.folder / graph.folder
        try:
            files = {x: b"" if x.endswith("/") else (folder / x).read_bytes() for x in graph.files}
        except OSError as error:
            raise UsageError(f"{error.filename}: {error.strerror}. Copy the pack again") from None
        for name, crc in graph.files.items():
            if zlib.crc32(files[name]) != crc:
                raise UsageError(f"{folder / name} is damaged. Copy the pack again")
        return Product(counts[-1], files, **_details(graph))

    def reference(self, name: str) -> Reference:
        return wire.decode(self.references[name], Reference)

    def write_index(self) -> None:
        with zipfile.ZipFile(self.folder / EXPECTED, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in self.references.items():
                archive.writestr(name, data)
        (self.folder / MANIFEST).write_bytes(msgspec.json.encode(self.manifest) + b"\n")


def reference_name(op: str, route: Route, case_id: str) -> str:
    """`case_id` is that of the case as the route's source gets it."""
    return f"{op}/{route.source}-{case_id}.msgpack"


def read_pack(folder: Path) -> Pack:
    if not (folder / MANIFEST).is_file():
        raise UsageError(
            f"{folder} has no {MANIFEST}: make a pack with `oracle pack REPORT -o DIR`"
        )
    path = folder / MANIFEST
    try:
        manifest = decode_versioned(path.read_text("utf-8-sig"), Manifest, FORMAT)
        _require_inside(manifest)
        with zipfile.ZipFile(path := folder / EXPECTED) as archive:
            references = {name: archive.read(name) for name in archive.namelist()}
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error, msgspec.DecodeError) as error:
        raise UsageError(f"{path}: {error}") from None
    return Pack(folder, read(folder, finished=False, with_cases=True), manifest, references)


def _require_inside(manifest: Manifest) -> None:
    """A worker writes these files again, under their own names."""
    graphs = [graph for cell in manifest.cells.values() for graph in cell.graphs]
    for graph in (*graphs, *manifest.canaries.values()):
        for path in map(PurePosixPath, (graph.folder, *graph.files)):
            if path.is_absolute() or ".." in path.parts:
                raise ValueError(f"it names a file outside the pack, {path}")


def _details(source: ConversionDetails) -> dict:
    return {name: getattr(source, name) for name in ConversionDetails.__struct_fields__}
