"""A Core ML package whose input is an image takes pixels, and scales them itself."""

import numpy as np
import pytest
import torch
from calling import assert_gives, case_of, numbers, run_file

from oracle.backends import coreml
from oracle.backends.coreml_inputs import as_images
from oracle.frameworks.formats import mlpackage


class Source(torch.nn.Module):
    """It starts with the two ops that the converter also puts in front of it."""

    def forward(self, x):
        return (x * 3.0 + 1.0).relu()


def package(folder, shape, kind="ImageType", **options):
    import coremltools as ct

    if "color_layout" in options:
        options["color_layout"] = ct.colorlayout[options["color_layout"]]
    converted = ct.convert(
        torch.jit.trace(Source().eval(), torch.zeros(shape)),
        inputs=[getattr(ct, kind)("x", shape, **options)],
        minimum_deployment_target=ct.target.iOS17,
        compute_precision=ct.precision.FLOAT32,
        package_dir=str(folder / "model.mlpackage"),
    )
    return str(folder / "model.mlpackage"), converted.get_spec().description


@pytest.mark.parametrize(
    ("options", "scale", "bias", "mode"),
    [
        ({"scale": 0.25, "bias": [-1, 0, 2]}, [0.25] * 3, [-1, 0, 2], "RGB"),
        ({"color_layout": "BGR", "bias": [3, 2, 1]}, [1] * 3, [3, 2, 1], "RGB"),
        ({}, [1] * 3, [0] * 3, "RGB"),
        ({"color_layout": "GRAYSCALE", "scale": 0.5, "bias": -4}, [0.5], [-4], "L"),
        ({"color_layout": "GRAYSCALE", "grayscale_use_uint8": True}, [1], [0], "L"),
        ({"color_layout": "GRAYSCALE_FLOAT16", "scale": 0.5}, [0.5], [0], "F"),
    ],
)
def test_the_file_gives_what_its_source_does_on_the_scaled_pixels(
    tmp_path, monkeypatch, options, scale, bias, mode
):
    monkeypatch.setattr(coreml, "NATIVE", False)
    pixels = numbers(1, len(scale), 2, 4)
    path, description = package(tmp_path, pixels.shape, **options)
    assert mlpackage.image_inputs(path) == {"x": (scale, bias)}
    assert mlpackage.FORMAT.interface(path).inputs["x"] == ("float32", [*pixels.shape])
    scaled = pixels * np.float32(scale)[:, None, None] + np.float32(bias)[:, None, None]
    result = run_file(path, "torch.coreml", case_of({"x": pixels}))
    assert_gives(result, [Source()(torch.tensor(scaled)).numpy()])

    # This is what `predict` gets on macOS.
    image = as_images(description, {"x": pixels})["x"]
    assert (image.mode, image.size) == (mode, (4, 2))
    channels = pixels[0, ::-1] if options.get("color_layout") == "BGR" else pixels[0]
    np.testing.assert_array_equal(np.atleast_3d(image), channels.transpose(1, 2, 0))


def test_a_tensor_is_no_image(tmp_path):
    assert mlpackage.image_inputs(package(tmp_path, (1, 3, 2, 4), "TensorType")[0]) == {}
