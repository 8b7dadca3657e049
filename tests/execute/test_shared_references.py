"""References are computed once for all of an op's routes."""

from oracle.backends import routes
from oracle.discovery import catalogue
from oracle.execute.pool import Pool
from oracle.execute.references import LARGE_CASE, References
from oracle.generate.build import build
from oracle.generate.space import Space


def test_only_the_latest_large_references_are_kept():
    entry = next(each for each in catalogue.built_in() if each.spec.name == "depthwise_pattern")
    space, route = Space(entry.spec, "torch"), routes()["torch.onnx.ort"][1]
    small = build(space, space.pinned({}))
    large = [build(space, space.pinned({"height": 300, "width": 300 + n})) for n in range(3)]
    assert small.elements <= LARGE_CASE < large[0].elements
    pool = Pool({})
    try:
        references = References(entry, pool, 120)
        first = references.of(route, [small, *large])
        again = references.of(route, [small, *large])
    finally:
        pool.close()
    assert [a is b for a, b in zip(first, again, strict=True)] == [True, False, True, True]
