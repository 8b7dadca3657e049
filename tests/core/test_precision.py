from oracle.core.precision import precision_of, precisions
from oracle.route import Route


def test_precisions_are_found_by_their_modules_with_the_default_first():
    assert list(precisions()) == ["float32", "float16", "int8"]
    assert (
        precision_of("float64").flushes_subnormals
        and not precision_of("float16").flushes_subnormals
    )


def test_the_earlier_flag_names_float16():
    assert Route("a", "torch", (), lowers_to_half=True).lowers_to == ("float16",)
