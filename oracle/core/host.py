"""The machine that a route ran on. Backends choose their kernels by it."""

import platform
import re
import subprocess
import sys
from pathlib import Path

from msgspec import Struct

# The CPU flags that name a vector extension, on x86 and on Arm.
VECTOR = re.compile(r"sse4|avx|amx|fma$|f16c|neon|asimd|sve|sme(?!p)|i8mm|bf16|dotprod|fp16")


class Host(Struct):
    cpu: str = ""
    features: list[str] = []
    # Package -> the kernel libraries that it uses here, such as "tensorflow" -> ["onednn"].
    libraries: dict[str, list[str]] = {}

    def has(self, name: str) -> bool:
        """Whether `name` is a vector extension of the CPU, or a kernel library in use."""
        return name in self.features or any(name in used for used in self.libraries.values())

    def differences(self, other: "Host") -> list[str]:
        """What changes from this host to `other`. A package that only one has is left out."""
        found = [f"{self.cpu} to {other.cpu}"] if self.cpu != other.cpu else []
        for word, one, two in (("without", self, other), ("with", other, self)):
            if names := sorted({*one.features} - {*two.features}):
                found.append(f"now {word} {', '.join(names)}")
        for package, used in sorted(self.libraries.items()):
            if (now := other.libraries.get(package, used)) != used:
                found.append(f"{package} from {', '.join(used)} to {', '.join(now)}")
        return found

    def __str__(self) -> str:
        used = [f"{package} uses {', '.join(names)}" for package, names in self.libraries.items()]
        return "; ".join([f"{self.cpu} ({' '.join(self.features)})", *used])


def this_cpu() -> Host:
    if sys.platform == "darwin":
        text = subprocess.run(["sysctl", "-a"], capture_output=True, text=True).stdout
        names = re.findall(r"^machdep\.cpu\.brand_string: (.+)", text, re.MULTILINE)
        flags = re.findall(r"^hw\.optional\.(?:arm\.FEAT_)?(\w+): 1$", text, re.MULTILINE)
    else:
        first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
        names = re.findall(r"^model name\s*: (.+)", first, re.MULTILINE)
        flags = " ".join(re.findall(r"^(?:flags|Features)\s*: (.+)", first, re.MULTILINE)).split()
    features = sorted(filter(VECTOR.match, {flag.lower() for flag in flags}))
    return Host(names[0] if names else platform.machine(), features)
