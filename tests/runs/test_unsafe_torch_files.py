"""A torch file runs no code and touches no other file. Each payload only makes a marker file."""

import collections
import contextlib
import enum
import io
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch

import oracle
from oracle.errors import UsageError
from oracle.frameworks.formats import require_safe
from oracle.frameworks.torch_export import NAMES

pytestmark = pytest.mark.filterwarnings("ignore")
MARKER = "marker"
# Without a quote, so that it fits anywhere.
CALL = f"open({'+'.join(f'chr({ord(each)})' for each in MARKER)},chr(119))"
PROGRAM, SAMPLES = "models/model.json", "data/sample_inputs/model.pt"


class Payload:
    def __init__(self, marker=MARKER):
        self.marker = str(marker)

    def __reduce__(self):
        return open, (self.marker, "w")


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleDict({"first layer": torch.nn.Linear(3, 3)})
        self.scale = torch.ones(3)

    def forward(self, x, mode, *, shift):
        if x.shape[0] % 4:
            x = x[1:]
        with torch.no_grad():
            y = self.layers["first layer"](x) * self.scale * x.shape[0] ** 0.5
        z = torch.cond(shift.sum() > 0, torch.sin, torch.cos, (shift,))
        return {"kept": y[x > 0].clamp(max=torch.inf), "z": z}


def saved(value, **options):
    torch.save(value, file := io.BytesIO(), **options)
    return file.getvalue()


def entries_in(file):
    with zipfile.ZipFile(file) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def write(entries, file="net.pt2", root="net/"):
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in entries.items():
            archive.writestr(root + name, content)
    return str(Path(file).absolute())


def refusal(file):
    with pytest.raises(UsageError, match="pass --trust") as caught:
        require_safe(file)
    assert not Path(MARKER).exists()
    return str(caught.value)


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def entries():
    torch.manual_seed(0)
    shapes = {"x": {0: torch.export.Dim.AUTO}, "mode": None, "shift": None}
    keywords = {"shift": torch.nn.Parameter(torch.ones(2), requires_grad=False)}
    program = torch.export.export(
        Net(), (torch.ones(7, 3), "fast"), keywords, dynamic_shapes=shapes
    )
    torch.export.save(program, file := io.BytesIO())
    return entries_in(file)


def older_layout(entries, samples):
    return {
        "version": "8.2",
        "serialized_exported_program.json": entries[PROGRAM],
        "serialized_state_dict.pt": saved(torch.nn.Linear(1, 1).state_dict()),
        "serialized_constants.pt": saved({}),
        "serialized_example_inputs.pt": samples,
    }


def test_an_ordinary_program_passes_with_no_framework_imported(entries):
    assert json.loads(entries[PROGRAM])["guards_code"]
    require_safe(write(older_layout(entries, entries[SAMPLES]), root=""))
    code = (
        "import sys; from oracle.frameworks.formats import require_safe\n"
        "require_safe(sys.argv[1]); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, write(entries)]).returncode == 0


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"guards_code": [', f'"guards_code": ["{CALL}", '),
        ('"expr_str": "', f'"expr_str": "{CALL} and '),
        ('"expr_str": "', f'"expr_str": "Abs(\'{CALL}.fileno()\') and '),
        (
            '"forward_arg_names": ["x", "mode", "shift"',
            f'"forward_arg_names": ["x", "mode", "shift", "more={CALL}"',
        ),
        ('"as_string": "fast"', f'"as_string": "\'+str({CALL})+\'"'),
    ],
    ids=["guard", "size", "text in a size", "parameter", "text input"],
)
def test_text_that_torch_evaluates_is_refused(entries, old, new):
    text = entries[PROGRAM].decode()
    assert old in text
    file = write(entries | {PROGRAM: text.replace(old, new)})
    assert "as Python code" in refusal(file)
    # The payload is real: torch runs it, whatever it then makes of the result.
    with contextlib.suppress(Exception):
        torch.export.load(file).module()(torch.ones(7, 3), "fast", shift=torch.ones(2))
    assert Path(MARKER).exists()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("torch.ops.aten.linear.default", "torch.os.system", "calls 'torch.os.system'"),
        ("torch.ops.aten.linear.default", "torch.ops.aten.from_file.default", "from_file"),
        ("torch.ops.aten.sin.default", "torch.ops.image.write_file.default", "write_file"),
        ('{"as_int": 1}', '{"as_operator": "torch.load"}', "calls 'torch.load'"),
        ('"name": "linear"', f'"name": "{CALL};linear"', "as Python code"),
        ("first layer.weight", f'a\\"+str({CALL})+\\"', "as Python code"),
        ('\\\\\\"shift\\\\\\"', f'\\\\\\"a={CALL}\\\\\\"', "as Python code"),
        (
            '"guards_code": [',
            "\"guards_code\": [\"L['x'].numpy().tofile('a')\", ",
            "as Python code",
        ),
        ('"guards_code": [', '"guards_code": ["torch.save(1, \'a\')", ', "as Python code"),
    ],
)
def test_calls_and_names_are_refused(entries, old, new, words):
    text = entries[PROGRAM].decode()
    assert old in text
    assert words in refusal(write(entries | {PROGRAM: text.replace(old, new)}))


