"""The manual's examples, run as they are written in an empty folder."""

import manual
import pytest


def first(page, language, having=""):
    return next(text for kind, text in manual.blocks(page) if kind == language and having in text)


def test_the_tutorial(tmp_path):
    manual.follow("docs/tutorial.md", tmp_path)
    assert (tmp_path / "ship/torch.onnx.ort/model.onnx").exists()


def test_the_readmes_result_is_the_tutorials():
    shown = first("README.md", "console", "oracle fix counter").splitlines()
    tutorial = (manual.ROOT / "docs/tutorial.md").read_text()
    assert [line for line in shown if line.removeprefix("$ ") not in tutorial] == []


@pytest.mark.slow
def test_the_model_that_is_checked_and_mended(tmp_path):
    manual.save_files("docs/check.md", tmp_path)
    checked = manual.run(first("docs/check.md", "sh").strip() + " # exits with 1", tmp_path)
    assert "confirmed blocker: aten.grid_sampler.default" in checked
    assert "remedy   gathers" in manual.run(first("docs/fix.md", "sh"), tmp_path)


@pytest.mark.slow
def test_the_spec(tmp_path):
    manual.save_files("docs/specs.md", tmp_path)
    assert "leaky static" in manual.run(first("docs/specs.md", "sh"), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["dynamic-same", "layouts", "nested-outputs", "patterns", "workarounds"]
)
def test_a_how_to(name, tmp_path):
    command = first(f"docs/how-to/{name}.md", "sh")
    assert f"{command.split()[-1]} static" in manual.run(command, tmp_path)
