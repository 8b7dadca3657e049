"""The adapter that WebGPU will use here: a real GPU, or else SwiftShader, a software Vulkan."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from oracle.errors import UsageError

SOFTWARE = "swiftshader"
# Chromium and Chrome come with it. Mesa's own software Vulkan lacks what WebGPU asks for.
DRIVERS = (
    "/usr/lib/chromium/vk_swiftshader_icd.json",
    "/usr/lib64/chromium-browser/vk_swiftshader_icd.json",
    "/opt/google/chrome/vk_swiftshader_icd.json",
)
MISSING = "no GPU and no software Vulkan was found. Run: sudo apt-get install libvulkan1 chromium"
# In a process of its own, since a driver's threads would not survive the worker's forks.
LISTING = """
import json, wgpu
found = wgpu.gpu.enumerate_adapters_sync()
print(json.dumps([{**each.info, "f16": "shader-f16" in each.features} for each in found]))
"""


class Adapter(NamedTuple):
    name: str
    is_software: bool
    has_float16: bool

    @property
    def library(self) -> str:
        """What a `Host` calls it."""
        return SOFTWARE if self.is_software else self.name

    def __str__(self) -> str:
        text = f"The GPU is {self.name}{'' if self.has_float16 else ', which has no float16'}."
        software = (
            " That is software: it runs the real partitioner and shaders, and shows nothing of a "
            "vendor's driver, of its rounding, or of speed."
        )
        return text + software if self.is_software else text


def software_variables() -> dict[str, str]:
    """Those that make a process use the software adapter."""
    driver = next((each for each in DRIVERS if Path(each).is_file()), DRIVERS[0])
    return {"VK_ICD_FILENAMES": driver, "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"}


@functools.cache
def use_an_adapter() -> Adapter:
    """It sets this process's environment, if the software adapter is the only one."""
    if real := next((each for each in _adapters() if not each.is_software), None):
        return real
    # A driver that the user has named stays.
    os.environ.update(software_variables() | os.environ)
    if software := next((each for each in _adapters() if SOFTWARE in each.name.lower()), None):
        return software
    raise UsageError(MISSING)


def _adapters() -> list[Adapter]:
    done = subprocess.run([sys.executable, "-P", "-c", LISTING], capture_output=True, text=True)
    listed = json.loads(done.stdout.splitlines()[-1]) if done.returncode == 0 else []
    return [
        Adapter(each["device"], each["adapter_type"] == "CPU", each["f16"])
        for each in listed
        if each["backend_type"] != "OpenGL"
    ]
