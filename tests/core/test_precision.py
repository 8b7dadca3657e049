from oracle.core.precision import precision_of, precisions


def test_precisions_are_found_by_their_modules_with_the_default_first():
    assert list(precisions()) == ["float32", "bfloat16", "float16", "int4", "int8"]
    assert (
        precision_of("float64").flushes_subnormals
        and not precision_of("float16").flushes_subnormals
    )
