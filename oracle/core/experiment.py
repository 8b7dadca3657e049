"""A change to a route, made to find the component at fault."""

from msgspec import Struct


class Experiment(Struct):
    # A number of the route's first stages.
    count: int
    # The other runtime that gets their product. If empty, the last of them runs with its
    # optimiser off, and the route goes on as usual.
    runtime: str = ""
