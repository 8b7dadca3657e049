"""A NumPy interpreter for MIL, Core ML's intermediate language.

It follows MIL's op definitions, never the behaviour of a source framework.
"""

from oracle.mil import kernels as kernels  # Importing them fills the registry.
from oracle.mil.interpreter import interpret
from oracle.mil.package import load
from oracle.mil.problems import Invalid, Unverified
from oracle.mil.registry import register_kernel

__all__ = ["Invalid", "Unverified", "interpret", "load", "register_kernel"]