class Key(enum.Enum):
    ONLY = 1


@pytest.mark.parametrize(
    "make", [lambda x: {Key.ONLY: x}, lambda x: collections.defaultdict(list, a=x)]
)
def test_a_structure_that_imports_a_module_is_refused(make):
    class Wraps(torch.nn.Module):
        def forward(self, x):
            return make(x + 1)

    torch.export.save(torch.export.export(Wraps(), (torch.ones(1),)), "net.pt2")
    assert "names a module to import" in refusal("net.pt2")


def payloads(path_name, use_pickle):
    return json.dumps({"config": {"w": {"path_name": path_name, "use_pickle": use_pickle}}})


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        (SAMPLES, saved(Payload()), "open"),
        (SAMPLES, saved(Payload(), pickle_protocol=4), "any function"),
        (SAMPLES, pickle.dumps(Payload()), "bare pickle"),
        (SAMPLES, pickle.dumps(Payload()) + saved(()), "may hide code"),
        (SAMPLES, saved((({f'"+str({CALL})+"': 1},), {})), "as Python code"),
        (SAMPLES.upper(), saved(Payload()), "may hide code"),
        ("data/weights/model.pt", saved(Payload()), "open"),
        ("data/constants/model.pt", saved(Payload()), "open"),
        ("data/weights/model_weights_config.json", payloads("weight_0", True), "pickled"),
        ("data/constants/model_constants_config.json", payloads("tensor_0", True), "pickled"),
        ("data/constants/model_constants_config.json", payloads("opaque_obj_0", False), "pickled"),
        ("data/constants/model_constants_config.json", payloads("custom_obj_0", False), "pickled"),
        ("data/aotinductor/model/model.so", b"", "native code"),
        (f"extra/{NAMES}", f"x={CALL},y", "as Python code"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_an_entry_that_can_hold_code_is_refused(entries, name, content, words):
    assert words in refusal(write(entries | {name: content}))


def test_a_pickle_in_the_older_layout_is_refused(entries):
    assert "open" in refusal(write(older_layout(entries, saved(Payload())), root=""))


def test_every_command_refuses_until_the_file_is_trusted(check, tmp_path, pytester, monkeypatch):
    monkeypatch.chdir(tmp_path)
    marker, program = tmp_path / MARKER, torch.export.export(torch.nn.ReLU(), (torch.ones(2),))
    torch.export.save(program, "relu.pt2")
    torch.onnx.export(torch.nn.ReLU(), (torch.ones(2),), "relu.onnx", dynamo=False)
    (x := torch.ones(2)).attribute = Payload(marker)
    file = write(entries_in("relu.pt2") | {SAMPLES: saved(((x,), {}))})
    assert check(file) == 4 and "is a pickle that calls" in check.complaint
    assert check(file, command="scan") == 4
    assert check(file, "--output=out", command="fix") == 4
    assert check("relu.onnx", "--against", file, backends="") == 4
    with pytest.raises(ValueError, match="trust=True"):
        oracle.assert_equivalent(file, backends="planted")
    with pytest.raises(ValueError, match="trust=True"):
        oracle.fix(file, backends="planted", output="out")
    collect = ["--backends=torch", f"--oracle-ops-from={file}", "--collect-only"]
    assert pytester.runpytest(*collect).ret == 4
    assert not marker.exists()
    assert check(file, "--trust", command="scan") == 0 and marker.exists()
    oracle.assert_equivalent(file, backends="planted", trust=True)
    assert oracle.fix(file, backends="planted", output="out", trust=True)
    assert pytester.runpytest(*collect, "--oracle-trust").ret == 0


class Saves(torch.nn.Module):
    def forward(self, x):
        torch.save(x, "marker")
        return x


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ('torch.save(x, "marker")', "uses 'save'"),
        ('x = torch.from_file("marker", True, 1)', "uses 'from_file'"),
        ('ops.image.write_file("marker", x)', "uses 'write_file'"),
        ('getattr(torch, "sa" "ve")(x, "marker")', "may hide an op"),
    ],
)
def test_torchscript_that_touches_a_file_is_refused(call, words):
    torch.jit.script(Saves()).save("saves.pt")
    entries = {
        name: content.replace(b'torch.save(x, "marker")', call.encode())
        for name, content in entries_in("saves.pt").items()
    }
    assert words in refusal(write(entries, "net.pt"))
