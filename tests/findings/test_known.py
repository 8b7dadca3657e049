"""Known-findings files, and the conditions in them."""

from pathlib import Path

import numpy as np
import pytest

from oracle.backends import routes
from oracle.cases.upsample import upsample
from oracle.core import conditions
from oracle.core.case import Case
from oracle.discovery import catalogue
from oracle.errors import UsageError
from oracle.findings import known, known_files
from oracle.findings.stored_inputs import stored
from oracle.generate.build import build
from oracle.generate.space import Space

TEXT = """\
format = 1

# A comment of the user's.
[[finding]]
op = "interpolate"
route = "torch.tvm"
kind = "value"
reason = "It rounds."
condition = {mode = "nearest", scale_factor = {is = "fractional"}}
params = {scale_factor = [1.0, 2.5], width = 3}
"""


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "tvm.toml"
    path.write_bytes(text.encode(encoding))
    return known_files.read([path], catalogue.built_in())


def test_a_hand_written_entry_needs_only_what_matters(tmp_path):
    (entry,) = read(tmp_path, TEXT)
    assert entry.op == "upsample"
    assert conditions.describe(entry.condition) == "mode=nearest and scale_factor is fractional"
    assert entry.case(Space(upsample, "torch")).runs[0]["x"].tolist() == [[[[1, 2, 3]]]]
    assert read(tmp_path, TEXT.replace("\n", "\r\n"), "utf-8-sig") == [entry]


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_an_appended_entry_gives_the_same_case_back(tmp_path, precision):
    space = Space(upsample, "torch")
    case = build(
        space, space.nearest({"dynamic": "sizes", "values": "tiny", "precision": precision})
    )
    entry = known.Known(
        op="upsample",
        route="torch.tvm",
        kind="error",
        reason='a "quoted"\n[[finding]] \\ reason',
        condition=[{"size": {"in": ["omitted"]}}, {}],
        params={name: conditions.spell(value) for name, value in case.params.items()},
        inputs=stored(case),
    )
    text = known_files.appended(TEXT, entry)
    assert text.startswith(TEXT.replace("format = 1", "format = 3"))
    for again in (read(tmp_path, text)[1], read(tmp_path, known_files.appended("", entry))[0]):
        assert again.reason == entry.reason and again.case(space).id == case.id


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 4", "format 4 is newer"),
        ("kind =", "documented = true\nkind =", "needs a `link`"),
        ("format = 1", "", "missing required field `format`"),
        ('kind = "value"', "kind = value", "line 7"),
        ('"value"', '"wrong"', "Invalid enum value 'wrong'"),
        ("reason", "raeson", "unknown field `raeson`"),
        ("It rounds.", " ", "needs a reason"),
        ('"interpolate"', '"upsampel"', "Did you mean upsample"),
        ("torch.tvm", "torch.tmv", "Did you mean torch.tvm"),
        ("{mode =", "{mdoe =", "Did you mean mode"),
        ("width", "widht", "Did you mean width"),
        ("fractional", "fraction", "Did you mean fractional"),
        ('{is = "fractional"}', '{min = "2"}', "needs a number"),
        ('{mode = "nearest", scale_factor = {is = "fractional"}}', '"exit()"', "a table"),
        ('"nearest"', '"bicubic"', "outside its condition"),
    ],
)
def test_a_malformed_file_is_named_with_the_cause(tmp_path, old, new, message):
    with pytest.raises(UsageError, match=r"tvm\.toml") as raised:
        read(tmp_path, TEXT.replace(old, new))
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("values", "written"),
    [([3, 4, 5], "ramp"), ([60, 61, 1], "ramp"), ([-0.0] * 3, "same"), ([1, 2, 4], [1, 2, 4])],
)
def test_a_pattern_of_values_is_stored_by_name(values, written):
    array = np.float32(values)
    (kept,) = stored(Case({}, {}, [{"x": array}]))
    assert kept.values == written and kept.array().tobytes() == array.tobytes()


def test_findings_share_a_cause_across_files_and_older_entries_get_their_own(tmp_path):
    causes, path = tmp_path / "causes.toml", tmp_path / "tvm.toml"
    causes.write_text('format = 3\n[[cause]]\nid = "a"\ntitle = "It rounds."\ncomponent = "tvm"')
    path.write_text(TEXT.replace('reason = "It rounds."', 'cause = "a"'))
    (entry,) = known_files.read([path, causes], catalogue.built_in())
    assert (entry.reason, entry.of_cause.component) == ("It rounds.", "tvm")
    with pytest.raises(UsageError, match="unknown cause 'a'"):
        known_files.read([path], catalogue.built_in())
    (older,) = read(tmp_path, TEXT)
    assert (older.of_cause.title, older.of_cause.component) == ("It rounds.", "undecided")


def test_the_sample_of_format_3_opens():
    path = Path(__file__).parents[1] / "stored" / "known-format-3.toml"
    (entry,) = known_files.read([path], catalogue.built_in())
    assert entry.of_cause.documented and entry.host == {"onednn": True}
    assert entry.case(Space(upsample, "torch")).runs[0]["x"].tolist() == [[[[2, 3, 4]]]]


def test_the_catalogue_s_own_files_load(tmp_path):
    entries = known_files.load(tmp_path, catalogue.built_in())
    assert entries and all(e.versions and e.cause and e.route in routes() for e in entries)


@pytest.mark.parametrize(
    ("written", "value", "expected"),
    [
        ({"a": True}, 1, False),
        ({"a": 2}, 2.0, True),
        ({"a": "omitted"}, None, True),
        ({"a": [[1, 2]]}, (1, 2), True),
        ({"a[1]": 2}, (1, 2), True),
        ({"a[1]": 2}, 2, True),
        ({"a": {"min": 2, "is": "even"}}, 3, False),
        ({"a": {"min": 2}}, None, False),
        ({"a": "-inf"}, -np.inf, True),
        ([{"a": 1}, {"a": 2}], 2, True),
        ({}, 5, True),
    ],
)
def test_conditions(written, value, expected):
    assert conditions.holds(conditions.parse(written, ["a"]), {"a": value}) is expected


def test_one_entry_may_name_several_ops_and_routes(tmp_path):
    text = TEXT.replace('"interpolate"', '["relu", "elu"]').replace("format = 1", "format = 2")
    text = text.replace('"torch.tvm"', '["torch.tvm", "tf.onnx.tvm"]').partition("condition")[0]
    entries = read(tmp_path, text + "condition = {rank = 1}\nparams = {rank = 1}")
    assert [(each.op, each.route) for each in entries] == [
        (op, route) for op in ("relu", "elu") for route in ("torch.tvm", "tf.onnx.tvm")
    ]
    with pytest.raises(UsageError, match=r"finding 1 \(relu\): unknown parameter 'alpha'"):
        read(tmp_path, text + "condition = {}\nparams = {alpha = 0.5}")
